/* Decides which files are written: a merged one, a filtered one, both or neither. */
#include "merge/combine/combine.h"

#include "merge/combine/passes.h"
#include "merge/filter/filter.h"

#include <stdlib.h>

/* Filters `job`, which it closes, into `output` or, if that is NULL, into a temporary file. */
static struct mprof_job *filter_job(struct mprof_inputs *inputs, struct mprof_job *job,
                                    const struct mprof_filter *filter, const char *output,
                                    struct mprof_error *error)
{
    char *path = output ? mprof_copy_text(output) : mprof_scratch_name(&inputs->scratch, error);
    bool ok = path && mprof_filter_write(job, filter, path, error);
    mprof_job_close(job);
    job = ok ? mprof_job_open(path, error) : NULL;
    free(path);
    return job;
}

static struct mprof_job *merge_ranks(struct mprof_inputs *inputs, const char *output,
                                     struct mprof_error *error)
{
    char *path = output ? mprof_copy_text(output) : mprof_scratch_name(&inputs->scratch, error);
    struct mprof_job *job =
        path && mprof_merge_files(inputs, path, error) ? mprof_job_open(path, error) : NULL;
    free(path);
    return job;
}

static struct mprof_job *make_job(struct mprof_inputs *inputs, const struct mprof_filter *filter,
                                  const char *output, struct mprof_error *error)
{
    bool filtered = mprof_filter_kinds(filter) != 0;
    if (output && !mprof_inputs_check_output(inputs, output, error))
        return NULL;
    struct mprof_job *job = inputs->merged ? mprof_job_open(inputs->merged, error)
                                           : merge_ranks(inputs, filtered ? NULL : output, error);
    if (job && (filtered || (inputs->merged && output)))
        return filter_job(inputs, job, filter, output, error);
    return job;
}

struct mprof_job *mprof_combine(const struct mprof_combine_request *request, const char **written,
                                struct mprof_error *error)
{
    struct mprof_inputs inputs = {0};
    struct mprof_job *job = NULL;
    const char *output = NULL;
    if (mprof_filter_check(&request->filter, error) &&
        mprof_inputs_find(&inputs, request->inputs, request->input_count, error)) {
        if (!request->no_output)
            output = request->output || inputs.merged ? request->output : "merged.h5";
        job = make_job(&inputs, &request->filter, output, error);
    }
    mprof_inputs_free(&inputs);
    *written = job ? output : NULL;
    return job;
}
