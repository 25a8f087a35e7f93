/* Runtime and driver calls, and what they waited for. For the flush thread only, except as noted.
 */
#ifndef MPROF_INJECT_CUDA_CALLS_H
#define MPROF_INJECT_CUDA_CALLS_H

#include "common/rows/gpu.h"

/* Tells CUPTI not to time calls that only read state. For any thread. */
void mprof_calls_mute_trivial(void);

/* `call` has its times, correlation id, result and kind. */
void mprof_calls_add(struct mprof_cuda_call_row call, uint32_t function, int32_t tid);

/* An event's record may have no times: it gets those of its call. */
void mprof_calls_add_sync(const struct mprof_cuda_sync_row *sync);

/* Stores what is being held back, so that a kill cannot lose it. */
void mprof_calls_flush(void);

#endif
