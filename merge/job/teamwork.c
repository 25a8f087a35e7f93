#include "merge/job/teamwork.h"

#include "merge/job/files.h"
#include "merge/spill/workers.h"

#include <stdlib.h>

struct task {
    struct mprof_job *job;
    mprof_teamwork *work;
    const void *request;
    void *result;
};

/* The first and the last member also own whatever lies outside the job's ranks. */
static int64_t first_rank_of(const struct mprof_job *job, const struct mprof_team *team, int member)
{
    size_t first = mprof_team_first(team, member, job->ranks.count);

    if (member == 0)
        return INT32_MIN;
    return first < job->ranks.count ? job->ranks.items[first].rank : (int64_t)INT32_MAX + 1;
}

int mprof_job_owner(const struct mprof_job *part, int32_t rank)
{
    int low = 0, high = part->team->size - 1;

    if (mprof_job_owns(part, rank))
        return part->team->rank;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (first_rank_of(part, part->team, middle) <= rank)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void do_part(const struct mprof_team *team, void *context)
{
    const struct task *task = context;
    struct mprof_job part = *task->job;

    part.team = team;
    part.first_rank = first_rank_of(&part, team, team->rank);
    part.last_rank = first_rank_of(&part, team, team->rank + 1) - 1;
    task->work(&part, task->request, mprof_team_leads(team) ? task->result : NULL);
}

static void do_part_among_processes(const struct mprof_team *team, struct task *task)
{
    struct mprof_error error;

    do_part(team, task);
    if (!mprof_team_agree(team, mprof_job_check(task->job, &error), &error) &&
        mprof_team_leads(team))
        mprof_job_fail(task->job, &error);
}

/* The processes run one program, but each has loaded it at another address. */
static uintptr_t origin(void)
{
    return (uintptr_t)mprof_job_divide;
}

void mprof_job_divide(struct mprof_job *job, mprof_teamwork *work, const void *request,
                      size_t request_bytes, void *result)
{
    struct task task = {job, work, request, result};

    if (!job->helpers) {
        size_t threads = mprof_worker_count(), ranks = job->ranks.count ? job->ranks.count : 1;
        mprof_team_of_threads(threads < ranks ? threads : ranks, do_part, &task);
        return;
    }
    struct mprof_parcel call = {0};
    uintptr_t offset = (uintptr_t)work - origin();
    MPROF_PUT(&call, offset);
    mprof_parcel_put(&call, request, request_bytes);
    mprof_team_broadcast(job->helpers, MPROF_LEADER, &call);
    free(call.data);
    do_part_among_processes(job->helpers, &task);
}

void mprof_job_help(struct mprof_job *job, const struct mprof_team *helpers)
{
    struct mprof_parcel call = {0};

    while (mprof_team_broadcast(helpers, MPROF_LEADER, &call), call.bytes) {
        uintptr_t offset;
        MPROF_TAKE(&call, offset);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        mprof_teamwork *work = (mprof_teamwork *)(origin() + offset);
        do_part_among_processes(helpers, &(struct task){job, work, call.data + call.taken, NULL});
    }
    free(call.data);
}

void mprof_job_release_helpers(struct mprof_job *job)
{
    struct mprof_parcel no_call = {0};

    if (job->helpers)
        mprof_team_broadcast(job->helpers, MPROF_LEADER, &no_call);
    free(no_call.data);
    job->helpers = NULL;
}

struct mprof_sorter *mprof_job_sorter(const struct mprof_job *part, size_t record_bytes,
                                      mprof_compare *compare, size_t memory_bytes)
{
    return mprof_sorter_create(record_bytes, compare, memory_bytes / (size_t)part->team->threads);
}

void mprof_job_rely_on_sorter(struct mprof_job *part, const struct mprof_sorter *sorter)
{
    struct mprof_error error;

    if (!mprof_sorter_check(sorter, &error))
        mprof_job_fail(part, &error);
}

void mprof_job_drop_sorter(struct mprof_job *part, struct mprof_sorter *sorter)
{
    mprof_job_rely_on_sorter(part, sorter);
    mprof_sorter_destroy(sorter);
}
