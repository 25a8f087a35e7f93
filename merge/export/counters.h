/* Values that change over time: a GPU's memory in use, clock, power and temperature. */
#ifndef MPROF_MERGE_EXPORT_COUNTERS_H
#define MPROF_MERGE_EXPORT_COUNTERS_H

#include "merge/job/job.h"

struct mprof_counter {
    uint32_t number; /* from 0, over the whole job */
    int32_t rank;
    char name[48];
    bool is_new; /* this is its first value */
    int64_t value;
};

typedef void mprof_counter_visitor(void *context, const struct mprof_counter *counter,
                                   int64_t time_ns);

/* Each counter's values come in order of time. */
bool mprof_counters_walk(struct mprof_job *job, mprof_counter_visitor *visit, void *context,
                         struct mprof_error *error);

#endif
