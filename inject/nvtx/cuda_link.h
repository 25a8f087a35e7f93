/* What the NVTX side needs from the CUDA side, which a build without CUPTI lacks. Thread-safe. */
#ifndef MPROF_INJECT_NVTX_CUDA_LINK_H
#define MPROF_INJECT_NVTX_CUDA_LINK_H

#include <stdbool.h>
#include <stdint.h>

/* The correlation id of this thread's first NCCL kernel since the last call, or 0.
 * Launches are watched from the first call on. */
uint32_t mprof_cuda_take_nccl_launch(void);

/* The number that a stream has in the rows. */
bool mprof_cuda_stream_id(void *stream, uint32_t *id);

#endif
