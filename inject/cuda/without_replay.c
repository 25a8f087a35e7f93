/* Stands in for replay.c in a build with headers older than CUDA 12.6. */
#include "inject/cuda/replay.h"

static bool fail(struct mprof_error *error)
{
    return MPROF_FAIL(error, "this mprof was built with a toolkit older than CUDA 12.6");
}

struct mprof_replay *mprof_replay_create(CUcontext context, int ordinal, const char **metrics,
                                         size_t count, struct mprof_error *error)
{
    (void)context, (void)ordinal, (void)metrics, (void)count;
    fail(error);
    return NULL;
}

bool mprof_replay_begin(struct mprof_replay *replay, CUcontext context, struct mprof_error *error)
{
    (void)replay, (void)context;
    return fail(error);
}

bool mprof_replay_end(struct mprof_replay *replay, double *values, struct mprof_error *error)
{
    (void)replay, (void)values;
    return fail(error);
}
