/* The passes that turn rank files into a merged file. docs/merging.md describes them. */
#ifndef MPROF_MERGE_COMBINE_PASSES_H
#define MPROF_MERGE_COMBINE_PASSES_H

#include "merge/input/inputs.h"

bool mprof_merge_files(const struct mprof_inputs *inputs, const char *path,
                       struct mprof_error *error);

#endif
