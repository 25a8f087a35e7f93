/* How long each GPU was busy. Work that overlaps, on any stream and from any rank, counts once. */
#ifndef MPROF_MERGE_REPORT_GPU_TIME_H
#define MPROF_MERGE_REPORT_GPU_TIME_H

#include "merge/job/job.h"
#include "merge/spill/sorter.h"

/* The length of a union of intervals, which are added in order of their start. Zeroed is empty. */
struct mprof_interval_union {
    int64_t length_ns, end_ns;
};

static inline void mprof_interval_union_add(struct mprof_interval_union *covered, int64_t start_ns,
                                            int64_t end_ns)
{
    if (start_ns < covered->end_ns)
        start_ns = covered->end_ns;
    if (end_ns > start_ns) {
        covered->length_ns += end_ns - start_ns;
        covered->end_ns = end_ns;
    }
}

enum mprof_gpu_work {
    MPROF_WORK_COMPUTE,
    MPROF_WORK_NCCL,
    MPROF_WORK_MEMCPY,
    MPROF_WORK_MEMSET,
    MPROF_WORK_KINDS,
};

struct mprof_gpu_interval {
    int64_t start_ns, end_ns;
    int64_t launch_ns; /* or MPROF_NO_TIME */
    int32_t rank;
    uint32_t thread, gpu;
    uint32_t work; /* enum mprof_gpu_work */
    uint64_t bytes;
};

/* Every kernel, copy and memset as a struct mprof_gpu_interval, by GPU and then start, ready to
 * be read. The caller checks the sorter and the job, and destroys the sorter. */
struct mprof_sorter *mprof_gpu_intervals(struct mprof_job *job);

/* The same by rank and then launch, without the work whose launch is unknown. */
struct mprof_sorter *mprof_gpu_launches(struct mprof_job *job);

struct mprof_gpu_time {
    int64_t busy_ns;   /* any work */
    int64_t kernel_ns; /* compute and NCCL */
    int64_t work_ns[MPROF_WORK_KINDS];
    int64_t first_ns, last_ns; /* start of the first work and end of the last; 0 without any */
    uint64_t count[MPROF_WORK_KINDS];
};

/* One for each of `job->gpus`, in that order, or NULL on failure. The caller frees them. */
struct mprof_gpu_time *mprof_gpu_times(struct mprof_job *job, struct mprof_error *error);

#endif
