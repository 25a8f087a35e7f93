/* timed_job TRAFFIC MILLISECONDS [ENDING]
 *
 * In each of its steps a rank calls MPI_Barrier on itself several times, and notes the unbent
 * clock before and after, in truth.RANK. That lets a test judge the times that mprof gives them.
 * TRAFFIC is silent, messages or barriers. ENDING is killed, or late for rank 0. */
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    STEPS = 25,
    REPEATS = 8
};

static int (*unbent_gettime)(clockid_t, struct timespec *);

static long long unbent_ns(void)
{
    struct timespec now;
    unbent_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void note_truth(FILE *truth)
{
    long long times[REPEATS + 1] = {unbent_ns()};
    for (int i = 0; i < REPEATS; i++) {
        MPI_Barrier(MPI_COMM_SELF);
        times[i + 1] = unbent_ns();
    }
    for (int i = 0; i < REPEATS; i++)
        fprintf(truth, "%lld %lld\n", times[i], times[i + 1]);
}

static void talk_to_neighbours(int rank, int size)
{
    int value = 0;
    for (int i = 0; rank > 0 && i < REPEATS; i++) {
        MPI_Recv(&value, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD);
    }
    for (int i = 0; rank + 1 < size && i < REPEATS; i++) {
        MPI_Send(&value, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
        MPI_Recv(&value, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv)
{
    unbent_gettime = dlsym(dlopen("libc.so.6", RTLD_LAZY), "clock_gettime");
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char name[32];
    snprintf(name, sizeof(name), "truth.%d", rank);
    FILE *truth = fopen(name, "w");
    if (!truth || argc < 3)
        return MPI_Abort(MPI_COMM_WORLD, 2);

    double sum = 0;
    for (int step = 0; step < STEPS; step++) {
        usleep(step ? strtoul(argv[2], NULL, 10) * 1000 / STEPS : 0);
        if (strcmp(argv[1], "messages") == 0)
            talk_to_neighbours(rank, size);
        for (int i = 0; strcmp(argv[1], "barriers") == 0 && i < REPEATS; i++)
            MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        note_truth(truth);
    }
    fclose(truth);

    const char *ending = argc > 3 ? argv[3] : "";
    if (strcmp(ending, "killed") == 0) {
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        raise(SIGKILL);
    }
    if (strcmp(ending, "late") == 0 && rank == 0)
        usleep(700000);
    return MPI_Finalize();
}
