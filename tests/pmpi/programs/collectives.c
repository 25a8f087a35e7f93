/* Every collective in one of its forms, on 3 ranks. test_collectives.py has the bytes. */
#include "tests/pmpi/programs/scenario.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static int in[64], out[64];
static MPI_Request request;

static void wait_for_request(void)
{
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* A distributed graph in which rank 0 sends to both others, and rank 1 to rank 2. */
static MPI_Comm create_graph(void)
{
    MPI_Comm graph;
    int ranks[] = {0, 1, 2}, weights[] = {1, 1};
    MPI_Dist_graph_create_adjacent(WORLD, rank, ranks, weights, 2 - rank, ranks + 1 + rank % 2,
                                   weights, MPI_INFO_NULL, 0, &graph);
    return graph;
}

/* Arguments that MPI must ignore are as invalid as they can be. */
#define AT_ROOT(value, otherwise) (rank == 1 ? (value) : (otherwise))
#define ROOT_TYPE AT_ROOT(MPI_INT, MPI_DATATYPE_NULL)

/* clang-format off */
#define ALL_COLLECTIVES(DO, Count, Offset)                                                         \
    Count rising[] = {1, 2, 3}, mine[] = {rank + 1, rank + 1, rank + 1}, twos[] = {2, 2};          \
    Offset at[] = {0, 8, 16}, bytes_at[] = {0, 32, 64};                                            \
    MPI_Aint addresses[] = {0, 32};                                                                \
    MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT}, doubles[] = {MPI_DOUBLE, MPI_DOUBLE};   \
    MPI_Datatype my_types[] = {types[rank], types[rank], types[rank]};                             \
    MPI_Comm graph = create_graph();                                                               \
    DO(Bcast, bcast, out, 5, MPI_INT, 1, WORLD);                                                   \
    DO(Reduce, reduce, in, out, 3, MPI_INT, MPI_SUM, 1, WORLD);                                    \
    DO(Allreduce, allreduce, in, out, 7, MPI_INT, MPI_SUM, WORLD);                                 \
    DO(Scan, scan, in, out, 2, MPI_INT, MPI_SUM, WORLD);                                           \
    DO(Exscan, exscan, in, out, 2, MPI_INT, MPI_SUM, WORLD);                                       \
    DO(Gather, gather, in, 2, MPI_INT, out, 2, ROOT_TYPE, 1, WORLD);                               \
    DO(Gatherv, gatherv, in, rank + 1, MPI_INT, out, AT_ROOT(rising, NULL), at, ROOT_TYPE, 1,      \
       WORLD);                                                                                     \
    DO(Scatter, scatter, in, 2, ROOT_TYPE, out, 2, MPI_INT, 1, WORLD);                             \
    DO(Scatterv, scatterv, in, AT_ROOT(rising, NULL), at, ROOT_TYPE, out, rank + 1, MPI_INT, 1,    \
       WORLD);                                                                                     \
    DO(Allgather, allgather, in, 2, MPI_INT, out, 2, MPI_INT, WORLD);                              \
    DO(Allgatherv, allgatherv, in, rank + 1, MPI_INT, out, rising, at, MPI_INT, WORLD);            \
    DO(Alltoall, alltoall, in, 2, MPI_INT, out, 2, MPI_INT, WORLD);                                \
    DO(Alltoallv, alltoallv, in, rising, at, MPI_INT, out, mine, at, MPI_INT, WORLD);              \
    DO(Alltoallw, alltoallw, in, rising, bytes_at, types, out, mine, bytes_at, my_types, WORLD);   \
    DO(Reduce_scatter, reduce_scatter, in, out, rising, MPI_INT, MPI_SUM, WORLD);                  \
    DO(Reduce_scatter_block, reduce_scatter_block, in, out, 2, MPI_INT, MPI_SUM, WORLD);           \
    DO(Neighbor_allgather, neighbor_allgather, in, 1, MPI_INT, out, 1, MPI_INT, graph);            \
    DO(Neighbor_allgatherv, neighbor_allgatherv, in, 2, MPI_INT, out, twos, at, MPI_INT, graph);   \
    DO(Neighbor_alltoall, neighbor_alltoall, in, 3, MPI_INT, out, 3, MPI_INT, graph);              \
    DO(Neighbor_alltoallv, neighbor_alltoallv, in, twos, at, MPI_INT, out, twos, at, MPI_INT,      \
       graph);                                                                                     \
    DO(Neighbor_alltoallw, neighbor_alltoallw, in, twos, addresses, doubles, out, twos, addresses, \
       doubles, graph)
/* clang-format on */

static void blocking(void)
{
#define BLOCKING(Name, name, ...) MPI_##Name(__VA_ARGS__)
    ALL_COLLECTIVES(BLOCKING, int, int);
}

static void nonblocking(void)
{
#define NONBLOCKING(Name, name, ...) (MPI_I##name(__VA_ARGS__, &request), wait_for_request())
    ALL_COLLECTIVES(NONBLOCKING, int, int);
}

static void start_twice(void)
{
    for (int i = 0; i < 2; i++) {
        MPI_Start(&request);
        wait_for_request();
    }
    MPI_Request_free(&request);
}

static void persistent(void)
{
#ifdef OMPI_HAVE_MPI_EXT_PCOLLREQ
#define PERSISTENT(Name, name, ...) \
    (MPIX_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), start_twice())
#else
#define PERSISTENT(Name, name, ...) \
    (MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), start_twice())
#endif
    ALL_COLLECTIVES(PERSISTENT, int, int);
}

#if MPI_VERSION >= 4
static void large(void)
{
#define LARGE(Name, name, ...) MPI_##Name##_c(__VA_ARGS__)
    ALL_COLLECTIVES(LARGE, MPI_Count, MPI_Aint);
}
#endif

static void in_place(void)
{
    int rising[] = {1, 2, 3}, at[] = {0, 8, 16};
    MPI_Datatype own_type = AT_ROOT(MPI_DATATYPE_NULL, MPI_INT);
    void *own = AT_ROOT(MPI_IN_PLACE, in);
    MPI_Reduce(own, out, 3, MPI_INT, MPI_SUM, 1, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, out, 7, MPI_INT, MPI_SUM, WORLD);
    MPI_Gather(own, AT_ROOT(99, 2), own_type, out, 2, MPI_INT, 1, WORLD);
    MPI_Gatherv(own, AT_ROOT(99, rank + 1), own_type, out, rising, at, MPI_INT, 1, WORLD);
    MPI_Scatter(out, 2, MPI_INT, own, AT_ROOT(99, 2), own_type, 1, WORLD);
    MPI_Scatterv(out, rising, at, MPI_INT, own, AT_ROOT(99, rank + 1), own_type, 1, WORLD);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 2, MPI_INT, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, rising, at, MPI_INT, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 2, MPI_INT, WORLD);
    MPI_Reduce_scatter(MPI_IN_PLACE, out, rising, MPI_INT, MPI_SUM, WORLD);
}

/* Between ranks 0 and 1 on one side and rank 2 on the other. The root is rank 1. */
static void between_groups(void)
{
    MPI_Comm side, inter, merged;
    int root = (int[]){MPI_PROC_NULL, MPI_ROOT, 1}[rank];
    MPI_Comm_split(WORLD, rank / 2, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 2 ? 0 : 2, 0, &inter);
    MPI_Bcast(out, 5, MPI_INT, root, inter);
    MPI_Gather(in, 2, MPI_INT, out, 2, MPI_INT, root, inter);
    MPI_Allgather(in, 1, MPI_INT, out, 1, MPI_INT, inter);
    MPI_Intercomm_merge(inter, rank != 2, &merged);
    MPI_Barrier(merged);
}

/* A line, whose ends have MPI_PROC_NULL as a neighbour, and a ring. */
static void topologies(void)
{
    MPI_Comm line, ring;
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
    MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, line);
    MPI_Graph_create(WORLD, 3, (int[]){2, 4, 6}, (int[]){1, 2, 0, 2, 0, 1}, 0, &ring);
    MPI_Comm_set_name(ring, "ring");
    MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, ring);
}

/* Rank r misses the broadcast of r + 1 ints. */
static void paused(void)
{
    for (int i = 0; i < 5; i++) {
        MPI_Pcontrol(i != rank);
        MPI_Bcast(out, i + 1, MPI_INT, 0, WORLD);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"blocking", blocking},
        {"nonblocking", nonblocking},
        {"persistent", persistent},
#if MPI_VERSION >= 4
        {"large", large},
#endif
        {"in-place", in_place},
        {"between-groups", between_groups},
        {"topologies", topologies},
        {"paused", paused},
    };
    return run_within_mpi(scenarios, COUNT(scenarios), argv[argc - 1]);
}
