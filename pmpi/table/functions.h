/* The ids of the functions in functions.txt. */
#ifndef MPROF_PMPI_TABLE_FUNCTIONS_H
#define MPROF_PMPI_TABLE_FUNCTIONS_H

#include "common/rows/mpi.h"

enum mprof_function {
#define MPROF_FUNCTION(name, family) MPROF_FN_##name,
#include "generated/functions.inc"
#undef MPROF_FUNCTION
    MPROF_FUNCTIONS,
};

_Static_assert(MPROF_FUNCTIONS <= MPROF_MAX_MPI_FUNCTIONS, "the totals have no room");

#endif
