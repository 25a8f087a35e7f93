/* CUPTI's range profiler, which runs a kernel as often as its metrics need and restores the memory
 * in between. Not thread-safe. */
#ifndef MPROF_INJECT_CUDA_REPLAY_H
#define MPROF_INJECT_CUDA_REPLAY_H

#include "inject/cuda/libraries.h"

struct mprof_replay;

/* For one GPU. `metrics` must outlive it. NULL on failure. */
struct mprof_replay *mprof_replay_create(CUcontext context, int ordinal, const char **metrics,
                                         size_t count, struct mprof_error *error);

/* Around one launch. `values` gets one for each metric. */
bool mprof_replay_begin(struct mprof_replay *replay, CUcontext context, struct mprof_error *error);
bool mprof_replay_end(struct mprof_replay *replay, double *values, struct mprof_error *error);

#endif
