/* Says in one word how each GPU differs from the typical one. */
#include "merge/compare/gpus.h"

#include "common/map.h"
#include "merge/replay/feed.h"

#include <stdlib.h>

#define SLOWER_RATIO 1.05
#define MORE_WORK_RATIO 1.10

/* What its kernels would take at the typical speed. */
static double work_ns(const struct mprof_gpu *gpu)
{
    return gpu->kernel_ns - gpu->lost_ns;
}

static int compare_time(const void *left, const void *right)
{
    const struct mprof_gpu *a = *(struct mprof_gpu *const *)left;
    const struct mprof_gpu *b = *(struct mprof_gpu *const *)right;
    return a->kernel_ns != b->kernel_ns ? MPROF_ORDER(a->kernel_ns, b->kernel_ns)
                                        : MPROF_ORDER(a, b);
}

/* The lower median by kernel time. Returns how many GPUs ran kernels. */
static size_t choose_typical(struct mprof_gpus *gpus)
{
    MPROF_ARRAY(struct mprof_gpu *) used = {0};

    MPROF_EACH (gpu, gpus)
        if (gpu->kernel_ns > 0)
            *MPROF_PUSH(&used) = gpu;
    if (used.count) {
        qsort(used.items, used.count, sizeof(*used.items), compare_time);
        gpus->typical = used.items[(used.count - 1) / 2];
    }
    free(used.items);
    return used.count;
}

static void count_unused(const struct mprof_job *job, struct mprof_gpus *gpus)
{
    struct mprof_map used_by_host = MPROF_MAP(uint32_t, uint32_t);

    if (!mprof_all_gpus_are_seen(job))
        return;
    MPROF_EACH (gpu, gpus)
        *(uint32_t *)mprof_must(mprof_map_put(&used_by_host, &gpu->row->host)) +=
            gpu->ranks.count > 0;
    MPROF_EACH (gpu, gpus) {
        uint32_t used = *(uint32_t *)mprof_must(mprof_map_find(&used_by_host, &gpu->row->host));
        gpu->unused_on_node = gpu->row->node_gpus > used ? gpu->row->node_gpus - used : 0;
    }
    mprof_map_free(&used_by_host);
}

static void judge(struct mprof_gpu *gpu, const struct mprof_gpu *typical, bool alone)
{
    const double more_work_ns = work_ns(gpu) - work_ns(typical);
    const bool slower = gpu->lost_ns > 0 && gpu->kernel_ns >= SLOWER_RATIO * work_ns(gpu);

    gpu->work_ratio = work_ns(gpu) / work_ns(typical);
    const bool differs = slower || gpu->work_ratio >= MORE_WORK_RATIO;
    if (gpu->ranks.count > 1 && (gpu->ranks.count > typical->ranks.count || !differs)) {
        gpu->verdict = gpu->unused_on_node ? MPROF_VERDICT_PILED : MPROF_VERDICT_SHARED;
        gpu->excess_ns = gpu->contended.time_ns;
    } else if (!differs) {
        gpu->verdict = alone ? MPROF_VERDICT_ALONE : MPROF_VERDICT_EVEN;
    } else if (gpu->row->model != typical->row->model &&
               (gpu->lost_ns >= more_work_ns || gpu->compared_ns < gpu->kernel_ns / 2)) {
        gpu->verdict = MPROF_VERDICT_OTHER_MODEL;
        gpu->excess_ns = (int64_t)(gpu->kernel_ns - typical->kernel_ns);
    } else if (slower && gpu->lost_ns >= more_work_ns) {
        gpu->verdict = MPROF_VERDICT_SLOWER;
        gpu->excess_ns = (int64_t)gpu->lost_ns;
    } else {
        gpu->verdict = MPROF_VERDICT_MORE_WORK;
        gpu->excess_ns = (int64_t)more_work_ns;
    }
}

void mprof_judge_gpus(const struct mprof_job *job, struct mprof_gpus *gpus)
{
    size_t used = choose_typical(gpus);

    count_unused(job, gpus);
    MPROF_EACH (gpu, gpus) {
        if (gpu->kernel_ns > 0)
            judge(gpu, gpus->typical, used == 1);
        else
            gpu->verdict = gpu->ranks.count ? MPROF_VERDICT_ALONE : MPROF_VERDICT_UNUSED;
    }
}
