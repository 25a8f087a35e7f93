/* Why a job that did not end normally stands still: who waits for whom. */
#ifndef MPROF_MERGE_REPORT_DIAGNOSIS_H
#define MPROF_MERGE_REPORT_DIAGNOSIS_H

#include "merge/job/job.h"
#include "merge/report/text.h"

struct mprof_diagnosis {
    struct mprof_lines lines; /* a few sentences, not escaped; none if no rank was waiting */
    bool deadlock;            /* ranks wait for each other in a cycle */
    bool live;                /* the job is still running */
};

/* The caller frees the lines, and checks the job. */
struct mprof_diagnosis mprof_diagnose(struct mprof_job *job);

#endif
