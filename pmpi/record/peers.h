/* The world ranks of a group's members. Cheap to copy, whatever the group's size. */
#ifndef MPROF_PMPI_RECORD_PEERS_H
#define MPROF_PMPI_RECORD_PEERS_H

#include "common/rows/mpi.h"

#include <stdbool.h>

struct mprof_rank_list {
    _Atomic uint32_t references;
    int32_t ranks[];
};

struct mprof_peers {
    int32_t count, first, stride;
    struct mprof_rank_list *list; /* NULL if the ranks are first, first + stride, ... */
};

static inline int32_t mprof_peers_at(const struct mprof_peers *peers, int rank)
{
    if (rank < 0 || rank >= peers->count)
        return MPROF_PEER_NONE;
    return peers->list ? peers->list->ranks[rank] : peers->first + rank * peers->stride;
}

/* False without memory. What these two give must be released. */
bool mprof_peers_make(struct mprof_peers *peers, const int32_t *ranks, int32_t count);
struct mprof_peers mprof_peers_share(const struct mprof_peers *peers);
void mprof_peers_release(struct mprof_peers *peers);

uint64_t mprof_peers_hash(const struct mprof_peers *peers, uint64_t seed);

/* The lowest rank that is in our world, or INT32_MAX. */
int32_t mprof_peers_lowest(const struct mprof_peers *peers);

/* Stores them as the members of a communicator's group 0 or 1. */
void mprof_peers_define(const struct mprof_peers *peers, uint32_t comm, uint8_t group);

#endif
