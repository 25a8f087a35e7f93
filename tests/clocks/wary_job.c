/* wary_job [leave]
 *
 * Fails if it sees a message that it did not send, or error handlers that it did not set. With
 * `leave`, the last rank never calls MPI_Finalize, and the others' waiting is sped up. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int failures;

static void expect(int holds, const char *what)
{
    if (!holds)
        fprintf(stderr, "wrong: %s\n", what);
    failures += !holds;
}

static int has_handler(MPI_Comm comm, MPI_Errhandler wanted)
{
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(comm, &handler);
    int same = handler == wanted;
    MPI_Errhandler_free(&handler);
    return same;
}

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    (void)code;
    fputs("wrong: the application's error handler was called\n", stderr);
    failures++;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size, received = -1, pending;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    expect(has_handler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL), "the world's handler");
    expect(has_handler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL), "self's handler");

    int value = 1000 + rank;
    MPI_Sendrecv(&value, 1, MPI_INT, (rank + 1) % size, 5, &received, 1, MPI_INT, MPI_ANY_SOURCE,
                 MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    expect(received == 1000 + (rank + size - 1) % size, "the first message");
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    expect(value == 1000, "the broadcast");

    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, copy);
    expect(value == size * (size - 1) / 2, "the sum");
    MPI_Comm_free(&copy);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &pending, MPI_STATUS_IGNORE);
    expect(!pending, "a stray message");

    MPI_Errhandler own;
    MPI_Comm_create_errhandler(count_error, &own);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, own);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, own);
    MPI_Errhandler_free(&own);
    int one_leaves = argc > 1 && strcmp(argv[1], "leave") == 0;
    if (one_leaves)
        setenv("BENT_SLEEP_DIVISOR", "1000", 1);
    if (!one_leaves || rank < size - 1)
        MPI_Finalize();
    if (failures == 0)
        printf("fine\n");
    return failures != 0;
}
