/* Source lines from debug information. Without libdw there are none. */
#ifndef MPROF_MERGE_SYMBOLS_LINES_H
#define MPROF_MERGE_SYMBOLS_LINES_H

#include "merge/symbols/symbols.h"

struct mprof_lines;

/* NULL if the file cannot be read. */
struct mprof_lines *mprof_lines_open(const char *path);
void mprof_lines_close(struct mprof_lines *lines);

/* Fills in what the debug information knows, and leaves the rest. */
void mprof_lines_locate(struct mprof_lines *lines, uint64_t address,
                        struct mprof_location *location);

#endif
