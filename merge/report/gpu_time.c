#include "merge/report/gpu_time.h"

#include "merge/report/scan.h"

#include <stdlib.h>

enum {
    SORTER_BYTES = 32 << 20
};

static int compare_intervals(const void *left, const void *right)
{
    const struct mprof_gpu_interval *a = left, *b = right;

    if (a->gpu != b->gpu)
        return a->gpu < b->gpu ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static int compare_launches(const void *left, const void *right)
{
    const struct mprof_gpu_interval *a = left, *b = right;

    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->launch_ns > b->launch_ns) - (a->launch_ns < b->launch_ns);
}

#define INTERVAL_FIELDS "start end launch rank thread gpu kind"
#define INTERVAL_OF(row, ...)                                                           \
    (&(struct mprof_gpu_interval){(row)->start, (row)->end, (row)->launch, (row)->rank, \
                                  (row)->thread, (row)->gpu, __VA_ARGS__})

static struct mprof_sorter *sort_work(struct mprof_job *job, mprof_compare *compare,
                                      bool unlinked_too)
{
    struct mprof_sorter *sorter =
        mprof_sorter_create(sizeof(struct mprof_gpu_interval), compare, SORTER_BYTES);

    struct mprof_scan scan = mprof_scan_with_progress(job, MPROF_TABLE_KERNELS, INTERVAL_FIELDS);
    for (const struct mprof_kernel_row *kernel; (kernel = mprof_scan_advance(&scan));) {
        uint32_t work = kernel->kind == MPROF_KERNEL_NCCL ? MPROF_WORK_NCCL : MPROF_WORK_COMPUTE;
        if (unlinked_too || kernel->launch != MPROF_NO_TIME)
            mprof_sorter_add(sorter, INTERVAL_OF(kernel, work, 0));
    }
    mprof_scan_close(&scan);

    scan = mprof_scan_with_progress(job, MPROF_TABLE_COPIES, INTERVAL_FIELDS " bytes");
    for (const struct mprof_copy_row *copy; (copy = mprof_scan_advance(&scan));) {
        uint32_t work = copy->kind == MPROF_COPY_MEMSET ? MPROF_WORK_MEMSET : MPROF_WORK_MEMCPY;
        if (unlinked_too || copy->launch != MPROF_NO_TIME)
            mprof_sorter_add(sorter, INTERVAL_OF(copy, work, copy->bytes));
    }
    mprof_scan_close(&scan);

    mprof_sorter_rewind(sorter);
    return sorter;
}

struct mprof_sorter *mprof_gpu_intervals(struct mprof_job *job)
{
    return sort_work(job, compare_intervals, true);
}

struct mprof_sorter *mprof_gpu_launches(struct mprof_job *job)
{
    return sort_work(job, compare_launches, false);
}

/* Reads on from `*next` to the first interval of another GPU. */
static struct mprof_gpu_time sweep_gpu(struct mprof_sorter *sorter,
                                       const struct mprof_gpu_interval **next)
{
    const struct mprof_gpu_interval *interval = *next;
    struct mprof_interval_union busy = {0}, kernels = {0}, by_work[MPROF_WORK_KINDS] = {0};
    struct mprof_gpu_time time = {.first_ns = interval->start_ns, .last_ns = interval->end_ns};

    for (uint32_t gpu = interval->gpu; interval && interval->gpu == gpu;
         interval = mprof_sorter_next(sorter)) {
        mprof_interval_union_add(&busy, interval->start_ns, interval->end_ns);
        mprof_interval_union_add(&by_work[interval->work], interval->start_ns, interval->end_ns);
        if (interval->work == MPROF_WORK_COMPUTE || interval->work == MPROF_WORK_NCCL)
            mprof_interval_union_add(&kernels, interval->start_ns, interval->end_ns);
        if (interval->end_ns > time.last_ns)
            time.last_ns = interval->end_ns;
        time.count[interval->work]++;
    }
    time.busy_ns = busy.length_ns;
    time.kernel_ns = kernels.length_ns;
    for (size_t work = 0; work < MPROF_WORK_KINDS; work++)
        time.work_ns[work] = by_work[work].length_ns;
    *next = interval;
    return time;
}

struct mprof_gpu_time *mprof_gpu_times(struct mprof_job *job, struct mprof_error *error)
{
    struct mprof_gpu_time *times = mprof_allocate(job->gpus.count + 1, sizeof(*times));
    struct mprof_sorter *sorter = mprof_gpu_intervals(job);

    for (const struct mprof_gpu_interval *next = mprof_sorter_next(sorter); next;) {
        const struct mprof_gpu_row *gpu = mprof_job_gpu(job, next->gpu);
        struct mprof_gpu_time time = sweep_gpu(sorter, &next);
        if (gpu)
            times[gpu - job->gpus.items] = time;
    }
    if (mprof_sorter_finish(sorter, job, error))
        return times;
    free(times);
    return NULL;
}
