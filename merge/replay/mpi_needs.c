#include "merge/replay/mpi_needs.h"

#include "merge/replay/extent.h"
#include "merge/spill/sorter.h"
#include "merge/spill/workers.h"

#include <pthread.h>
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
    pthread_mutex_t lock; /* of the sorter, while it is being filled */
    struct mprof_sorter *sorter;
    const struct mprof_need *sorted;
    struct mprof_need ready[MOST_COLLECTIVE_NEEDS];
    size_t ready_count;
};

struct mprof_needs {
    struct mprof_job *job;
    int32_t rank_limit, ranks_per_block;
    MPROF_ARRAY(struct mprof_need_reader *) readers;
};

static int compare_needs(const void *left, const void *right)
{
    const struct mprof_need *a = left, *b = right;
    if (a->rank != b->rank)
        return MPROF_ORDER(a->rank, b->rank);
    return a->call_end != b->call_end ? MPROF_ORDER(a->call_end, b->call_end)
                                      : MPROF_ORDER(a->partner, b->partner);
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

static void sort_need(struct mprof_needs *needs, const struct mprof_need *need)
{
    if (need->rank < 0 || need->rank >= needs->rank_limit)
        return;
    struct mprof_need_reader *reader = needs->readers.items[need->rank / needs->ranks_per_block];
    pthread_mutex_lock(&reader->lock);
    mprof_sorter_add(reader->sorter, need);
    pthread_mutex_unlock(&reader->lock);
}

static void sort_sends(struct mprof_needs *needs, struct mprof_scan *messages, int32_t receiver)
{
    mprof_scan_rank(messages, receiver);
    for (const struct mprof_message_row *row; (row = mprof_scan_next(messages));) {
        const bool optional = !(row->flags & MPROF_MESSAGE_SYNCHRONOUS);
        if (row->recv_post > row->send_done || row->send_wait == MPROF_NO_TIME ||
            row->recv_post - row->send_wait <= (optional ? MPROF_OWN_CALL_NS : 0))
            continue;
        sort_need(needs, &(struct mprof_need){
                             .call_start = row->send_wait,
                             .call_end = row->send_done,
                             .met = row->recv_post,
                             .rank = row->src,
                             .partner = receiver,
                             .thread = row->send_wait_thread,
                             .partner_thread = row->recv_thread,
                             .kind = MPROF_STALL_LATE_RECEIVER,
                             .secondary = true,
                             .optional = optional,
                             .ambiguous = row->flags & MPROF_MESSAGE_AMBIGUOUS,
                         });
    }
}

static void sort_non_blocking_collectives(struct mprof_needs *needs, struct mprof_scan *collectives,
                                          int32_t rank)
{
    struct mprof_need found[MOST_COLLECTIVE_NEEDS];

    mprof_scan_rank(collectives, rank);
    for (const struct mprof_collective_row *row; (row = mprof_scan_next(collectives));) {
        size_t count = row->wait == row->start ? 0 : collective_needs(needs->job, row, found);
        for (size_t i = 0; i < count; i++)
            sort_need(needs, &found[i]);
    }
}

static void find_ranks(const struct mprof_needs *needs, size_t block, int32_t *first,
                       int32_t *limit)
{
    *first = (int32_t)block * needs->ranks_per_block;
    *limit = (int32_t)mprof_earlier(*first + needs->ranks_per_block, needs->rank_limit);
}

static bool sort_block(void *context, size_t block, size_t worker, struct mprof_error *error)
{
    struct mprof_needs *needs = context;
    struct mprof_scan messages =
        mprof_scan_fields(needs->job, MPROF_TABLE_MESSAGES,
                          "recv_post send_wait send_done src send_wait_thread recv_thread flags");
    int32_t rank, limit;

    (void)worker;
    for (find_ranks(needs, block, &rank, &limit); rank < limit; rank++) {
        sort_sends(needs, &messages, rank);
        sort_non_blocking_collectives(needs, &needs->readers.items[block]->collectives.scan, rank);
    }
    return mprof_scan_finish(&messages, error);
}

static struct mprof_need_reader *create_reader(struct mprof_job *job, size_t sorter_bytes)
{
    struct mprof_need_reader *reader = mprof_allocate(1, sizeof(*reader));

    reader->job = job;
    pthread_mutex_init(&reader->lock, NULL);
    reader->sorter = mprof_sorter_create(sizeof(struct mprof_need), compare_needs, sorter_bytes);
    reader->messages = mprof_feed_open(job, MPROF_TABLE_MESSAGES,
                                       "recv recv_wait send src send_thread recv_thread flags");
    reader->collectives = mprof_feed_open(job, MPROF_TABLE_COLLECTIVES,
                                          "start wait done last_start root_start rank wait_thread "
                                          "comm root last_rank last_thread root_thread members "
                                          "family");
    return reader;
}

struct mprof_needs *mprof_needs_open(struct mprof_job *job, size_t blocks)
{
    struct mprof_needs *needs = mprof_allocate(1, sizeof(*needs));
    struct mprof_error error; /* a scan that fails also tells the job */

    needs->job = job;
    needs->rank_limit = mprof_rank_limit(job);
    needs->ranks_per_block = (needs->rank_limit + (int32_t)blocks - 1) / (int32_t)blocks;
    for (size_t block = 0; block < blocks; block++)
        *MPROF_PUSH(&needs->readers) = create_reader(job, SORTER_BYTES / blocks);
    mprof_run_tasks(blocks, sort_block, needs, &error);
    return needs;
}

struct mprof_need_reader *mprof_needs_block(struct mprof_needs *needs, size_t block, int32_t *first,
                                            int32_t *limit)
{
    struct mprof_need_reader *reader = needs->readers.items[block];

    find_ranks(needs, block, first, limit);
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

/* Field by field: assigning a whole struct here made the merge measurably slower. */
static void set_receive_need(struct mprof_need *need, int32_t rank,
                             const struct mprof_message_row *row)
{
    need->call_start = row->recv_wait;
    need->call_end = row->recv;
    need->met = mprof_earlier(row->send, row->recv);
    need->rank = rank;
    need->partner = row->src;
    need->thread = row->recv_thread;
    need->partner_thread = row->send_thread;
    need->joined_comm = 0;
    need->kind = MPROF_STALL_LATE_SENDER;
    need->secondary = need->optional = false;
    need->ambiguous = row->flags & MPROF_MESSAGE_AMBIGUOUS;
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
            set_receive_need(&reader->ready[reader->ready_count++], reader->rank, message);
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

bool mprof_needs_close(struct mprof_needs *needs, struct mprof_error *error)
{
    bool sorted = true;

    for (size_t block = 0; block < needs->readers.count; block++) {
        struct mprof_need_reader *reader = needs->readers.items[block];
        sorted = sorted && mprof_sorter_check(reader->sorter, error);
        mprof_sorter_destroy(reader->sorter);
        pthread_mutex_destroy(&reader->lock);
        mprof_scan_close(&reader->messages.scan);
        mprof_scan_close(&reader->collectives.scan);
        free(reader);
    }
    free(needs->readers.items);
    free(needs);
    return sorted;
}
