#include "merge/replay/stalls.h"

#include "merge/replay/extent.h"

void mprof_give_excuse(struct mprof_stall_sink *sink, enum mprof_stall_kind kind, int32_t rank,
                       uint32_t thread, int64_t start, int64_t end)
{
    struct mprof_stall excuse = mprof_excuse(kind, rank, thread, start, end);
    if (end > start)
        sink->take(sink->context, &excuse);
}

static void find_excuses(struct mprof_job *job, struct mprof_stall_sink *sink)
{
    MPROF_EACH (rank, &job->ranks)
        if (mprof_rank_is_recorded(job, rank->rank))
            mprof_give_excuse(sink, MPROF_STALL_START_UP, rank->rank, 0, job->start_ns,
                              rank->start);

    struct mprof_scan scan = mprof_scan_fields(job, MPROF_TABLE_GAPS, "start end rank thread kind");
    for (const struct mprof_gap_row *gap; (gap = mprof_scan_next(&scan));) {
        bool overhead = gap->kind == MPROF_GAP_RING_WAIT || gap->kind == MPROF_GAP_CLOCK_EXCHANGE ||
                        gap->kind == MPROF_GAP_REPLAY;
        /* With only the GPU unseen, the rank's waits are still known. */
        if (gap->kind != MPROF_GAP_GPU_UNSEEN && mprof_rank_is_recorded(job, gap->rank))
            mprof_give_excuse(sink, overhead ? MPROF_STALL_OVERHEAD : MPROF_STALL_UNRECORDED,
                              gap->rank, gap->thread, gap->start, gap->end);
    }
    mprof_scan_close(&scan);
}

bool mprof_find_stalls(struct mprof_job *job, struct mprof_stall_sink *sink,
                       struct mprof_error *error)
{
    find_excuses(job, sink);
    mprof_find_gpu_stalls(job, sink);
    return mprof_find_mpi_stalls(job, sink, error) && mprof_find_nccl_stalls(job, sink, error) &&
           mprof_job_check(job, error);
}
