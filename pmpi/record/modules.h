/* The program or library that a code address belongs to. */
#ifndef MPROF_PMPI_RECORD_MODULES_H
#define MPROF_PMPI_RECORD_MODULES_H

#include "common/rows/mpi.h"

#include <stdbool.h>

/* Whether it is one of an MPI's own libraries, such as its Fortran bindings. */
bool mprof_module_is_mpi(uintptr_t address);

/* A site without its id. Generated code has no module, and its address as the offset. */
struct mprof_site_row mprof_module_locate(uintptr_t address);

#endif
