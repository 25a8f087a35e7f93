/* Writes the merged file, once the clocks are fitted and the collectives matched. */
#ifndef MPROF_MERGE_REWRITE_REWRITE_H
#define MPROF_MERGE_REWRITE_REWRITE_H

#include "merge/catalog/merge.h"

/* One rank's rows of one event table, and where they go. */
struct mprof_piece {
    enum mprof_table table;
    uint32_t slot;
    uint64_t first_row, rows;
};

/* Aligns a rank's small tables. Comes before its events, which add to its summary. */
void mprof_rewrite_prepare(struct mprof_source *source);

uint64_t mprof_rewrite_rows(const struct mprof_merge *merge, enum mprof_table table, uint32_t slot);

/* Pieces may be written at the same time. */
bool mprof_rewrite_piece(struct mprof_merge *merge, const struct mprof_piece *piece,
                         struct mprof_output *output, struct mprof_error *error);

/* After all events. */
bool mprof_rewrite_small_tables(struct mprof_merge *merge, struct mprof_output *output,
                                struct mprof_error *error);

#endif
