#include "inject/cuda/occupancy.h"

/* Where several limits meet, the one that no change to the kernel would lift. */
static enum mprof_occupancy_limiter limiter_of(unsigned factors)
{
    if (factors & OCC_LIMIT_WARPS)
        return MPROF_LIMITER_WARPS;
    if (factors & OCC_LIMIT_REGISTERS)
        return MPROF_LIMITER_REGISTERS;
    if (factors & OCC_LIMIT_SHARED_MEMORY)
        return MPROF_LIMITER_SHARED_MEMORY;
    return MPROF_LIMITER_BLOCKS;
}

void mprof_occupancy_fill(struct mprof_kernel_row *kernel, const cudaOccDeviceProp *limits,
                          cudaOccDeviceState preferences)
{
    /* The launch succeeded, so it had permission for the shared memory that it used. */
    cudaOccFuncAttributes attributes = {
        .maxThreadsPerBlock = limits->maxThreadsPerBlock,
        .numRegs = kernel->registers,
        .sharedSizeBytes = kernel->static_shared_bytes,
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = kernel->dynamic_shared_bytes,
    };
    int threads = (int)(kernel->block_x * kernel->block_y * kernel->block_z);
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, limits, &attributes, &preferences, threads,
                                                kernel->dynamic_shared_bytes) != CUDA_OCC_SUCCESS ||
        result.activeBlocksPerMultiprocessor == 0)
        return;
    int warps = (threads + limits->warpSize - 1) / limits->warpSize;
    int resident_threads = result.activeBlocksPerMultiprocessor * warps * limits->warpSize;
    kernel->occupancy_permille = 1000 * resident_threads / limits->maxThreadsPerMultiprocessor;
    kernel->occupancy_limiter = limiter_of(result.limitingFactors);
}
