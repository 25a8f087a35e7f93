/* Where the clock exchange could hang the job. */
#ifndef MPROF_PMPI_CLOCK_HAZARD_H
#define MPROF_PMPI_CLOCK_HAZARD_H

#include <stdbool.h>

/* May be asked before MPI_Init. `several_nodes` is whether the job has more than one. */
bool mprof_clock_exchange_may_hang(bool several_nodes);

#endif
