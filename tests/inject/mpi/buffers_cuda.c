#include "tests/inject/mpi/buffers.h"
#include "tests/support/check.h"

#include <cuda_runtime_api.h>

#define CUDA(call)                                                                      \
    do {                                                                                \
        cudaError_t result = (call);                                                    \
        CHECK_THAT(result == cudaSuccess, "%s: %s", #call, cudaGetErrorString(result)); \
    } while (0)

/* Freeing nothing makes the context, which a CUDA-aware MPI looks for. */
void buffers_start(void)
{
    CUDA(cudaFree(NULL));
}

void *buffer_on_gpu(size_t bytes)
{
    void *buffer;
    CUDA(cudaMalloc(&buffer, bytes));
    return buffer;
}

bool buffer_is_on_gpu(const void *buffer)
{
    struct cudaPointerAttributes attributes;
    CUDA(cudaPointerGetAttributes(&attributes, buffer));
    return attributes.type == cudaMemoryTypeDevice;
}

/* From pageable memory cudaMemcpy may return early, and MPI reads on streams of its own. */
void buffer_upload(void *device, const void *host, size_t bytes)
{
    CUDA(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    CUDA(cudaStreamSynchronize(NULL));
}

void buffer_download(void *host, const void *device, size_t bytes)
{
    CUDA(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
}
