/* Totals of the GPU rows that are not stored. */
#ifndef MPROF_LAUNCH_WRITER_UNSTORED_H
#define MPROF_LAUNCH_WRITER_UNSTORED_H

#include "common/map.h"
#include "common/memory.h"
#include "common/schema.h"

/* Zeroed is empty. */
struct mprof_unstored {
    MPROF_ARRAY(struct mprof_unstored_row) rows;
    struct mprof_map places;
};

/* Tables that have no such totals are passed over. */
void mprof_unstored_count(struct mprof_unstored *unstored, enum mprof_table table, const void *rows,
                          size_t count);
void mprof_unstored_add(struct mprof_unstored *unstored, const struct mprof_unstored_row *added);
void mprof_unstored_free(struct mprof_unstored *unstored);

#endif
