/* What the job keeps to itself. */
#ifndef MPROF_MERGE_JOB_FILES_H
#define MPROF_MERGE_JOB_FILES_H

#include "merge/job/job.h"

#include <pthread.h>

struct mprof_job_files {
    char *text;
    MPROF_ARRAY(const char *) strings;
    MPROF_ARRAY(struct mprof_index_row) index; /* by table, then rank */
    pthread_mutex_t lock;                      /* guards the next two */
    bool failed;
    struct mprof_error failure;
};

/* NULL if the rank has no rows in that table. */
const struct mprof_index_row *mprof_job_index(const struct mprof_job *job, enum mprof_table table,
                                              int32_t rank);

#endif
