/* The first pass of a merge in one process: defines and gathers every rank. */
#ifndef MPROF_MERGE_COMBINE_READING_H
#define MPROF_MERGE_COMBINE_READING_H

#include "merge/catalog/merge.h"

bool mprof_read_ranks(struct mprof_merge *merge, struct mprof_error *error);

#endif
