/* A rank's kernels, copies and memsets as one sequence, and the streams that they ran in. */
#ifndef MPROF_MERGE_REPLAY_GPU_FEED_H
#define MPROF_MERGE_REPLAY_GPU_FEED_H

#include "common/map.h"
#include "merge/replay/feed.h"

/* A lane is where things happen one after another: a thread, by its id, or one of these. */
#define MPROF_LANE_ALL_STREAMS UINT32_C(0x80000000) /* of one rank; single streams follow */

static inline bool mprof_lane_is_gpu(uint32_t lane)
{
    return lane >= MPROF_LANE_ALL_STREAMS;
}

struct mprof_stream {
    uint32_t process, context, id;
};

struct mprof_stream_lane {
    struct mprof_stream stream;
    uint32_t gpu;
};

/* Numbers the streams as they turn up. Zeroed is empty. */
struct mprof_streams {
    struct mprof_map lane_by_stream;
    MPROF_ARRAY(struct mprof_stream_lane) lanes;
};

uint32_t mprof_streams_lane(struct mprof_streams *streams, struct mprof_stream stream,
                            uint32_t gpu);
const struct mprof_stream_lane *mprof_streams_find(const struct mprof_streams *streams,
                                                   uint32_t lane);
void mprof_streams_free(struct mprof_streams *streams);

struct mprof_gpu_op {
    int64_t start, end;
    int64_t launch; /* no later than `start`, or MPROF_NO_TIME */
    struct mprof_stream stream;
    uint32_t gpu, thread;
    bool in_graph;
    const struct mprof_kernel_row *kernel; /* one of these two is NULL */
    const struct mprof_copy_row *copy;
};

struct mprof_gpu_feed {
    struct mprof_feed kernels, copies;
    struct mprof_gpu_op op; /* the next one; it starts at MPROF_NEVER if there is none */
};

struct mprof_gpu_feed mprof_gpu_feed_open(struct mprof_job *job);
void mprof_gpu_feed_rank(struct mprof_gpu_feed *feed, int32_t rank);
void mprof_gpu_feed_advance(struct mprof_gpu_feed *feed);
void mprof_gpu_feed_close(struct mprof_gpu_feed *feed);

static inline bool mprof_gpu_op_is_nccl(const struct mprof_gpu_op *op)
{
    return op->kernel && op->kernel->kind == MPROF_KERNEL_NCCL;
}

/* Between the GPU and host memory that is not pinned. */
bool mprof_copy_is_pageable(const struct mprof_copy_row *copy);

#endif
