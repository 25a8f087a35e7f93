#include "merge/combine/passes.h"

#include "merge/combine/reading.h"
#include "merge/match/match.h"
#include "merge/report/progress.h"
#include "merge/rewrite/rewrite.h"
#include "merge/spill/workers.h"

#include <stdlib.h>

enum {
    PREFETCHED_ITEMS = 32 /* how far ahead of the work the spool is asked for */
};

/* One rank's rows of one event table, and where they go. */
struct piece {
    enum mprof_table table;
    uint32_t slot;
    uint64_t first_row, rows;
};

struct passes {
    struct mprof_merge merge;
    struct mprof_output *output;
    MPROF_ARRAY(struct piece) pieces;
};

/* The receivers, then the shards. */
static bool match(void *context, size_t item, size_t worker, struct mprof_error *error)
{
    (void)worker;
    struct mprof_merge *merge = context;
    if (item + PREFETCHED_ITEMS < merge->source_count) {
        mprof_shuffle_prefetch(merge->sends, item + PREFETCHED_ITEMS);
        mprof_shuffle_prefetch(merge->receives, item + PREFETCHED_ITEMS);
    }
    if (item >= merge->source_count)
        mprof_order_collectives(merge, item - merge->source_count);
    else if (!mprof_match_messages(merge, (uint32_t)item, error))
        return false;
    mprof_progress_advance(1);
    return mprof_spool_check(merge->spool, error);
}

static bool join_collectives(void *context, size_t shard, size_t worker, struct mprof_error *error)
{
    (void)worker;
    struct mprof_merge *merge = context;
    mprof_match_collectives(merge, shard);
    mprof_progress_advance(1);
    return mprof_spool_check(merge->spool, error);
}

static bool append_to_part(void *part, const void *rows, size_t count, struct mprof_error *error)
{
    return mprof_part_append(part, rows, count, error);
}

static bool write_piece(void *context, size_t item, size_t worker, struct mprof_error *error)
{
    (void)worker;
    struct passes *passes = context;
    const struct piece *piece = &passes->pieces.items[item];
    if (item + PREFETCHED_ITEMS < passes->pieces.count)
        mprof_rewrite_prefetch(&passes->merge, piece[PREFETCHED_ITEMS].table,
                               piece[PREFETCHED_ITEMS].slot);
    struct mprof_part *part =
        mprof_part_open(passes->output, piece->table, passes->merge.sources[piece->slot].rank,
                        piece->first_row, piece->rows);
    bool ok = mprof_rewrite_events(&passes->merge, piece->table, piece->slot, append_to_part, part,
                                   error);
    struct mprof_error later;
    return mprof_part_close(part, ok ? error : &later) && ok;
}

static bool run_pass(const char *label, size_t count, mprof_task *task, struct mprof_merge *merge,
                     struct mprof_error *error)
{
    mprof_progress_begin(label, count);
    return mprof_run_tasks(count, task, merge, error);
}

static bool align(struct mprof_merge *merge, struct mprof_error *error)
{
    mprof_progress_begin("Aligning clocks", 1);
    if (!mprof_fit_clocks(merge, &mprof_team_of_one, error))
        return false;
    for (size_t slot = 0; slot < merge->source_count; slot++)
        mprof_rewrite_prepare(&merge->sources[slot]);
    return true;
}

static bool write_events(struct passes *passes, struct mprof_error *error)
{
    uint64_t total = 0;
    for (unsigned table = 0; table < MPROF_TABLE_LIMIT; table++) {
        uint64_t first_row = 0;
        for (uint32_t slot = 0; slot < passes->merge.source_count; slot++) {
            uint64_t rows = mprof_rewrite_rows(&passes->merge, table, slot);
            if (rows)
                *MPROF_PUSH(&passes->pieces) = (struct piece){table, slot, first_row, rows};
            first_row += rows;
        }
        total += first_row;
    }
    mprof_progress_begin("Writing", total);
    return mprof_run_tasks(passes->pieces.count, write_piece, passes, error);
}

static bool run_passes(struct passes *passes, struct mprof_error *error)
{
    struct mprof_merge *merge = &passes->merge;
    if (!mprof_read_ranks(merge, error))
        return false;
    mprof_merge_find_domains(merge);
    return run_pass("Matching", merge->source_count + merge->shards, match, merge, error) &&
           align(merge, error) &&
           run_pass("Matching collectives", merge->shards, join_collectives, merge, error) &&
           write_events(passes, error) && mprof_rewrite_small_tables(merge, passes->output, error);
}

bool mprof_merge_files(const struct mprof_inputs *inputs, const char *path,
                       struct mprof_error *error)
{
    struct passes passes = {.output = mprof_output_create(path, MPROF_FILE_MERGED, error)};
    if (!passes.output)
        return false;
    bool ok = mprof_merge_init(&passes.merge, inputs, 1, error);
    if (ok) {
        ok = run_passes(&passes, error);
        mprof_merge_free(&passes.merge);
    }
    free(passes.pieces.items);
    if (ok)
        return mprof_output_commit(passes.output, error);
    mprof_output_discard(passes.output);
    return false;
}
