/* From the user's files to one merged file. */
#ifndef MPROF_MERGE_COMBINE_COMBINE_H
#define MPROF_MERGE_COMBINE_COMBINE_H

#include "merge/job/job.h"

/* Texts are as typed, and NULL when not given. */
struct mprof_filter {
    const char *ranks, *devices;
    const char *kernel_name;
    const char *nvtx_include, *nvtx_exclude; /* several: one a line */
    int64_t delay_ns, duration_ns;           /* on the aligned axis; a duration of 0: no end */
};

struct mprof_combine_request {
    char *const *inputs; /* rank files, journals and folders, or one merged file */
    size_t input_count;
    const char *output; /* NULL: merged.h5 for rank files, and no file for a merged input */
    bool no_output;     /* keep no merged file, even for rank files */
    bool parallel;      /* share the merge among the processes of an MPI launcher */
    struct mprof_filter filter;
};

/* Merges and filters as needed, and opens the result. What was wrong with the input, short of a
 * failure, is in the job's notes. `*written` is the file that was written, or NULL.
 * In parallel, only the first process gets a job or an error: the others get NULL, and an empty
 * message. */
struct mprof_job *mprof_combine(const struct mprof_combine_request *request, const char **written,
                                struct mprof_error *error);

/* Closes the job, and lets the other processes go. */
void mprof_combine_close(struct mprof_job *job);

#endif
