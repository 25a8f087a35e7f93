/* Shared memory that has no name, and so vanishes with its last user.
 *
 * A sealed memfd; or System V memory where RLIMIT_FSIZE forbids a memfd of that size. */
#ifndef MPROF_LAUNCH_REGION_H
#define MPROF_LAUNCH_REGION_H

#include "common/error.h"
#include "common/shared_memory.h"

struct mprof_region {
    int descriptor, shm; /* one of the two is -1 */
    void *memory;
    size_t bytes;
};

/* How far a ring has been read, and a count that goes with that position. */
struct mprof_ring_mark {
    _Atomic uint64_t tail, rows;
};

/* The writer's marks outlive it, so that a successor can tell exactly what was lost. */
struct mprof_served_segment {
    struct mprof_segment segment;
    struct mprof_ring_mark marks[MPROF_RINGS][2];
    _Atomic uint64_t journal_rows; /* ring 0 has reached its newer mark if the journal has these */
};

bool mprof_region_create(struct mprof_region *region, size_t bytes, bool system_v,
                         struct mprof_error *error);

/* Takes the descriptor, also on failure. */
bool mprof_region_map(struct mprof_region *region, int descriptor, int shm, size_t bytes);
void mprof_region_close(struct mprof_region *region);

/* A locked descriptor for a process to map, or -1. A mapping keeps the lock, so that it ends
 * exactly when the process dies or calls exec. */
int mprof_region_lend(const struct mprof_region *region);
bool mprof_region_returned(const struct mprof_region *region);

#endif
