#include "merge/report/registry.h"

#include <string.h>

/* clang-format off */
const struct mprof_report *const mprof_reports[] = {
    &mprof_summary_report,
    &mprof_ranks_report,
    &mprof_mpi_report,
    &mprof_mpi_trace_report,
    &mprof_sites_report,
    &mprof_messages_report,
    &mprof_matrix_report,
    &mprof_sizes_report,
    &mprof_communicators_report,
    &mprof_gpus_report,
    &mprof_kernels_report,
    &mprof_copies_report,
    &mprof_cuda_calls_report,
    &mprof_gpu_trace_report,
    NULL,
};
/* clang-format on */

const struct mprof_report *mprof_report_named(const char *name)
{
    const struct mprof_report *const *report = mprof_reports;

    while (*report && strcmp((*report)->name, name) != 0)
        report++;
    return *report;
}
