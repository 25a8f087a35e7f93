/* Folds failed polls into one run per function and site, until the thread makes another call. */
#include "pmpi/record/call.h"

static struct mprof_mpi_poll_row *run_at(struct mprof_call *call, uint32_t index)
{
    return index < MPROF_OPEN_POLLS ? &call->slot->polls[index]
                                    : &call->more_polls[index - MPROF_OPEN_POLLS];
}

static uint32_t run_count(const struct mprof_call *call)
{
    return atomic_load_explicit(&call->slot->poll_runs, memory_order_relaxed) +
           call->more_poll_runs;
}

void mprof_polls_flush(struct mprof_call *call)
{
    uint32_t runs = run_count(call);
    /* First, so that a kill cannot leave a run both in the slot and in the ring. */
    atomic_store_explicit(&call->slot->poll_runs, 0, memory_order_release);
    call->more_poll_runs = 0;
    for (uint32_t i = 0; i < runs; i++)
        mprof_record(MPROF_TABLE_MPI_POLLS, run_at(call, i), sizeof(struct mprof_mpi_poll_row));
}

static void begin_run(struct mprof_call *call, const struct mprof_mpi_event_row *row)
{
    if (call->more_poll_runs == MPROF_MORE_POLL_RUNS)
        mprof_polls_flush(call);
    uint32_t runs = run_count(call);
    *run_at(call, runs) = (struct mprof_mpi_poll_row){.start = row->start,
                                                      .end = row->end,
                                                      .time = row->end - row->start,
                                                      .calls = 1,
                                                      .thread = row->thread,
                                                      .site = row->site,
                                                      .function = row->function};
    if (runs < MPROF_OPEN_POLLS)
        atomic_store_explicit(&call->slot->poll_runs, runs + 1, memory_order_release);
    else
        call->more_poll_runs++;
}

void mprof_polls_fold(struct mprof_call *call)
{
    const struct mprof_mpi_event_row *row = mprof_call_row(call);
    call->row_state = MPROF_ROW_UNSTORED;
    if (!call->recorded)
        return;
    struct mprof_mpi_counter *total = &call->slot->totals[row->function];
    total->calls++;
    total->ticks += (uint64_t)(row->end - row->start);

    for (uint32_t i = 0, runs = run_count(call); i < runs; i++) {
        struct mprof_mpi_poll_row *run = run_at(call, i);
        if (run->site == row->site && run->function == row->function) {
            run->end = row->end;
            run->time += row->end - row->start;
            run->calls++;
            return;
        }
    }
    begin_run(call, row);
}
