#include "merge/compare/gpus.h"

#include "merge/replay/gpu_feed.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Smaller copies are dominated by latency, which pinning does not cure. */
    LARGE_COPY_BYTES = 64 << 10
};

struct mprof_gpu *mprof_gpus_find(const struct mprof_job *job, const struct mprof_gpus *gpus,
                                  uint32_t id)
{
    const struct mprof_gpu_row *row = mprof_job_gpu(job, id);
    return row ? &gpus->items[row - job->gpus.items] : NULL;
}

void mprof_add_gpu_name(struct mprof_text *out, const struct mprof_job *job,
                        const struct mprof_gpu_row *gpu)
{
    const char *host = mprof_job_string(job, gpu->host);

    mprof_text_printf(out, "%s%s", host, *host ? " " : "");
    if (gpu->index >= 0)
        mprof_text_printf(out, "GPU %" PRId32, gpu->index);
    else
        mprof_text_printf(out, "%.12s", mprof_job_string(job, gpu->uuid));
}

static void measure_copies(struct mprof_job *job, struct mprof_gpus *gpus)
{
    struct mprof_scan scan = mprof_scan_fields(
        job, MPROF_TABLE_COPIES, "start end bytes gpu kind source_memory destination_memory");

    for (const struct mprof_copy_row *copy; (copy = mprof_scan_next(&scan));) {
        struct mprof_gpu *gpu = mprof_gpus_find(job, gpus, copy->gpu);
        if (!gpu || copy->kind >= MPROF_COUNT(gpu->traffic))
            continue;
        gpu->traffic[copy->kind].bytes += copy->bytes;
        gpu->traffic[copy->kind].time_ns += copy->end - copy->start;
        if (mprof_copy_is_pageable(copy) && copy->bytes >= LARGE_COPY_BYTES) {
            mprof_lose_time(&gpu->pageable, copy->start, copy->end);
            gpu->pageable_bytes += copy->bytes;
        }
    }
    mprof_scan_close(&scan);
}

struct mprof_gpus *mprof_compare_gpus(struct mprof_job *job, struct mprof_period run,
                                      struct mprof_error *error)
{
    struct mprof_gpus *gpus = mprof_allocate(1, sizeof(*gpus));

    gpus->count = job->gpus.count;
    gpus->items = mprof_allocate(gpus->count, sizeof(*gpus->items));
    gpus->partial = mprof_gpu_work_is_partial(job);
    for (size_t i = 0; i < gpus->count; i++)
        gpus->items[i] = (struct mprof_gpu){.row = &job->gpus.items[i], .period = run};
    measure_copies(job, gpus);
    if (mprof_measure_gpu_time(job, gpus, error) && mprof_compare_shapes(job, gpus, error)) {
        mprof_read_gpu_conditions(job, gpus);
        mprof_judge_gpus(job, gpus);
        if (mprof_job_check(job, error))
            return gpus;
    }
    mprof_gpus_free(gpus);
    return NULL;
}

void mprof_gpus_free(struct mprof_gpus *gpus)
{
    if (!gpus)
        return;
    MPROF_EACH (gpu, gpus)
        free(gpu->ranks.items);
    mprof_sorter_destroy(gpus->shapes);
    free(gpus->items);
    free(gpus);
}
