/* From CUPTI's activity records to rows. For the flush thread only. */
#ifndef MPROF_INJECT_CUDA_RECORDS_H
#define MPROF_INJECT_CUDA_RECORDS_H

#include "inject/cuda/libraries.h"

/* False for a record that should have times and has none. */
bool mprof_activity_is_timed(const CUpti_Activity *record);

/* Ignores kinds that it does not know. */
void mprof_activity_store(const CUpti_Activity *record);

#endif
