/* For test programs whose first argument names what they do. */
#ifndef MPROF_TESTS_PMPI_PROGRAMS_SCENARIO_H
#define MPROF_TESTS_PMPI_PROGRAMS_SCENARIO_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif

#define WORLD MPI_COMM_WORLD
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Test programs end with this status if their MPI lacks what they need. */
#define UNSUPPORTED 77

#define REQUIRE(condition)                                                      \
    do {                                                                        \
        if (!(condition)) {                                                     \
            fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                            \
        }                                                                       \
    } while (0)

static int rank, size;

struct scenario {
    const char *name;
    void (*run)(void);
};

static inline void start_mpi(int level)
{
    int provided;
    MPI_Init_thread(NULL, NULL, level, &provided);
    REQUIRE(provided >= level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

static inline int run_named(const struct scenario *scenarios, int count, const char *name)
{
    for (int i = 0; i < count; i++) {
        if (strcmp(scenarios[i].name, name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return UNSUPPORTED;
}

static inline int run_within_mpi(const struct scenario *scenarios, int count, const char *name)
{
    start_mpi(MPI_THREAD_SINGLE);
    int status = run_named(scenarios, count, name);
    MPI_Finalize();
    return status;
}

#endif
