/* What the reader and its cursors share: a file's tables, as HDF5 has them. */
#ifndef MPROF_STORE_HDF5_SOURCE_H
#define MPROF_STORE_HDF5_SOURCE_H

#include "store/codec/chunk.h"
#include "store/store.h"

#include <hdf5.h>

struct mprof_source_table {
    hid_t group;                       /* 0 if absent */
    hid_t datasets[MPROF_MAX_COLUMNS]; /* by layout column; 0 if absent */
    uint64_t opened;                   /* a bit for each column that was looked for */
    uint64_t rows, chunk_rows;
    const char *fault; /* why it cannot be read, or NULL */
};

struct mprof_reader {
    char *path, *journal;
    enum mprof_file_kind kind;
    uint64_t file_bytes;
    hid_t file;
    struct mprof_source_table *tables[MPROF_TABLE_LIMIT]; /* opened on first use */
};

struct mprof_extent {
    uint64_t rows;
    size_t chunk_rows;
    const char *fault;
};

/* These take the HDF5 lock themselves. */
struct mprof_extent mprof_source_extent(struct mprof_reader *reader,
                                        const struct mprof_layout *layout);

/* Reads into `stream`, which has room for MPROF_MAX_STREAM_BYTES; its size is 0 for an absent
 * column. Gives the fault, or NULL. */
const char *mprof_source_read(struct mprof_reader *reader, const struct mprof_layout *layout,
                              size_t column, uint64_t first_row, struct mprof_bytes *stream);

void mprof_source_close(struct mprof_reader *reader);

#endif
