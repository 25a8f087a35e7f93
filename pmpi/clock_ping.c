#include "pmpi/clock_ping.h"

#include "pmpi/clock_board.h"
#include "runtime/runtime.h"

#include <sched.h>
#include <sys/resource.h>

enum {
    PARENT,
    CHILD
};

enum {
    CONNECT_TAG = 28013,
    BURST = 16,      /* round trips in a row */
    CALM_BURSTS = 8, /* enough, if the thread kept its processor throughout each */
    KEPT_SAMPLES = 8,
    PATIENT_POLLS = 200,
    STEP_ASIDE_NS = 100000,
    LONGEST_NS = 100000000,
};

MPI_Comm mprof_ping_connect(int parent, int child)
{
    const int ranks[] = {[PARENT] = parent, [CHILD] = child};
    MPI_Group world, both;
    MPI_Comm pair = MPI_COMM_NULL;
    if (mprof_real.Comm_group(MPI_COMM_WORLD, &world) != MPI_SUCCESS)
        return pair;
    if (mprof_real.Group_incl(world, 2, ranks, &both) == MPI_SUCCESS) {
        if (mprof_real.Comm_create_group(MPI_COMM_WORLD, both, CONNECT_TAG, &pair) == MPI_SUCCESS)
            mprof_real.Comm_set_errhandler(pair, MPI_ERRORS_RETURN);
        else
            pair = MPI_COMM_NULL;
        mprof_real.Group_free(&both);
    }
    mprof_real.Group_free(&world);
    return pair;
}

/* Both sides take the same steps, which keeps the two ways equally long. After `patience` polls
 * this lets a partner on the same processor run, which MPI_Recv may not. */
static bool send_and_receive(MPI_Comm pair, int peer, const int64_t *out, int64_t *in,
                             int64_t patience)
{
    MPI_Request request;
    if ((out && mprof_real.Send(out, 1, MPI_INT64_T, peer, 0, pair) != MPI_SUCCESS) ||
        mprof_real.Irecv(in, 1, MPI_INT64_T, peer, 0, pair, &request) != MPI_SUCCESS)
        return false;
    int done = 0;
    for (int64_t polls = 0; !done; polls++) {
        if (polls >= patience)
            sched_yield();
        if (mprof_real.Test(&request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS)
            return false;
    }
    return true;
}

/* A question holds the patience that both are to use, or 0 to end. */
void mprof_ping_answer(MPI_Comm pair)
{
    int64_t patience;
    bool working = send_and_receive(pair, CHILD, NULL, &patience, PATIENT_POLLS);
    while (working && patience) {
        int64_t now = mprof_now();
        working = send_and_receive(pair, CHILD, &now, &patience, patience);
    }
}

struct samples {
    struct mprof_clock_sample_row rows[KEPT_SAMPLES];
    size_t count;
};

static int64_t round_trip(const struct mprof_clock_sample_row *sample)
{
    return sample->end - sample->start;
}

static void keep_if_quick(struct samples *samples, const struct mprof_clock_sample_row *sample)
{
    if (samples->count < KEPT_SAMPLES) {
        samples->rows[samples->count++] = *sample;
        return;
    }
    struct mprof_clock_sample_row *slowest = samples->rows;
    for (size_t i = 1; i < KEPT_SAMPLES; i++)
        if (round_trip(&samples->rows[i]) > round_trip(slowest))
            slowest = &samples->rows[i];
    if (round_trip(sample) < round_trip(slowest))
        *slowest = *sample;
}

static bool burst(MPI_Comm pair, int parent, int64_t patience, struct samples *samples)
{
    struct mprof_clock_sample_row rows[BURST];
    int64_t now = mprof_now();
    for (struct mprof_clock_sample_row *row = rows; row < rows + BURST; row++) {
        *row = (struct mprof_clock_sample_row){.start = now, .peer = parent};
        if (!send_and_receive(pair, PARENT, &patience, &row->peer_ticks, patience))
            return false;
        row->end = now = mprof_now();
    }
    for (size_t i = 0; i < BURST; i++)
        keep_if_quick(samples, &rows[i]);
    return true;
}

static long preemptions(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

void mprof_ping_ask(MPI_Comm pair, int parent)
{
    struct samples samples = {0};
    int64_t started = mprof_clock_ns(CLOCK_MONOTONIC), patience = PATIENT_POLLS;
    for (int calm = 0;
         calm < CALM_BURSTS && mprof_clock_ns(CLOCK_MONOTONIC) - started < LONGEST_NS;) {
        long before = preemptions();
        if (!burst(pair, parent, patience, &samples))
            break;
        bool disturbed = preemptions() != before;
        calm += !disturbed;
        /* Yielding at once is best beside the partner, and worst beside a stranger: try both. */
        patience = disturbed && patience == PATIENT_POLLS ? 1 : PATIENT_POLLS;
        if (disturbed) /* On waking, the scheduler looks for a processor that is free. */
            mprof_board_sleep(STEP_ASIDE_NS);
    }
    const int64_t end = 0;
    mprof_real.Send(&end, 1, MPI_INT64_T, PARENT, 0, pair);
    if (samples.count)
        mprof_define(MPROF_TABLE_CLOCK_SAMPLES, samples.rows,
                     samples.count * sizeof(*samples.rows));
}
