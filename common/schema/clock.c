/* The columns of the rows in common/rows/clock.h. */
#include "common/schema/declare.h"

#define ROW struct mprof_clock_sample_row
static const struct mprof_column clock_samples_columns[] = {
    COLUMN(start, TIME),
    COLUMN(end, TIME),
    COLUMN(peer_ticks, PLAIN),
    COLUMN(peer, PLAIN),
};
#undef ROW

#define ROW struct mprof_clock_row
static const struct mprof_column clocks_columns[] = {
    COLUMN(offset_ns, PLAIN),    COLUMN(error_ns, PLAIN),
    COLUMN(offset_at_ns, PLAIN), COLUMN(outer_error_ns, PLAIN),
    COLUMN(drift_ppm, PLAIN),    COLUMN(repairs, PLAIN),
    COLUMN(rank, RANK),          COLUMN(domain, PLAIN),
    COLUMN(method, PLAIN),
};
#undef ROW

const struct mprof_schema mprof_clock_schemas[] = {
    TABLE(CLOCK_SAMPLES, clock_samples, clock_sample, DEFINITIONS, RANK),
    TABLE(CLOCKS, clocks, clock, DEFINITIONS, MERGED),
    {0},
};
