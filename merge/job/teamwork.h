/* Divides work on a job by rank, among threads or among the processes of a parallel merge.
 *
 * Each member gets a *part*: the job with all its small tables, but with the events of its own
 * ranks only. A job that is not divided is its own part, in a team of one. Results must not depend
 * on the size of the team. */
#ifndef MPROF_MERGE_JOB_TEAMWORK_H
#define MPROF_MERGE_JOB_TEAMWORK_H

#include "merge/job/job.h"
#include "merge/team/records.h"

/* `request` may be a copy in another process, so it holds no pointer. `result` is NULL except for
 * the leader. A failure is told to the job, and the work goes on to its end. */
typedef void mprof_teamwork(struct mprof_job *part, const void *request, void *result);

/* Ask mprof_job_check before trusting the result. */
void mprof_job_divide(struct mprof_job *job, mprof_teamwork *work, const void *request,
                      size_t request_bytes, void *result);

int mprof_job_owner(const struct mprof_job *part, int32_t rank);

static inline bool mprof_job_owns(const struct mprof_job *part, int32_t rank)
{
    return rank >= part->first_rank && rank <= part->last_rank;
}

/* With this member's share of the memory. */
struct mprof_sorter *mprof_job_sorter(const struct mprof_job *part, size_t record_bytes,
                                      mprof_compare *compare, size_t memory_bytes);

/* If the sorter has failed, so does the job. The second also destroys the sorter. */
void mprof_job_rely_on_sorter(struct mprof_job *part, const struct mprof_sorter *sorter);
void mprof_job_drop_sorter(struct mprof_job *part, struct mprof_sorter *sorter);

/* The other processes, once they have opened the same file, do their parts until the leader
 * releases them. */
void mprof_job_help(struct mprof_job *job, const struct mprof_team *helpers);
void mprof_job_release_helpers(struct mprof_job *job);

#endif
