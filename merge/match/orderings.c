#include "merge/match/orderings.h"

void mprof_orderings_flush(struct mprof_orderings *orderings)
{
    struct mprof_merge *merge = orderings->merge;
    pthread_mutex_lock(&merge->aligner_lock);
    for (size_t i = 0; i < orderings->count; i++) {
        const struct mprof_order *order = &orderings->orders[i];
        mprof_aligner_add_order(merge->aligner, order->before_rank, order->before_ticks,
                                order->after_rank, order->after_ticks);
    }
    pthread_mutex_unlock(&merge->aligner_lock);
    orderings->count = 0;
}

/* A barrier on one clock that nobody left early tells the aligner nothing. */
static bool holds_as_it_is(const struct mprof_merge *merge,
                           const struct mprof_align_member *members, size_t count)
{
    const struct mprof_source *first = &merge->sources[merge->slots[members[0].rank]];
    int64_t last_entry = INT64_MIN, first_exit = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (!mprof_same_ticks(first, &merge->sources[merge->slots[members[i].rank]]))
            return false;
        if (members[i].enter_ticks > last_entry)
            last_entry = members[i].enter_ticks;
        if (members[i].leave_ticks < first_exit)
            first_exit = members[i].leave_ticks;
    }
    return last_entry <= first_exit;
}

void mprof_orderings_add_barrier(struct mprof_orderings *orderings,
                                 const struct mprof_align_member *members, size_t count)
{
    struct mprof_merge *merge = orderings->merge;
    if (count < 2 || holds_as_it_is(merge, members, count))
        return;
    pthread_mutex_lock(&merge->aligner_lock);
    mprof_aligner_add_barrier(merge->aligner, members, count);
    pthread_mutex_unlock(&merge->aligner_lock);
}
