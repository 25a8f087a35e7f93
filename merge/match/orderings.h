/* One thread's orderings on their way to the aligner, which takes them under a lock. */
#ifndef MPROF_MERGE_MATCH_ORDERINGS_H
#define MPROF_MERGE_MATCH_ORDERINGS_H

#include "merge/catalog/merge.h"

struct mprof_order {
    int64_t before_ticks, after_ticks;
    int32_t before_rank, after_rank;
};

/* Start with `merge` set and the rest zero. */
struct mprof_orderings {
    struct mprof_merge *merge;
    size_t count;
    struct mprof_order orders[512];
};

void mprof_orderings_flush(struct mprof_orderings *orderings);

void mprof_orderings_add_barrier(struct mprof_orderings *orderings,
                                 const struct mprof_align_member *members, size_t count);

/* Whether the two ranks' ticks can be compared as they are. */
static inline bool mprof_same_ticks(const struct mprof_source *a, const struct mprof_source *b)
{
    return a->domain == b->domain && a->input->row.clock == b->input->row.clock;
}

static inline void mprof_orderings_add(struct mprof_orderings *orderings,
                                       const struct mprof_source *before, int64_t before_ticks,
                                       const struct mprof_source *after, int64_t after_ticks)
{
    if (before == after || (before_ticks <= after_ticks && mprof_same_ticks(before, after)))
        return;
    orderings->orders[orderings->count++] =
        (struct mprof_order){before_ticks, after_ticks, before->rank, after->rank};
    if (orderings->count == MPROF_COUNT(orderings->orders))
        mprof_orderings_flush(orderings);
}

#endif
