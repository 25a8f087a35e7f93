/* Lays windows of time over the job, and tells what was being done inside each. */
#ifndef MPROF_MERGE_REPLAY_OVERLAY_H
#define MPROF_MERGE_REPLAY_OVERLAY_H

#include "merge/replay/activity.h"
#include "merge/spill/sorter.h"

struct mprof_window {
    int64_t start, end;
    int32_t rank;
    uint32_t lane;
    /* The caller's own. */
    double weight;
    uint32_t owner, role;
};

/* A sorter for windows. */
struct mprof_sorter *mprof_windows_create(void);

/* One stretch of one activity. A window's stretches come in order and fill it. */
typedef void mprof_overlay_visitor(void *context, struct mprof_window *window, int64_t start,
                                   int64_t end, const struct mprof_activity *activity);

/* Goes rank by rank. `streams` may be NULL if no window lies on a single stream.
 * In MPROF_LANE_ALL_STREAMS an NCCL kernel counts only while nothing else runs. */
bool mprof_overlay(struct mprof_job *job, struct mprof_sorter *windows,
                   struct mprof_streams *streams, mprof_overlay_visitor *visit, void *context,
                   struct mprof_error *error);

#endif
