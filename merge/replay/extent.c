#include "merge/replay/extent.h"

#include "merge/replay/feed.h"

#include <string.h>

int32_t mprof_rank_limit(const struct mprof_job *job)
{
    int64_t limit = 0;
    MPROF_EACH (rank, &job->ranks)
        limit = mprof_later(limit, mprof_later((int64_t)rank->rank + 1, rank->size));
    return (int32_t)mprof_earlier(limit, MPROF_MAX_RANKS);
}

static bool is_recorded(const struct mprof_rank_row *rank)
{
    return rank->rank >= 0 && rank->rank < MPROF_MAX_RANKS && rank->state != MPROF_RANK_MISSING &&
           rank->end > rank->start;
}

bool mprof_rank_is_recorded(const struct mprof_job *job, int32_t rank)
{
    const struct mprof_rank_row *row = mprof_job_rank(job, rank);
    return row && is_recorded(row);
}

size_t mprof_recorded_ranks(const struct mprof_job *job)
{
    size_t count = 0;
    MPROF_EACH (rank, &job->ranks)
        count += is_recorded(rank);
    return count;
}

/* While recording. */
static bool was_filtered(const struct mprof_job *job, const char *option)
{
    MPROF_EACH (row, &job->provenance)
        if (row->rank >= 0 && strcmp(mprof_job_string(job, row->key), MPROF_FILTER_KEY) == 0 &&
            strstr(mprof_job_string(job, row->value), option))
            return true;
    return false;
}

bool mprof_gpu_work_is_partial(const struct mprof_job *job)
{
    MPROF_EACH (loss, &job->losses)
        if (loss->records)
            return true;
    return job->filters & (MPROF_FILTERED_KERNELS | MPROF_FILTERED_RANGES) ||
           was_filtered(job, "--kernel") || was_filtered(job, "--launch") ||
           was_filtered(job, "--nvtx");
}

bool mprof_all_gpus_are_seen(const struct mprof_job *job)
{
    return mprof_recorded_ranks(job) == (size_t)mprof_rank_limit(job) && !job->filters &&
           !was_filtered(job, "--devices") && !mprof_gpu_work_is_partial(job);
}

struct mprof_period mprof_find_run(struct mprof_job *job)
{
    const struct mprof_period whole = {job->start_ns, job->end_ns};
    struct mprof_period run = {.start = whole.start};
    size_t initialized = 0, finalized = 0;
    struct mprof_scan scan = mprof_scan_fields(job, MPROF_TABLE_COLLECTIVES, "start done family");

    for (const struct mprof_collective_row *row; (row = mprof_scan_next(&scan));) {
        if (row->family == MPROF_FAMILY_INIT) {
            run.start = mprof_later(run.start, row->done);
            initialized++;
        } else if (row->family == MPROF_FAMILY_FINALIZE) {
            run.end = mprof_later(run.end, row->start);
            finalized++;
        }
    }
    mprof_scan_close(&scan);
    if (!finalized || finalized < initialized || run.end > whole.end)
        run.end = whole.end;
    return run.end > run.start ? run : whole;
}
