/* The same calls as twin.cpp, twin.f90 and twin.py, on 2 ranks. */
#include <mpi.h>

int run_twin(void)
{
    int rank, in[8] = {0}, out[8];
    MPI_Request request;
    MPI_Comm reversed;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, 1 - rank, &reversed);
    for (int i = 0; i < 3; i++) {
        MPI_Irecv(out, 8, MPI_INT, MPI_ANY_SOURCE, 4, reversed, &request);
        MPI_Send(in, 5, MPI_INT, rank, 4, reversed);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Allreduce(MPI_IN_PLACE, in, 6, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        MPI_Barrier(reversed);
    }
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 2, MPI_INT, MPI_COMM_WORLD);
    MPI_Comm_free(&reversed);
    MPI_Finalize();
    return 0;
}

int main(void)
{
    return run_twin();
}
