/* Finds out, without MPI, whether all profiled ranks on this node read the same clock. They nearly
 * always do, and then one of them can stand for all. A wrong answer costs time or a measurement,
 * never more. */
#ifndef MPROF_PMPI_CLOCK_NODE_H
#define MPROF_PMPI_CLOCK_NODE_H

#include <stdbool.h>
#include <stdint.h>

/* Before MPI_Init, which in practice returns on no rank before all have called it. */
void mprof_clock_node_announce(uint64_t job, uint64_t domain);

/* After MPI_Init. */
bool mprof_clock_node_is_mixed(uint64_t job);

/* Once all ranks have asked. Leaves no descriptor open. */
void mprof_clock_node_withdraw(void);

#endif
