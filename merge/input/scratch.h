/* A private folder for the temporary files that HDF5 must open by name. A small process waits
 * for this one to end, in whatever way, and then removes the folder. */
#ifndef MPROF_MERGE_INPUT_SCRATCH_H
#define MPROF_MERGE_INPUT_SCRATCH_H

#include "common/error.h"

#include <sys/types.h>

/* Zeroed is unused: the folder is made when the first name is asked for. One thread at a time. */
struct mprof_scratch {
    char *folder;
    unsigned names;
    pid_t cleaner;
    int lifeline;
};

/* A new path in the folder, which the caller frees; NULL on failure. */
char *mprof_scratch_name(struct mprof_scratch *scratch, struct mprof_error *error);

/* Removes the folder with all that is in it. Files that are open stay readable. */
void mprof_scratch_remove(struct mprof_scratch *scratch);

#endif
