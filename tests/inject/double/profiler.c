/* The range profiler. A kernel's duration is its own, and every other metric is its grid's width.
 */
#include "tests/inject/double/internal.h"

#include "tests/support/check.h"

static bool started;
static int replayed_kernels;
static double last_duration_ns, last_width;

bool double_replays(const struct double_kernel *kernel, int64_t duration_ns)
{
    if (started) {
        CHECK_THAT(!strstr(kernel->name, "nccl"), "replaying %s would hang", kernel->name);
        replayed_kernels++;
        last_duration_ns = (double)duration_ns;
        last_width = kernel->grid[0];
        double_sleep_until(double_now() + 8 * duration_ns);
    }
    return started;
}

#if __has_include(<cupti_range_profiler.h>)

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <fcntl.h>
#include <unistd.h>

#define ALWAYS_SUCCEEDS(function, type)                 \
    CUptiResult function(CUpti_##type##_Params *unused) \
    {                                                   \
        return CUPTI_SUCCESS;                           \
    }

ALWAYS_SUCCEEDS(cuptiProfilerInitialize, Profiler_Initialize)
ALWAYS_SUCCEEDS(cuptiDeviceGetChipName, Device_GetChipName)
ALWAYS_SUCCEEDS(cuptiProfilerHostInitialize, Profiler_Host_Initialize)
ALWAYS_SUCCEEDS(cuptiProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize)
ALWAYS_SUCCEEDS(cuptiProfilerHostGetConfigImage, Profiler_Host_GetConfigImage)
ALWAYS_SUCCEEDS(cuptiRangeProfilerGetCounterDataSize, RangeProfiler_GetCounterDataSize)
ALWAYS_SUCCEEDS(cuptiRangeProfilerCounterDataImageInitialize,
                RangeProfiler_CounterDataImage_Initialize)
ALWAYS_SUCCEEDS(cuptiRangeProfilerSetConfig, RangeProfiler_SetConfig)
ALWAYS_SUCCEEDS(cuptiRangeProfilerDecodeData, RangeProfiler_DecodeData)

CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params *given)
{
    return double_fails(__func__) ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *given)
{
    for (size_t i = 0; i < given->numMetrics; i++)
        if (!strstr(given->ppMetricNames[i], "__"))
            return CUPTI_ERROR_INVALID_METRIC_NAME;
    return CUPTI_SUCCESS;
}

/* One process at a time, among those that run in this folder. */
CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *given)
{
    int file = open("counters-in-use", O_CREAT | O_EXCL | O_WRONLY, 0600);
    return file >= 0 && close(file) == 0 ? CUPTI_SUCCESS : CUPTI_ERROR_HARDWARE_BUSY;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *given)
{
    CHECK(unlink("counters-in-use") == 0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *given)
{
    started = true;
    replayed_kernels = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *given)
{
    started = false;
    CHECK_EQUAL(replayed_kernels, 1);
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *given)
{
    for (size_t i = 0; i < given->numMetrics; i++) {
        bool is_duration = strcmp(given->ppMetricNames[i], "gpu__time_duration.sum") == 0;
        given->pMetricValues[i] = is_duration ? last_duration_ns : last_width;
    }
    return CUPTI_SUCCESS;
}

#endif
