/* Ping-pongs between two ranks, on a communicator of just those two. */
#ifndef MPROF_PMPI_CLOCK_PING_H
#define MPROF_PMPI_CLOCK_PING_H

#include "pmpi/abi/real.h"

/* Both ranks call it. MPI_COMM_NULL on failure. */
MPI_Comm mprof_ping_connect(int parent, int child);

/* The child asks, and records the quickest round trips; the parent answers. */
void mprof_ping_ask(MPI_Comm pair, int parent);
void mprof_ping_answer(MPI_Comm pair);

#endif
