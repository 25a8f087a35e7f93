#include "inject/cuda/replay.h"

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <stdlib.h>

#define FUNCTIONS(F)                                \
    F(cuptiDeviceGetChipName)                       \
    F(cuptiProfilerGetCounterAvailability)          \
    F(cuptiProfilerHostConfigAddMetrics)            \
    F(cuptiProfilerHostEvaluateToGpuValues)         \
    F(cuptiProfilerHostGetConfigImage)              \
    F(cuptiProfilerHostGetConfigImageSize)          \
    F(cuptiProfilerHostInitialize)                  \
    F(cuptiProfilerInitialize)                      \
    F(cuptiRangeProfilerCounterDataImageInitialize) \
    F(cuptiRangeProfilerDecodeData)                 \
    F(cuptiRangeProfilerDisable)                    \
    F(cuptiRangeProfilerEnable)                     \
    F(cuptiRangeProfilerGetCounterDataSize)         \
    F(cuptiRangeProfilerSetConfig)                  \
    F(cuptiRangeProfilerStart)                      \
    F(cuptiRangeProfilerStop)

static struct {
    FUNCTIONS(MPROF_FUNCTION_POINTER)
} api;

/* Each function takes one struct, which starts with its own size. */
#define PARAMETERS(type, name, ...) \
    CUpti_##type##_Params name = {.structSize = CUpti_##type##_Params_STRUCT_SIZE, __VA_ARGS__}
#define CALL(function, parameters) succeeded(#function, api.function(&(parameters)), error)

struct image {
    uint8_t *data;
    size_t bytes;
};

struct mprof_replay {
    const char **metrics;
    size_t metric_count;
    CUpti_Profiler_Host_Object *host;
    CUpti_RangeProfiler_Object *profiler;
    struct image availability, configuration, counters;
};

static bool succeeded(const char *function, CUptiResult result, struct mprof_error *error)
{
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        return MPROF_FAIL(error, "no permission to read the GPU's counters: run as root, or have "
                                 "the driver loaded with NVreg_RestrictProfilingToAdminUsers=0");
    if (result == CUPTI_ERROR_HARDWARE_BUSY)
        return MPROF_FAIL(error, "another tool holds the GPU's counters (for DCGM: dcgmi profile "
                                 "--pause)");
    return result == CUPTI_SUCCESS ||
           MPROF_FAIL(error, "%s answered %s", function, mprof_cupti_result_text(result));
}

static bool allocate(struct image *image, size_t bytes, struct mprof_error *error)
{
    free(image->data);
    *image = (struct image){calloc(1, bytes ? bytes : 1), bytes};
    return image->data || MPROF_FAIL(error, "out of memory");
}

static bool start_host(struct mprof_replay *replay, CUcontext context, int ordinal,
                       struct mprof_error *error)
{
    PARAMETERS(Profiler_Initialize, start, .pPriv = NULL);
    PARAMETERS(Device_GetChipName, chip, .deviceIndex = ordinal);
    PARAMETERS(Profiler_GetCounterAvailability, available, .ctx = context);
    if (!CALL(cuptiProfilerInitialize, start) || !CALL(cuptiDeviceGetChipName, chip) ||
        !CALL(cuptiProfilerGetCounterAvailability, available) ||
        !allocate(&replay->availability, available.counterAvailabilityImageSize, error))
        return false;
    available.pCounterAvailabilityImage = replay->availability.data;
    PARAMETERS(Profiler_Host_Initialize, host, .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER,
               .pChipName = chip.pChipName, .pCounterAvailabilityImage = replay->availability.data);
    if (!CALL(cuptiProfilerGetCounterAvailability, available) ||
        !CALL(cuptiProfilerHostInitialize, host))
        return false;
    replay->host = host.pHostObject;
    return true;
}

static bool configure(struct mprof_replay *replay, struct mprof_error *error)
{
    for (size_t i = 0; i < replay->metric_count; i++) {
        PARAMETERS(Profiler_Host_ConfigAddMetrics, add, .pHostObject = replay->host,
                   .ppMetricNames = &replay->metrics[i], .numMetrics = 1);
        if (!CALL(cuptiProfilerHostConfigAddMetrics, add))
            return MPROF_FAIL(error,
                              "this GPU has no metric %s (give sol, or full names such as "
                              "dram__bytes_read.sum; `ncu --query-metrics` lists them)",
                              replay->metrics[i]);
    }
    PARAMETERS(Profiler_Host_GetConfigImageSize, size, .pHostObject = replay->host);
    if (!CALL(cuptiProfilerHostGetConfigImageSize, size) ||
        !allocate(&replay->configuration, size.configImageSize, error))
        return false;
    PARAMETERS(Profiler_Host_GetConfigImage, image, .pHostObject = replay->host,
               .configImageSize = replay->configuration.bytes,
               .pConfigImage = replay->configuration.data);
    return CALL(cuptiProfilerHostGetConfigImage, image);
}

struct mprof_replay *mprof_replay_create(CUcontext context, int ordinal, const char **metrics,
                                         size_t count, struct mprof_error *error)
{
#define SYMBOL(name) {#name, &api.name},
    static const struct mprof_symbol symbols[] = {FUNCTIONS(SYMBOL){0}};
#undef SYMBOL
    if (mprof_symbols_resolve(mprof_cupti.library, symbols)) {
        mprof_error_set(error, 0, "%s is older than CUDA 12.6", mprof_cupti.path);
        return NULL;
    }
    struct mprof_replay *replay = calloc(1, sizeof(*replay));
    if (!replay) {
        mprof_error_set(error, 0, "out of memory");
        return NULL;
    }
    replay->metrics = metrics;
    replay->metric_count = count;
    if (start_host(replay, context, ordinal, error) && configure(replay, error))
        return replay;
    free(replay->configuration.data);
    free(replay->availability.data);
    free(replay);
    return NULL;
}

static bool start_profiler(struct mprof_replay *replay, struct mprof_error *error)
{
    PARAMETERS(RangeProfiler_GetCounterDataSize, size, .pRangeProfilerObject = replay->profiler,
               .pMetricNames = replay->metrics, .numMetrics = replay->metric_count,
               .maxNumOfRanges = 1, .maxNumRangeTreeNodes = 1);
    if (!CALL(cuptiRangeProfilerGetCounterDataSize, size) ||
        !allocate(&replay->counters, size.counterDataSize, error))
        return false;
    PARAMETERS(RangeProfiler_CounterDataImage_Initialize, clear,
               .pRangeProfilerObject = replay->profiler, .counterDataSize = replay->counters.bytes,
               .pCounterData = replay->counters.data);
    PARAMETERS(RangeProfiler_SetConfig, set, .pRangeProfilerObject = replay->profiler,
               .configSize = replay->configuration.bytes, .pConfig = replay->configuration.data,
               .counterDataImageSize = replay->counters.bytes,
               .pCounterDataImage = replay->counters.data, .range = CUPTI_AutoRange,
               .replayMode = CUPTI_KernelReplay, .maxRangesPerPass = 1, .numNestingLevels = 1,
               .minNestingLevel = 1, .targetNestingLevel = 1);
    PARAMETERS(RangeProfiler_Start, start, .pRangeProfilerObject = replay->profiler);
    return CALL(cuptiRangeProfilerCounterDataImageInitialize, clear) &&
           CALL(cuptiRangeProfilerSetConfig, set) && CALL(cuptiRangeProfilerStart, start);
}

/* It is on for one launch only, so that other kernels keep their real times. */
static void disable_profiler(struct mprof_replay *replay)
{
    PARAMETERS(RangeProfiler_Disable, disable, .pRangeProfilerObject = replay->profiler);
    api.cuptiRangeProfilerDisable(&disable);
}

bool mprof_replay_begin(struct mprof_replay *replay, CUcontext context, struct mprof_error *error)
{
    PARAMETERS(RangeProfiler_Enable, enable, .ctx = context);
    if (!CALL(cuptiRangeProfilerEnable, enable))
        return false;
    replay->profiler = enable.pRangeProfilerObject;
    if (start_profiler(replay, error))
        return true;
    disable_profiler(replay);
    return false;
}

bool mprof_replay_end(struct mprof_replay *replay, double *values, struct mprof_error *error)
{
    PARAMETERS(RangeProfiler_Stop, stop, .pRangeProfilerObject = replay->profiler);
    PARAMETERS(RangeProfiler_DecodeData, decode, .pRangeProfilerObject = replay->profiler);
    PARAMETERS(Profiler_Host_EvaluateToGpuValues, evaluate, .pHostObject = replay->host,
               .pCounterDataImage = replay->counters.data,
               .counterDataImageSize = replay->counters.bytes, .ppMetricNames = replay->metrics,
               .numMetrics = replay->metric_count, .pMetricValues = values);
    bool measured = CALL(cuptiRangeProfilerStop, stop) &&
                    CALL(cuptiRangeProfilerDecodeData, decode) &&
                    CALL(cuptiProfilerHostEvaluateToGpuValues, evaluate);
    disable_profiler(replay);
    return measured;
}
