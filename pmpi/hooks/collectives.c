/* Collectives. A rank sends what it contributes and receives what lands in its result, its own
 * share included, with MPI_IN_PLACE as without. Arguments that MPI ignores are never read. */
#include "pmpi/hooks/hooks.h"

void mprof_before_instance(struct mprof_call *call)
{
    struct mprof_mpi_event_row *row = mprof_call_row(call);
    if (call->comm) {
        row->op = MPROF_OP_COLLECTIVE;
        row->tag = (int32_t)(call->comm->collectives++ & INT32_MAX);
    }
}

void mprof_before_collective(struct mprof_call *call, MPI_Comm comm)
{
    mprof_before_comm(call, comm);
    mprof_before_instance(call);
}

static uint64_t block_bytes(struct mprof_call *call, const struct mprof_blocks *blocks, int index)
{
    MPI_Count count = blocks->count;
    if (blocks->counts)
        count = blocks->count_bytes == sizeof(int) ? ((const int *)blocks->counts)[index]
                                                   : ((const MPI_Count *)blocks->counts)[index];
    return mprof_bytes(call, count, blocks->types ? blocks->types[index] : blocks->type);
}

static uint64_t all_bytes(struct mprof_call *call, const struct mprof_blocks *blocks, int count)
{
    if (!blocks->counts)
        return count > 0 ? (uint64_t)count * block_bytes(call, blocks, 0) : 0;
    uint64_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += block_bytes(call, blocks, i);
    return bytes;
}

static void note_buffer(struct mprof_call *call, const void *buffer, uint64_t bytes)
{
    if (bytes && buffer != MPI_IN_PLACE)
        mprof_row_note_buffer(mprof_call_row(call), buffer);
}

static void sends(struct mprof_call *call, const void *buffer, uint64_t bytes)
{
    mprof_call_row(call)->bytes_sent = bytes;
    note_buffer(call, buffer, bytes);
}

static void receives(struct mprof_call *call, const void *buffer, uint64_t bytes)
{
    mprof_call_row(call)->bytes_received = bytes;
    note_buffer(call, buffer, bytes);
}

/* The rank's own block, which with MPI_IN_PLACE is found among all ranks' blocks. */
static uint64_t own_bytes(struct mprof_call *call, const struct mprof_blocks *own,
                          const struct mprof_blocks *all, bool may_be_in_place)
{
    if (own->buffer != MPI_IN_PLACE)
        return block_bytes(call, own, 0);
    return may_be_in_place && call->comm->row.kind != MPROF_COMM_INTER
               ? block_bytes(call, all, call->comm->rank)
               : 0;
}

void mprof_before_allreduce(struct mprof_call *call, const void *data, const void *buffer,
                            MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    mprof_before_collective(call, comm);
    uint64_t bytes = mprof_bytes(call, count, type);
    sends(call, data, bytes);
    receives(call, buffer, bytes);
}

void mprof_before_exscan(struct mprof_call *call, const void *data, const void *buffer,
                         MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    mprof_before_allreduce(call, data, buffer, count, type, comm);
    if (call->comm && call->comm->rank == 0)
        mprof_call_row(call)->bytes_received = 0;
}

void mprof_before_allgather(struct mprof_call *call, const struct mprof_blocks *sent,
                            const struct mprof_blocks *received, MPI_Comm comm)
{
    mprof_before_collective(call, comm);
    if (!call->comm)
        return;
    sends(call, sent->buffer, own_bytes(call, sent, received, true));
    receives(call, received->buffer, all_bytes(call, received, call->comm->peers.count));
}

void mprof_before_alltoall(struct mprof_call *call, const struct mprof_blocks *sent,
                           const struct mprof_blocks *received, MPI_Comm comm)
{
    mprof_before_collective(call, comm);
    if (!call->comm)
        return;
    int peers = call->comm->peers.count;
    uint64_t bytes = all_bytes(call, received, peers);
    sends(call, sent->buffer, sent->buffer == MPI_IN_PLACE ? bytes : all_bytes(call, sent, peers));
    receives(call, received->buffer, bytes);
}

void mprof_before_reduce_scatter(struct mprof_call *call, const void *data,
                                 const struct mprof_blocks *result, MPI_Comm comm)
{
    mprof_before_collective(call, comm);
    if (!call->comm)
        return;
    sends(call, data, all_bytes(call, result, call->comm->local.count));
    receives(call, result->buffer, block_bytes(call, result, call->comm->rank));
}

/* The root of an intracommunicator is a member too. Of an intercommunicator only the other group
 * is, and the rest of the root's group is neither. */
struct roles {
    bool root, member;
};

static struct roles enter_rooted(struct mprof_call *call, int root, MPI_Comm handle)
{
    mprof_before_collective(call, handle);
    const struct mprof_comm *comm = call->comm;
    if (!comm)
        return (struct roles){0};
    mprof_call_row(call)->peer =
        root == MPI_ROOT ? mprof_peers_at(&comm->local, comm->rank) : mprof_peer(comm, root);
    mprof_call_require(call, mprof_call_row(call)->peer != MPROF_PEER_NONE);
    if (comm->row.kind == MPROF_COMM_INTER)
        return (struct roles){.root = root == MPI_ROOT, .member = root >= 0};
    return (struct roles){.root = root == comm->rank, .member = true};
}

void mprof_before_broadcast(struct mprof_call *call, const void *buffer, MPI_Count count,
                            MPI_Datatype type, int root, MPI_Comm comm)
{
    struct roles is = enter_rooted(call, root, comm);
    if (is.root)
        sends(call, buffer, mprof_bytes(call, count, type));
    else if (is.member)
        receives(call, buffer, mprof_bytes(call, count, type));
}

void mprof_before_reduce(struct mprof_call *call, const void *data, const void *buffer,
                         MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)
{
    struct roles is = enter_rooted(call, root, comm);
    if (is.member)
        sends(call, data, mprof_bytes(call, count, type));
    if (is.root)
        receives(call, buffer, mprof_bytes(call, count, type));
}

void mprof_before_gather(struct mprof_call *call, const struct mprof_blocks *sent,
                         const struct mprof_blocks *received, int root, MPI_Comm comm)
{
    struct roles is = enter_rooted(call, root, comm);
    if (is.member)
        sends(call, sent->buffer, own_bytes(call, sent, received, is.root));
    if (is.root)
        receives(call, received->buffer, all_bytes(call, received, call->comm->peers.count));
}

void mprof_before_scatter(struct mprof_call *call, const struct mprof_blocks *sent,
                          const struct mprof_blocks *received, int root, MPI_Comm comm)
{
    struct roles is = enter_rooted(call, root, comm);
    if (is.root)
        sends(call, sent->buffer, all_bytes(call, sent, call->comm->peers.count));
    if (is.member)
        receives(call, received->buffer, own_bytes(call, received, sent, is.root));
}

static void ask_cartesian_neighbors(MPI_Comm comm, struct mprof_neighbors *neighbors)
{
    int dimensions = 0;
    mprof_real.Cartdim_get(comm, &dimensions);
    neighbors->sources = neighbors->destinations = 2 * dimensions;
    for (int i = 0; i < dimensions && i < 32; i++) {
        int below = 0, above = 0;
        mprof_real.Cart_shift(comm, i, 1, &below, &above);
        neighbors->absent |= (uint64_t)((below == MPI_PROC_NULL) | (above == MPI_PROC_NULL) << 1)
                             << 2 * i;
    }
}

static MPROF_COLD void ask_neighbors(MPI_Comm comm, int rank, struct mprof_neighbors *neighbors)
{
    int topology = MPI_UNDEFINED, weighted;
    mprof_real.Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        ask_cartesian_neighbors(comm, neighbors);
    } else if (topology == MPI_GRAPH) {
        mprof_real.Graph_neighbors_count(comm, rank, &neighbors->sources);
        neighbors->destinations = neighbors->sources;
    } else if (topology == MPI_DIST_GRAPH) {
        mprof_real.Dist_graph_neighbors_count(comm, &neighbors->sources, &neighbors->destinations,
                                              &weighted);
    }
    neighbors->known = true;
}

static uint64_t neighbor_bytes(struct mprof_call *call, const struct mprof_blocks *blocks,
                               int count)
{
    uint64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        if (i >= 64 || !(call->comm->neighbors.absent >> i & 1))
            bytes += block_bytes(call, blocks, i);
    }
    return bytes;
}

void mprof_before_neighbors(struct mprof_call *call, const struct mprof_blocks *sent,
                            const struct mprof_blocks *received, MPI_Comm comm)
{
    mprof_before_collective(call, comm);
    if (!call->comm)
        return;
    struct mprof_neighbors *neighbors = &call->comm->neighbors;
    if (!neighbors->known && mprof_calls.usable)
        ask_neighbors(comm, call->comm->rank, neighbors);
    sends(call, sent->buffer, neighbor_bytes(call, sent, neighbors->destinations));
    receives(call, received->buffer, neighbor_bytes(call, received, neighbors->sources));
}
