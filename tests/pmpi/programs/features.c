/* Parts of MPI beyond plain messages and collectives, on 2 ranks. */
#include "tests/pmpi/programs/scenario.h"

#include <unistd.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4_CALLS
#endif

static int in[64], out[64];

static void persistent(void)
{
    MPI_Request requests[3];
    MPI_Recv_init(out, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Ssend_init(in, 3 + rank, MPI_INT, 1 - rank, 5, WORLD, &requests[1]);
    MPI_Send_init(in, 9, MPI_INT, MPI_PROC_NULL, 5, WORLD, &requests[2]);
    for (int i = 0; i < 4; i++) {
        MPI_Startall(3, requests);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 3; i++)
        MPI_Request_free(&requests[i]);
}

/* Far more than the table of requests starts with, and sends that share one handle. */
static void many_requests(void)
{
    enum {
        MANY = 3000
    };
    static MPI_Request requests[2 * MANY];
    static int slots[MANY][2];
    for (int i = 0; i < MANY; i++)
        MPI_Irecv(slots[i], 2, MPI_INT, 1 - rank, MPI_ANY_TAG, WORLD, &requests[i]);
    for (int i = 0; i < MANY; i++)
        MPI_Isend(in, 1 + i % 2, MPI_INT, 1 - rank, i, WORLD, &requests[MANY + i]);
    for (int i = 2 * MANY - 1; i >= 0; i--)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

static void one_sided(void)
{
    MPI_Win win;
    MPI_Comm reversed;
    MPI_Request request;
    int *memory, other = rank;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Win_allocate(sizeof in, sizeof *in, MPI_INFO_NULL, reversed, &memory, &win);
    MPI_Win_fence(0, win);
    MPI_Put(in, 3, MPI_INT, other, 0, 3, MPI_INT, win);
    MPI_Get(out, 5, MPI_INT, other, 8, 5, MPI_INT, win);
    MPI_Accumulate(in, 2, MPI_INT, other, 16, 2, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win);
    MPI_Fetch_and_op(NULL, out, MPI_INT, other, 0, MPI_NO_OP, win);
    MPI_Rget(out + 8, 7, MPI_INT, other, 8, 7, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock(other, win);
    MPI_Win_free(&win);
}

static void files(void)
{
    MPI_File file;
    MPI_Request request;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 40 * (MPI_Offset)rank, in, 10, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 64, out, 10, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 0, out, 3, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* 8 GiB that overlap in 1 MiB of memory. Nobody receives them. */
static void huge_type(void)
{
    static char block[1 << 20];
    MPI_Datatype huge;
    MPI_Request request;
    MPI_Type_vector(1024, sizeof block, 0, MPI_BYTE, &huge);
    MPI_Type_commit(&huge);
    if (rank == 0) {
        MPI_Isend(block, 8, huge, 1, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        MPI_Abort(WORLD, 3);
    }
    MPI_Barrier(WORLD);
    pause();
}

#ifdef HAS_MPI_4_CALLS
/* Two pairs with one envelope, started in opposite orders, and a plain message beside them. */
static void partitioned(void)
{
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        if (rank == 0)
            MPI_Psend_init(in, 4, 1 + i, MPI_INT, 1, 7, WORLD, MPI_INFO_NULL, &requests[i]);
        else
            MPI_Precv_init(out + 16 * i, 4, 1 + i, MPI_INT, 0, 7, WORLD, MPI_INFO_NULL,
                           &requests[i]);
    }
    for (int round = 0; round < 3; round++) {
        MPI_Start(&requests[rank]);
        MPI_Start(&requests[1 - rank]);
        for (int i = 0; rank == 0 && i < 8; i++)
            MPI_Pready(i % 4, requests[i / 4]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Sendrecv_replace(out, 1, MPI_INT, 1 - rank, 7, 1 - rank, 7, WORLD, MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void nonblocking_exchange(void)
{
    MPI_Request request;
    MPI_Isendrecv(in, 3 + rank, MPI_INT, 1 - rank, rank, out, 4 - rank, MPI_INT, 1 - rank, 1 - rank,
                  WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Without MPI_Init. */
static int sessions(void)
{
    MPI_Session session;
    MPI_Group world, reversed;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_incl(world, 2, (int[]){1, 0}, &reversed);
    MPI_Comm_create_from_group(reversed, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    if (rank == 0)
        MPI_Send(in, 6, MPI_INT, 1, 2, comm);
    else
        MPI_Recv(out, 64, MPI_INT, MPI_ANY_SOURCE, 2, comm, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&reversed);
    MPI_Group_free(&world);
    return MPI_Session_finalize(&session);
}
#endif

/* Both ranks wait first: rank 0 in MPI_Recv, rank 1 for two requests. */
static void deadlock(void)
{
    MPI_Request requests[2];
    if (rank == 0)
        MPI_Recv(out, 1, MPI_INT, 1, 7, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(out, 1, MPI_INT, 0, 8, WORLD, &requests[0]);
    MPI_Issend(in, 1, MPI_INT, 0, 9, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void paused_deadlock(void)
{
    MPI_Pcontrol(0);
    deadlock();
}

static void poll_in_vain(int times, int also_elsewhere)
{
    MPI_Request request;
    int flag, index;
    MPI_Irecv(out, 1, MPI_INT, rank, 0, WORLD, &request);
    for (int i = 0; i < times; i++) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        if (!also_elsewhere)
            continue;
#define THRICE(call) call, call, call
        THRICE(THRICE(MPI_Iprobe(rank, 1, WORLD, &flag, MPI_STATUS_IGNORE)));
        MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Send(in, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void ten_million_polls(void)
{
    poll_in_vain(10000000, 0);
}

static void interleaved_polls(void)
{
    poll_in_vain(1000, 1);
}

/* Says that all before it is done, and waits for the test. */
static void reach_step(int step)
{
    char name[32];
    snprintf(name, sizeof name, "reached.%d", step);
    fclose(fopen(name, "w"));
    snprintf(name, sizeof name, "go.%d", step);
    while (access(name, F_OK) != 0)
        usleep(1000);
}

static void in_steps(void)
{
    for (int step = 1; step <= 3; step++) {
        reach_step(step);
        MPI_Sendrecv(in, step, MPI_INT, rank, 0, out, 64, MPI_INT, rank, 0, WORLD,
                     MPI_STATUS_IGNORE);
    }
}

/* More messages than a ring holds, and then a larger one on their channel. */
static void flood(void)
{
    enum {
        FLOOD = 40000
    };
    static char buffer[FLOOD * (MPI_BSEND_OVERHEAD + 64)];
    MPI_Buffer_attach(buffer, sizeof buffer);
    reach_step(1);
    for (int i = 0; i < FLOOD; i++)
        MPI_Bsend(in, 1, MPI_INT, rank, 0, WORLD);
    reach_step(2);
    MPI_Bsend(in, 2, MPI_INT, rank, 0, WORLD);
    for (int i = 0; i <= FLOOD; i++)
        MPI_Recv(out, 2, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"persistent", persistent},
        {"many-requests", many_requests},
        {"one-sided", one_sided},
        {"files", files},
        {"huge-type", huge_type},
#ifdef HAS_MPI_4_CALLS
        {"partitioned", partitioned},
        {"nonblocking-exchange", nonblocking_exchange},
#endif
        {"deadlock", deadlock},
        {"paused-deadlock", paused_deadlock},
        {"ten-million-polls", ten_million_polls},
        {"interleaved-polls", interleaved_polls},
        {"in-steps", in_steps},
        {"flood", flood},
    };
#ifdef HAS_MPI_4_CALLS
    if (strcmp(argv[argc - 1], "sessions") == 0)
        return sessions();
#endif
    return run_within_mpi(scenarios, COUNT(scenarios), argv[argc - 1]);
}
