/* A rank's life in steps, each ending in a sync, and a check of what a profile has of it. */
#ifndef MPROF_TESTS_STORE_HISTORY_H
#define MPROF_TESTS_STORE_HISTORY_H

#include "store/journal.h"

extern struct mprof_error error;

/* Adds events, and a `ranks` row whose `end` is their number so far. */
bool live_step(struct mprof_journal *journal, size_t events);

/* Ends the test on any wrong row. Gives the number of events, or -1 if the store reports damage. */
int64_t check_profile(const char *path);

/* Likewise, of what a journal converts to. */
int64_t check_journal(const char *path, bool *damaged);

size_t file_bytes(const char *path);
unsigned char *read_file(const char *path, size_t *bytes);
void write_file(const char *path, const void *data, size_t bytes);

#endif
