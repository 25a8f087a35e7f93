/* Each analysis of a job, computed at the first request. NULL after a failure. */
#ifndef MPROF_MERGE_ANALYSE_ANALYSIS_H
#define MPROF_MERGE_ANALYSE_ANALYSIS_H

#include "merge/analyse/analyse.h"
#include "merge/baseline/baseline.h"
#include "merge/compare/gpus.h"
#include "merge/path/path.h"
#include "merge/waits/waits.h"

struct mprof_period mprof_run_of(struct mprof_job *job);
struct mprof_waits *mprof_waits_of(struct mprof_job *job, struct mprof_error *error);
struct mprof_gpus *mprof_gpus_of(struct mprof_job *job, struct mprof_error *error);
struct mprof_path *mprof_path_of(struct mprof_job *job, struct mprof_error *error);

/* NULL before mprof_baseline_compare. */
const struct mprof_changes *mprof_changes_of(const struct mprof_job *job);

#endif
