/* The real MPI, for mprof's own calls: mprof_real.X is PMPI_X. No other tool sees them. */
#ifndef MPROF_PMPI_ABI_REAL_H
#define MPROF_PMPI_ABI_REAL_H

#include "pmpi/abi/mpi.h"

/* clang-format off */
#define MPROF_REAL_FUNCTIONS(X)                                                   \
    X(Barrier, MPI_Comm)                                                          \
    X(Bcast, void *, int, MPI_Datatype, int, MPI_Comm)                            \
    X(Cancel, MPI_Request *)                                                      \
    X(Cart_shift, MPI_Comm, int, int, int *, int *)                               \
    X(Cartdim_get, MPI_Comm, int *)                                               \
    X(Comm_create_group, MPI_Comm, MPI_Group, int, MPI_Comm *)                    \
    X(Comm_free, MPI_Comm *)                                                      \
    X(Comm_get_errhandler, MPI_Comm, MPI_Errhandler *)                            \
    X(Comm_get_parent, MPI_Comm *)                                                \
    X(Comm_group, MPI_Comm, MPI_Group *)                                          \
    X(Comm_rank, MPI_Comm, int *)                                                 \
    X(Comm_remote_group, MPI_Comm, MPI_Group *)                                   \
    X(Comm_set_errhandler, MPI_Comm, MPI_Errhandler)                              \
    X(Comm_size, MPI_Comm, int *)                                                 \
    X(Comm_test_inter, MPI_Comm, int *)                                           \
    X(Dist_graph_neighbors_count, MPI_Comm, int *, int *, int *)                  \
    X(Errhandler_free, MPI_Errhandler *)                                          \
    X(Error_class, int, int *)                                                    \
    X(Get_elements_x, const MPI_Status *, MPI_Datatype, MPI_Count *)              \
    X(Graph_neighbors_count, MPI_Comm, int, int *)                                \
    X(Group_free, MPI_Group *)                                                    \
    X(Group_incl, MPI_Group, int, const int *, MPI_Group *)                       \
    X(Group_rank, MPI_Group, int *)                                               \
    X(Group_size, MPI_Group, int *)                                               \
    X(Group_translate_ranks, MPI_Group, int, const int *, MPI_Group, int *)       \
    X(Iprobe, int, int, MPI_Comm, int *, MPI_Status *)                            \
    X(Irecv, void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *)        \
    X(Isend, const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *)  \
    X(Get_library_version, char *, int *)                                         \
    X(Lookup_name, const char *, MPI_Info, char *)                                \
    X(Publish_name, const char *, MPI_Info, const char *)                         \
    X(Query_thread, int *)                                                        \
    X(Recv, void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Status *)          \
    X(Request_free, MPI_Request *)                                                \
    X(Request_get_status, MPI_Request, int *, MPI_Status *)                       \
    X(Send, const void *, int, MPI_Datatype, int, int, MPI_Comm)                  \
    X(Test, MPI_Request *, int *, MPI_Status *)                                   \
    X(Test_cancelled, const MPI_Status *, int *)                                  \
    X(Topo_test, MPI_Comm, int *)                                                 \
    X(Type_size_x, MPI_Datatype, MPI_Count *)                                     \
    X(Unpublish_name, const char *, MPI_Info, const char *)                       \
    X(Wait, MPI_Request *, MPI_Status *)
/* clang-format on */

struct mprof_real {
#define MPROF_REAL_FUNCTION(name, ...) int (*(name))(__VA_ARGS__);
#define MPROF_REAL_VARIABLE(name) mprof_handle name;
    MPROF_REAL_FUNCTIONS(MPROF_REAL_FUNCTION)
    MPROF_ABI_VARIABLES(MPROF_REAL_VARIABLE)
#undef MPROF_REAL_FUNCTION
#undef MPROF_REAL_VARIABLE
};

extern struct mprof_real mprof_real __attribute__((visibility("hidden")));

/* Fills in mprof_real. Gives the name of a symbol that the library lacks, or NULL. */
const char *mprof_real_load(void *library);

/* Any symbol of the MPI library or of its dependencies, or NULL. */
void *mprof_mpi_symbol(const char *name);

uint64_t mprof_real_status_bytes(const MPI_Status *status);

#endif
