/* The floor for any tracer: an injection library that has CUPTI record kernels and calls, and
 * throws the records away. */
#include <cupti.h>
#include <stdlib.h>

__attribute__((visibility("default"))) int InitializeInjection(void);

static void lend(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
    *bytes = 1 << 20;
    *buffer = malloc(*bytes);
    *most_records = 0;
}

static void discard(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
                    size_t valid_bytes)
{
    (void)context, (void)stream, (void)bytes, (void)valid_bytes;
    free(buffer);
}

int InitializeInjection(void)
{
    if (cuptiActivityRegisterCallbacks(lend, discard) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER) != CUPTI_SUCCESS)
        abort();
    return 1;
}
