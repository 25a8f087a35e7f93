/* An NCCL kernel stalls from its start until the last member's kernel has started.
 * Three sorts lead there: calls to their kernels, members to each other, and back to ranks. */
#include "merge/replay/extent.h"
#include "merge/replay/stalls.h"
#include "merge/spill/sorter.h"

#include <stdlib.h>

enum {
    SORTER_BYTES = 16 << 20
};

/* The same for all members of one operation. */
struct operation {
    uint64_t communicator, sequence;
    int32_t sender, receiver; /* -1 for a collective */
};

/* A kernel or a call, and once they are joined, both. */
struct part {
    struct operation operation;
    int64_t start, end;
    struct mprof_party party;
    uint32_t process, correlation;
    bool is_call;
};

/* A kernel, and when the last member of one of its operations arrived. */
struct arrival {
    struct mprof_stall stall;
    int64_t kernel_end;
};

static int compare_by_launch(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    if (a->process != b->process)
        return MPROF_ORDER(a->process, b->process);
    return a->correlation != b->correlation ? MPROF_ORDER(a->correlation, b->correlation)
                                            : a->is_call - b->is_call;
}

static int compare_by_operation(const void *left, const void *right)
{
    const struct operation *a = left, *b = right;
    if (a->communicator != b->communicator)
        return MPROF_ORDER(a->communicator, b->communicator);
    if (a->sender != b->sender)
        return MPROF_ORDER(a->sender, b->sender);
    return a->receiver != b->receiver ? MPROF_ORDER(a->receiver, b->receiver)
                                      : MPROF_ORDER(a->sequence, b->sequence);
}

/* By kernel, and for each the latest arrival first. */
static int compare_arrivals(const void *left, const void *right)
{
    const struct mprof_stall *a = left, *b = right;
    if (a->waiter.rank != b->waiter.rank)
        return MPROF_ORDER(a->waiter.rank, b->waiter.rank);
    if (a->start != b->start)
        return MPROF_ORDER(a->start, b->start);
    return a->waiter.stream != b->waiter.stream ? MPROF_ORDER(a->waiter.stream, b->waiter.stream)
                                                : MPROF_ORDER(b->end, a->end);
}

static void add_kernels(struct mprof_job *job, struct mprof_stall_sink *sink,
                        struct mprof_sorter *parts)
{
    struct mprof_scan scan =
        mprof_scan_fields(job, MPROF_TABLE_KERNELS,
                          "start end rank process gpu context stream correlation thread kind");

    for (const struct mprof_kernel_row *row; (row = mprof_scan_next(&scan));) {
        if (row->kind != MPROF_KERNEL_NCCL || !mprof_rank_is_recorded(job, row->rank))
            continue;
        struct mprof_stream stream = {row->process, row->context, row->stream};
        uint32_t lane = mprof_streams_lane(&sink->streams, stream, row->gpu);
        mprof_sorter_add(parts, &(struct part){.start = row->start,
                                               .end = row->end,
                                               .party = {row->rank, row->thread, lane},
                                               .process = row->process,
                                               .correlation = row->correlation});
        sink->unmatched_nccl_kernels++;
    }
    mprof_scan_close(&scan);
}

static void add_calls(struct mprof_job *job, struct mprof_sorter *parts)
{
    struct mprof_scan scan = mprof_scan_fields(
        job, MPROF_TABLE_NCCL_CALLS, "communicator sequence process correlation member peer kind");

    for (const struct mprof_nccl_call_row *row; (row = mprof_scan_next(&scan));) {
        struct part part = {.operation = {row->communicator, row->sequence, -1, -1},
                            .process = row->process,
                            .correlation = row->correlation,
                            .is_call = true};
        if (row->kind != MPROF_NCCL_COLLECTIVE) {
            part.operation.sender = row->kind == MPROF_NCCL_SEND ? row->member : row->peer;
            part.operation.receiver = row->kind == MPROF_NCCL_SEND ? row->peer : row->member;
        }
        if (row->communicator && row->correlation &&
            (row->kind == MPROF_NCCL_COLLECTIVE || row->member >= 0))
            mprof_sorter_add(parts, &part);
    }
    mprof_scan_close(&scan);
}

static void join_calls_to_kernels(struct mprof_sorter *parts, struct mprof_sorter *members)
{
    struct part kernel = {0};

    mprof_sorter_rewind(parts);
    for (const struct part *part; (part = mprof_sorter_next(parts));) {
        if (!part->is_call) {
            kernel = *part;
        } else if (part->process == kernel.process && part->correlation == kernel.correlation) {
            kernel.operation = part->operation;
            mprof_sorter_add(members, &kernel);
        }
    }
}

static void add_arrivals(const struct part *members, size_t count, struct mprof_sorter *arrivals)
{
    const struct part *last = members;

    for (size_t i = 1; i < count; i++)
        if (members[i].start > last->start)
            last = &members[i];
    for (const struct part *member = members; count > 1 && member < members + count; member++)
        mprof_sorter_add(arrivals,
                         &(struct arrival){
                             .stall = {.start = member->start,
                                       .end = last->start <= member->end ? last->start : 0,
                                       .waiter = member->party,
                                       .cause = last->party,
                                       .kind = MPROF_STALL_NCCL},
                             .kernel_end = member->end,
                         });
}

static void join_members(struct mprof_sorter *members, struct mprof_sorter *arrivals)
{
    MPROF_ARRAY(struct part) group = {0};

    mprof_sorter_rewind(members);
    for (const struct part *part; (part = mprof_sorter_next(members));) {
        if (group.count && compare_by_operation(group.items, part) != 0) {
            add_arrivals(group.items, group.count, arrivals);
            group.count = 0;
        }
        *MPROF_PUSH(&group) = *part;
    }
    add_arrivals(group.items, group.count, arrivals);
    free(group.items);
}

static void give_stalls(struct mprof_sorter *arrivals, struct mprof_stall_sink *sink)
{
    struct arrival previous = {.stall.waiter.rank = -1};

    mprof_sorter_rewind(arrivals);
    for (const struct arrival *arrival; (arrival = mprof_sorter_next(arrivals));) {
        struct mprof_stall stall = arrival->stall;
        if (stall.waiter.stream == previous.stall.waiter.stream &&
            stall.start == previous.stall.start)
            continue;
        if (stall.waiter.rank == previous.stall.waiter.rank)
            stall.since = mprof_earlier(previous.kernel_end, stall.start);
        if (stall.end > stall.start)
            sink->take(sink->context, &stall);
        sink->unmatched_nccl_kernels--;
        previous = *arrival;
    }
}

bool mprof_find_nccl_stalls(struct mprof_job *job, struct mprof_stall_sink *sink,
                            struct mprof_error *error)
{
    struct mprof_sorter *parts =
        mprof_sorter_create(sizeof(struct part), compare_by_launch, SORTER_BYTES);
    struct mprof_sorter *members =
        mprof_sorter_create(sizeof(struct part), compare_by_operation, SORTER_BYTES);
    struct mprof_sorter *arrivals =
        mprof_sorter_create(sizeof(struct arrival), compare_arrivals, SORTER_BYTES);

    add_kernels(job, sink, parts);
    add_calls(job, parts);
    join_calls_to_kernels(parts, members);
    join_members(members, arrivals);
    give_stalls(arrivals, sink);
    bool sorted = mprof_sorter_check(parts, error) && mprof_sorter_check(members, error) &&
                  mprof_sorter_check(arrivals, error);
    mprof_sorter_destroy(arrivals);
    mprof_sorter_destroy(members);
    mprof_sorter_destroy(parts);
    return sorted;
}
