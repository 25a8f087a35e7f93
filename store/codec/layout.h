/* How a table is stored in one kind of file. */
#ifndef MPROF_STORE_CODEC_LAYOUT_H
#define MPROF_STORE_CODEC_LAYOUT_H

#include "common/schema.h"
#include "store/format.h"

struct mprof_layout {
    const struct mprof_schema *schema;
    enum mprof_file_kind kind;
    size_t row_bytes;
    const struct mprof_column *columns[MPROF_MAX_COLUMNS]; /* those that are stored */
    size_t column_count;
    /* Times stored as differences: the first from the previous row, the others from the first. */
    uint16_t time_offsets[MPROF_MAX_COLUMNS];
    size_t time_count;
};

/* NULL if this kind of file has no such table. */
const struct mprof_layout *mprof_layout(unsigned table, enum mprof_file_kind kind);

#define MPROF_COLUMN_NAME_BYTES 64

/* The dataset's name: the field's, and for times their unit. */
void mprof_layout_name(const struct mprof_layout *layout, const struct mprof_column *column,
                       char name[MPROF_COLUMN_NAME_BYTES]);

/* Plain times to stored ones, and back. `*previous` carries the last row's first time. */
void mprof_layout_subtract_times(const struct mprof_layout *layout, unsigned char *rows,
                                 size_t count, uint64_t *previous);
void mprof_layout_restore_times(const struct mprof_layout *layout, unsigned char *rows,
                                size_t count, uint64_t *previous);

#endif
