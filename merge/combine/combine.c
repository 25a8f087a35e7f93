/* Decides which files are written: a merged one, a filtered one, both or neither. */
#include "merge/combine/combine.h"

#include "merge/combine/passes.h"
#include "merge/filter/filter.h"
#include "merge/parallel/parallel.h"

#include <stdlib.h>

#define DEFAULT_OUTPUT "merged.h5"

struct combining {
    const struct mprof_combine_request *request;
    struct mprof_scratch scratch;
    struct mprof_inputs inputs;
    struct mprof_team *team; /* NULL unless in parallel */
    bool team_has_merged;
    const char *output; /* NULL: the result is a temporary file, or the input itself */
};

/* Filters `job`, and closes it. */
static struct mprof_job *filter_job(struct combining *combining, struct mprof_job *job,
                                    struct mprof_error *error)
{
    char *path = combining->output ? mprof_copy_text(combining->output)
                                   : mprof_scratch_name(&combining->scratch, error);
    bool ok = path && mprof_filter_write(job, &combining->request->filter, path, error);
    mprof_job_close(job);
    job = ok ? mprof_job_open(path, error) : NULL;
    free(path);
    return job;
}

static struct mprof_job *merge_ranks(struct combining *combining, const char *output,
                                     struct mprof_error *error)
{
    char *path = output ? mprof_copy_text(output) : mprof_scratch_name(&combining->scratch, error);
    bool ok = false;
    combining->team_has_merged = path && combining->team;
    if (combining->team_has_merged)
        ok = mprof_parallel_merge(combining->team, &combining->inputs, path, error);
    else if (path)
        ok = mprof_merge_files(&combining->inputs, path, error);
    struct mprof_job *job = ok ? mprof_job_open(path, error) : NULL;
    free(path);
    return job;
}

static struct mprof_job *make_job(struct combining *combining, struct mprof_error *error)
{
    const struct mprof_combine_request *request = combining->request;
    struct mprof_inputs *inputs = &combining->inputs;
    if (!mprof_inputs_find(inputs, request->inputs, request->input_count, &combining->scratch,
                           error))
        return NULL;
    if (inputs->merged && !request->output)
        combining->output = NULL;
    const char *output = combining->output;
    if (output && !mprof_inputs_check_output(inputs, output, error))
        return NULL;
    bool filtered = mprof_filter_kinds(&request->filter) != 0;
    struct mprof_job *job = inputs->merged
                                ? mprof_job_open(inputs->merged, error)
                                : merge_ranks(combining, filtered ? NULL : output, error);
    if (job && (filtered || (inputs->merged && output)))
        return filter_job(combining, job, error);
    return job;
}

/* NULL for a temporary file, which is gone before the analyses start. */
static const char *lasting_path(const struct combining *combining)
{
    if (combining->output || mprof_filter_kinds(&combining->request->filter))
        return combining->output;
    return combining->inputs.merged;
}

static struct mprof_job *work_in_team(struct combining *combining, struct mprof_error *error)
{
    struct mprof_team *team = combining->team = mprof_team_join(error);
    if (!team)
        return NULL;
    if (!mprof_team_leads(team)) {
        mprof_parallel_help(team, &combining->scratch);
        mprof_team_leave(team);
        *error = (struct mprof_error){0};
        return NULL;
    }
    struct mprof_job *job = make_job(combining, error);
    if (!combining->team_has_merged)
        mprof_parallel_skip_merge(team);
    if (!mprof_parallel_share_job(team, job, lasting_path(combining)))
        mprof_team_leave(team);
    return job;
}

struct mprof_job *mprof_combine(const struct mprof_combine_request *request, const char **written,
                                struct mprof_error *error)
{
    struct combining combining = {.request = request};
    if (!request->no_output)
        combining.output = request->output ? request->output : DEFAULT_OUTPUT;
    *written = NULL;
    if (!mprof_filter_check(&request->filter, error) ||
        !mprof_scratch_open(&combining.scratch, combining.output, error))
        return NULL;
    struct mprof_job *job =
        request->parallel ? work_in_team(&combining, error) : make_job(&combining, error);
    mprof_inputs_free(&combining.inputs);
    mprof_scratch_close(&combining.scratch);
    if (job)
        *written = combining.output;
    return job;
}

void mprof_combine_close(struct mprof_job *job)
{
    struct mprof_team *team = job->helpers;
    mprof_job_release_helpers(job);
    if (team)
        mprof_team_leave(team);
    mprof_job_close(job);
}
