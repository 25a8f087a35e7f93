/* As much of mpi.h as mprof needs, for the ABI that MPROF_ABI_OPENMPI, MPROF_ABI_MPICH or
 * MPROF_ABI_STANDARD selects. With no MPI's own header involved, every build serves every ABI,
 * and functions newer than the build machine's MPI. Tests compare this with the real headers. */
#ifndef MPROF_PMPI_ABI_MPI_H
#define MPROF_PMPI_ABI_MPI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t MPI_Aint, MPI_Count, MPI_Offset;

#define MPI_SUCCESS 0
#define MPI_UNDEFINED (-32766)

#if defined(MPROF_ABI_OPENMPI)
#include "pmpi/abi/openmpi.h"
#elif defined(MPROF_ABI_MPICH)
#include "pmpi/abi/mpich.h"
#elif defined(MPROF_ABI_STANDARD)
#include "pmpi/abi/standard.h"
#else
#error "no ABI is selected"
#endif

typedef mprof_handle MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_Group, MPI_Info, MPI_Message,
    MPI_Op, MPI_Request, MPI_Session, MPI_Win;
typedef void *MPI_File;

#define MPI_STATUSES_IGNORE MPI_STATUS_IGNORE

#endif
