#include "pmpi/clock_board.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    SHORTEST_PAUSE_NS = 50000,
    LONGEST_PAUSE_NS = 5000000,
    PAUSE_PER_READER_NS = 50000, /* about what one look-up costs the launcher */
};

static void swap_handler(MPI_Comm comm, MPI_Errhandler *saved)
{
    mprof_real.Comm_get_errhandler(comm, saved);
    mprof_real.Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
}

static void restore_handler(MPI_Comm comm, MPI_Errhandler *saved)
{
    mprof_real.Comm_set_errhandler(comm, *saved);
    mprof_real.Errhandler_free(saved);
}

void mprof_board_open(struct mprof_board *board, bool hold_self)
{
    board->holds_self = hold_self;
    swap_handler(MPI_COMM_WORLD, &board->world_handler);
    if (hold_self)
        swap_handler(MPI_COMM_SELF, &board->self_handler);
}

void mprof_board_close(struct mprof_board *board)
{
    if (board->holds_self)
        restore_handler(MPI_COMM_SELF, &board->self_handler);
    restore_handler(MPI_COMM_WORLD, &board->world_handler);
}

struct name {
    char text[64];
};

static struct name name_of(const struct mprof_board *board, const char *topic, uint64_t number)
{
    struct name name;
    snprintf(name.text, sizeof(name.text), "mprof.%" PRIx64 ".%s.%" PRIx64, number, topic,
             board->key);
    return name;
}

bool mprof_board_post(const struct mprof_board *board, const char *topic, uint64_t number,
                      const char *text)
{
    return mprof_real.Publish_name(name_of(board, topic, number).text, MPI_INFO_NULL, text) ==
           MPI_SUCCESS;
}

bool mprof_board_read(const struct mprof_board *board, const char *topic, uint64_t number,
                      char text[MPROF_NOTICE_BYTES])
{
    char port[MPI_MAX_PORT_NAME + 1] = "";
    if (mprof_real.Lookup_name(name_of(board, topic, number).text, MPI_INFO_NULL, port) !=
            MPI_SUCCESS ||
        !*port)
        return false;
    memcpy(text, port, MPROF_NOTICE_BYTES - 1);
    text[MPROF_NOTICE_BYTES - 1] = '\0';
    return true;
}

void mprof_board_sleep(int64_t ns)
{
    struct timespec left = {ns / 1000000000, ns % 1000000000};
    /* A signal must not cut it short, or a profiling timer would use up all patience. */
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

bool mprof_board_pause(const struct mprof_board *board, struct mprof_patience *patience)
{
    if (patience->slept_ns >= patience->limit_ns)
        return false;
    int flag;
    if (board->progress != MPI_COMM_NULL)
        mprof_real.Iprobe(MPI_ANY_SOURCE, 0, board->progress, &flag, MPI_STATUS_IGNORE);
    int64_t pause =
        patience->slept_ns / 8 < LONGEST_PAUSE_NS ? patience->slept_ns / 8 : LONGEST_PAUSE_NS;
    pause += SHORTEST_PAUSE_NS + (int64_t)board->readers * PAUSE_PER_READER_NS;
    mprof_board_sleep(pause);
    patience->slept_ns += pause;
    return true;
}

bool mprof_board_await(const struct mprof_board *board, const char *topic, uint64_t number,
                       char text[MPROF_NOTICE_BYTES], struct mprof_patience *patience)
{
    while (!mprof_board_read(board, topic, number, text))
        if (!mprof_board_pause(board, patience))
            return false;
    return true;
}
