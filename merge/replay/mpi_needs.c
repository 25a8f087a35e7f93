#include "merge/replay/mpi_needs.h"

#include "merge/spill/sorter.h"

#include <stdlib.h>

enum {
    SORTER_BYTES = 32 << 20,
    MOST_COLLECTIVE_NEEDS = 3,
};

/* Receives and blocking collectives are stored in the order that is wanted here. Sends and
 * non-blocking collectives are not, so they go through a sorter first. */
struct mprof_need_reader {
    struct mprof_job *job;
    int32_t rank;
    struct mprof_feed messages, collectives;
    struct mprof_sorter *sorter;
    const struct mprof_need *sorted;
    struct mprof_need ready[MOST_COLLECTIVE_NEEDS];
    size_t ready_count;
};

static int compare_needs(const void *left, const void *right)
{
    const struct mprof_need *a = left, *b = right;
    return a->rank != b->rank ? MPROF_ORDER(a->rank, b->rank)
                              : MPROF_ORDER(a->call_end, b->call_end);
}

static enum mprof_stall_kind kind_of(const struct mprof_collective_row *row)
{
    if (row->family == MPROF_FAMILY_INIT)
        return MPROF_STALL_INIT;
    return row->family == MPROF_FAMILY_FINALIZE ? MPROF_STALL_FINALIZE : MPROF_STALL_COLLECTIVE;
}

static size_t collective_needs(const struct mprof_job *job, const struct mprof_collective_row *row,
                               struct mprof_need *needs)
{
    const struct mprof_need call = {
        .call_start = row->wait,
        .call_end = row->done,
        .rank = row->rank,
        .thread = row->wait_thread,
        .kind = (uint8_t)kind_of(row),
    };
    const bool from_root = row->family == MPROF_FAMILY_ONE_TO_ALL;
    size_t count = 0;

    if (row->wait == MPROF_NO_TIME || row->done == MPROF_NO_TIME)
        return 0;
    if (from_root && row->root_start != MPROF_NO_TIME && row->root_start <= row->done) {
        needs[count] = call;
        needs[count].met = row->root_start;
        needs[count].partner = row->root;
        needs[count++].partner_thread = row->root_thread;
    }
    /* MPI_Init need not wait for all, but its own time is always of interest. */
    if (row->last_start <= row->done || call.kind == MPROF_STALL_INIT) {
        needs[count] = call;
        needs[count].met = row->last_start <= row->done ? row->last_start : row->wait;
        needs[count].partner = row->last_rank;
        needs[count].partner_thread = row->last_thread;
        needs[count].joined_comm = row->comm;
        needs[count].secondary = from_root;
        needs[count++].optional =
            from_root || (row->family == MPROF_FAMILY_ALL_TO_ONE && row->rank != row->root);
    }
    const struct mprof_comm_row *comm = mprof_job_comm(job, row->comm);
    if (comm && row->members < comm->size && call.kind == MPROF_STALL_COLLECTIVE) {
        needs[count] = call;
        needs[count].met = row->done;
        needs[count++].partner = -1;
    }
    return count;
}

static void sort_sends(struct mprof_need_reader *reader)
{
    struct mprof_scan scan = mprof_scan_fields(
        reader->job, MPROF_TABLE_MESSAGES,
        "recv_post send_wait send_done src dst send_wait_thread recv_thread flags");

    for (const struct mprof_message_row *row; (row = mprof_scan_next(&scan));) {
        const bool optional = !(row->flags & MPROF_MESSAGE_SYNCHRONOUS);
        if (row->recv_post > row->send_done || row->send_wait == MPROF_NO_TIME ||
            row->recv_post - row->send_wait <= (optional ? MPROF_OWN_CALL_NS : 0))
            continue;
        mprof_sorter_add(reader->sorter, &(struct mprof_need){
                                             .call_start = row->send_wait,
                                             .call_end = row->send_done,
                                             .met = row->recv_post,
                                             .rank = row->src,
                                             .partner = row->dst,
                                             .thread = row->send_wait_thread,
                                             .partner_thread = row->recv_thread,
                                             .kind = MPROF_STALL_LATE_RECEIVER,
                                             .secondary = true,
                                             .optional = optional,
                                             .ambiguous = row->flags & MPROF_MESSAGE_AMBIGUOUS,
                                         });
    }
    mprof_scan_close(&scan);
}

static void sort_non_blocking_collectives(struct mprof_need_reader *reader)
{
    for (const struct mprof_collective_row *row;
         (row = mprof_scan_next(&reader->collectives.scan));) {
        size_t count =
            row->wait == row->start ? 0 : collective_needs(reader->job, row, reader->ready);
        for (size_t i = 0; i < count; i++)
            mprof_sorter_add(reader->sorter, &reader->ready[i]);
    }
}

struct mprof_need_reader *mprof_needs_open(struct mprof_job *job)
{
    struct mprof_need_reader *reader = mprof_allocate(1, sizeof(*reader));

    reader->job = job;
    reader->sorter = mprof_sorter_create(sizeof(struct mprof_need), compare_needs, SORTER_BYTES);
    sort_sends(reader);
    reader->messages = mprof_feed_open(job, MPROF_TABLE_MESSAGES,
                                       "recv recv_wait send src send_thread recv_thread flags");
    reader->collectives = mprof_feed_open(job, MPROF_TABLE_COLLECTIVES,
                                          "start wait done last_start root_start rank wait_thread "
                                          "comm root last_rank last_thread root_thread members "
                                          "family");
    sort_non_blocking_collectives(reader);
    mprof_sorter_rewind(reader->sorter);
    reader->sorted = mprof_sorter_next(reader->sorter);
    return reader;
}

void mprof_needs_rank(struct mprof_need_reader *reader, int32_t rank)
{
    reader->rank = rank;
    reader->ready_count = 0;
    mprof_feed_rank(&reader->messages, rank);
    mprof_feed_rank(&reader->collectives, rank);
    while (reader->sorted && reader->sorted->rank < rank)
        reader->sorted = mprof_sorter_next(reader->sorter);
}

static struct mprof_need receive_need(int32_t rank, const struct mprof_message_row *row)
{
    return (struct mprof_need){
        .call_start = row->recv_wait,
        .call_end = row->recv,
        .met = mprof_earlier(row->send, row->recv),
        .rank = rank,
        .partner = row->src,
        .thread = row->recv_thread,
        .partner_thread = row->send_thread,
        .kind = MPROF_STALL_LATE_SENDER,
        .ambiguous = row->flags & MPROF_MESSAGE_AMBIGUOUS,
    };
}

const struct mprof_need *mprof_needs_next(struct mprof_need_reader *reader)
{
    while (!reader->ready_count) {
        const struct mprof_message_row *message = reader->messages.row;
        const struct mprof_collective_row *collective = reader->collectives.row;
        const struct mprof_need *sorted =
            reader->sorted && reader->sorted->rank == reader->rank ? reader->sorted : NULL;
        int64_t message_at = mprof_feed_time(&reader->messages);
        int64_t sorted_at = sorted ? sorted->call_end : MPROF_NEVER;

        if (collective && collective->wait != collective->start) {
            mprof_feed_advance(&reader->collectives);
        } else if (collective && collective->done <= mprof_earlier(message_at, sorted_at)) {
            reader->ready_count = collective_needs(reader->job, collective, reader->ready);
            mprof_feed_advance(&reader->collectives);
        } else if (message && message_at <= sorted_at) {
            reader->ready[reader->ready_count++] = receive_need(reader->rank, message);
            mprof_feed_advance(&reader->messages);
        } else if (sorted) {
            reader->ready[reader->ready_count++] = *sorted;
            reader->sorted = mprof_sorter_next(reader->sorter);
        } else {
            return NULL;
        }
    }
    return &reader->ready[--reader->ready_count];
}

bool mprof_needs_close(struct mprof_need_reader *reader, struct mprof_error *error)
{
    bool sorted = mprof_sorter_check(reader->sorter, error);
    mprof_sorter_destroy(reader->sorter);
    mprof_scan_close(&reader->messages.scan);
    mprof_scan_close(&reader->collectives.scan);
    free(reader);
    return sorted;
}
