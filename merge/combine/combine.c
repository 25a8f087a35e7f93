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
    struct mprof_team *team; /* while other processes wait to help; else NULL */
    const char *output;      /* NULL: the result is a temporary file, or the input itself */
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
    if (path && combining->team)
        ok = mprof_parallel_lead(&combining->team, &combining->inputs, path, error);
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
    if (inputs->merged)
        mprof_parallel_dismiss(&combining->team);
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

static struct mprof_job *take_part(struct combining *combining, struct mprof_error *error)
{
    if (combining->request->parallel && !(combining->team = mprof_team_join(error)))
        return NULL;
    if (combining->team && combining->team->rank > 0) {
        mprof_parallel_help(combining->team, &combining->scratch);
        *error = (struct mprof_error){0};
        return NULL;
    }
    struct mprof_job *job = make_job(combining, error);
    mprof_parallel_dismiss(&combining->team);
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
    struct mprof_job *job = take_part(&combining, error);
    mprof_inputs_free(&combining.inputs);
    mprof_scratch_close(&combining.scratch);
    if (job)
        *written = combining.output;
    return job;
}
