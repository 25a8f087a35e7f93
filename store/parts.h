/* What the parts of one output share: the chunks in which they meet, and their index rows. */
#ifndef MPROF_STORE_PARTS_H
#define MPROF_STORE_PARTS_H

#include "store/hdf5/sink.h"
#include "store/store.h"

struct mprof_parts;

struct mprof_parts *mprof_parts_create(struct mprof_sink *sink, const char *shown_path);
void mprof_parts_free(struct mprof_parts *parts);

struct mprof_part *mprof_parts_open(struct mprof_parts *parts, struct mprof_index_row place);

/* Once all parts are closed: checks that they tile their tables, writes the last chunks, and gives
 * the index rows. */
bool mprof_parts_finish(struct mprof_parts *parts, const struct mprof_index_row **index,
                        size_t *count, struct mprof_error *error);

#endif
