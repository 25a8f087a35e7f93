/* Compresses full batches and places them in a sink, on a thread of its own. */
#ifndef MPROF_STORE_PACKER_H
#define MPROF_STORE_PACKER_H

#include "store/hdf5/sink.h"

struct mprof_packer;

struct mprof_packer *mprof_packer_create(struct mprof_sink *sink);
void mprof_packer_free(struct mprof_packer *packer);

/* Takes the rows of a full batch, and leaves it empty. A failure may be an earlier batch's. */
bool mprof_packer_submit(struct mprof_packer *packer, struct mprof_batch *batch,
                         struct mprof_error *error);

/* After this the sink is the caller's, until the next submit. */
bool mprof_packer_wait(struct mprof_packer *packer, struct mprof_error *error);

#endif
