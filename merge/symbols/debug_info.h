/* Source lines from debug information. Without libdw there are none. */
#ifndef MPROF_MERGE_SYMBOLS_DEBUG_INFO_H
#define MPROF_MERGE_SYMBOLS_DEBUG_INFO_H

#include "merge/symbols/symbols.h"

struct mprof_debug_info;

/* NULL if the file cannot be read. */
struct mprof_debug_info *mprof_debug_info_open(const char *path);
void mprof_debug_info_close(struct mprof_debug_info *info);

/* Fills in what the debug information knows, and leaves the rest. */
void mprof_debug_info_locate(struct mprof_debug_info *info, uint64_t address,
                             struct mprof_location *location);

#endif
