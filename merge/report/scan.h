/* Scans that name the columns they need, since unread columns cost nothing. */
#ifndef MPROF_MERGE_REPORT_SCAN_H
#define MPROF_MERGE_REPORT_SCAN_H

#include "merge/job/job.h"

/* `fields` are fields of the table's row, between spaces: "start end gpu". */
struct mprof_scan mprof_scan_fields(struct mprof_job *job, enum mprof_table table,
                                    const char *fields);

/* Closes the scan, and tells whether the job's scans all succeeded. */
bool mprof_scan_finish(struct mprof_scan *scan, struct mprof_error *error);

#endif
