/* All that the parallel merge asks of MPI. Each MPI has its own module, built from mpi/module.c,
 * so that mprof-merge itself links none. An error in MPI ends the job. */
#ifndef MPROF_MERGE_PARALLEL_TRANSPORT_H
#define MPROF_MERGE_PARALLEL_TRANSPORT_H

#include <stddef.h>

#define MPROF_TRANSPORT_SYMBOL "mprof_transport"

struct mprof_transport {
    void (*start)(int *rank, int *size);
    void (*stop)(void);
    /* Both sides give the same size. */
    void (*send)(int to, const void *data, size_t bytes);
    void (*receive)(int from, void *data, size_t bytes);
    void (*broadcast)(int from, void *data, size_t bytes);
};

#endif
