/* An injection library that prints CUPTI's records as they are: in hex, one a line, a kernel's
 * followed by its name. It made h200-mixed.txt:
 *   CUDA_INJECTION64_PATH=tests/lib/libcapture.so tests/bin/gpu_cases mixed */
#include "common/clock.h"

#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((visibility("default"))) int InitializeInjection(void);

static uint64_t read_clock(void)
{
    return mprof_clock_ns(CLOCK_MONOTONIC_RAW);
}

static void lend(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
    *bytes = 1 << 20;
    *buffer = malloc(*bytes);
    *most_records = 0;
}

static void print_record(const CUpti_Activity *record, const uint8_t *end)
{
    for (const uint8_t *byte = (const uint8_t *)record; byte < end; byte++)
        printf("%02x", *byte);
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        printf(" %s", ((const CUpti_ActivityKernel9 *)record)->name);
    putchar('\n');
}

static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
                      size_t valid_bytes)
{
    (void)context, (void)stream, (void)bytes;
    CUpti_Activity *record = NULL, *previous = NULL;
    for (; cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS;
         previous = record)
        if (previous)
            print_record(previous, (const uint8_t *)record);
    if (previous)
        print_record(previous, buffer + valid_bytes);
    free(buffer);
}

static void finish(void)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

int InitializeInjection(void)
{
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_DEVICE,     CUPTI_ACTIVITY_KIND_CONTEXT,
        CUPTI_ACTIVITY_KIND_RUNTIME,    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        CUPTI_ACTIVITY_KIND_MEMCPY,     CUPTI_ACTIVITY_KIND_MEMSET,
        CUPTI_ACTIVITY_KIND_MEMORY2,    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
        CUPTI_ACTIVITY_KIND_CUDA_EVENT,
    };
    cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    cuptiActivityRegisterTimestampCallback(read_clock);
    cuptiActivityRegisterCallbacks(lend, take_back);
    for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
        cuptiActivityEnable(kinds[i]);
    atexit(finish);
    return 1;
}
