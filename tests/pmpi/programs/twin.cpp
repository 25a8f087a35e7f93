// The same calls as twin.c.
#include <mpi.h>
#include <vector>

int main()
{
    int rank;
    std::vector<int> in(8), out(8);
    MPI_Request request;
    MPI_Comm reversed;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, 1 - rank, &reversed);
    for (int i = 0; i < 3; i++) {
        MPI_Irecv(out.data(), 8, MPI_INT, MPI_ANY_SOURCE, 4, reversed, &request);
        MPI_Send(in.data(), 5, MPI_INT, rank, 4, reversed);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Allreduce(MPI_IN_PLACE, in.data(), 6, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        MPI_Barrier(reversed);
    }
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out.data(), 2, MPI_INT, MPI_COMM_WORLD);
    MPI_Comm_free(&reversed);
    MPI_Finalize();
}
