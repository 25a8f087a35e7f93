/* Finds the profiled ranks, picks one per clock domain, and seats those in a tree. */
#ifndef MPROF_PMPI_CLOCK_ROLL_CALL_H
#define MPROF_PMPI_CLOCK_ROLL_CALL_H

#include "pmpi/clock_board.h"

enum {
    MPROF_MOST_CHILDREN = 27
};

struct mprof_caller {
    int rank, size; /* in MPI_COMM_WORLD */
    int stands_for; /* how many ranks, itself included; the others take no part */
    uint64_t domain;
};

/* World ranks. All of them have promised to measure with this one. */
struct mprof_seat {
    int parent; /* -1 at the root */
    int children[MPROF_MOST_CHILDREN];
    int child_count;
};

/* False if this rank has no seat. Otherwise it must measure with all its neighbours, and the
 * board's key is one that no other run has used. */
bool mprof_roll_call(struct mprof_board *board, const struct mprof_caller *caller,
                     struct mprof_seat *seat);

#endif
