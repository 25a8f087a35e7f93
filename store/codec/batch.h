/* The rows of a table's unfinished chunk, with their times as stored. */
#ifndef MPROF_STORE_CODEC_BATCH_H
#define MPROF_STORE_CODEC_BATCH_H

#include "store/codec/layout.h"

struct mprof_batch {
    const struct mprof_layout *layout;
    unsigned char *rows;
    size_t count;
    uint64_t previous_time;
    unsigned char differs[MPROF_MAX_ROW_BYTES];   /* non-zero for a plane that varies */
    unsigned char raw_turns[MPROF_MAX_ROW_BYTES]; /* chunks until a noisy plane is tried again */
};

struct mprof_batch *mprof_batch_create(const struct mprof_layout *layout);
void mprof_batch_free(struct mprof_batch *batch);

/* Copies as many rows as the chunk has room for, reading each once, and gives their number. */
size_t mprof_batch_add(struct mprof_batch *batch, const void *rows, size_t count);

/* Takes in rows, with times as stored, that the caller has put after the last one. */
void mprof_batch_extend(struct mprof_batch *batch, size_t count);

/* Starts the next chunk. */
void mprof_batch_clear(struct mprof_batch *batch);

#endif
