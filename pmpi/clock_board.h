/* The launcher's name service, used as a notice board. It is the one way to learn that another
 * rank is profiled without sending it anything. */
#ifndef MPROF_PMPI_CLOCK_BOARD_H
#define MPROF_PMPI_CLOCK_BOARD_H

#include "pmpi/abi/real.h"

/* The least that any MPI allows for a port name. */
#define MPROF_NOTICE_BYTES 256

struct mprof_board {
    uint64_t key;      /* part of every name, to keep jobs apart */
    int readers;       /* how many ranks may be polling, to spare the launcher */
    MPI_Comm progress; /* probed while waiting, to keep the application's sends moving; or null */
    MPI_Errhandler world_handler, self_handler;
    bool holds_self;
};

/* A notice that is not there is an MPI error. These swap the application's error handlers for
 * MPI_ERRORS_RETURN, and back. */
void mprof_board_open(struct mprof_board *board, bool hold_self);
void mprof_board_close(struct mprof_board *board);

/* A notice is known by topic and number. Its text must not be empty or hold a space. What happens
 * when one is posted twice depends on the launcher. */
bool mprof_board_post(const struct mprof_board *board, const char *topic, uint64_t number,
                      const char *text);
bool mprof_board_read(const struct mprof_board *board, const char *topic, uint64_t number,
                      char text[MPROF_NOTICE_BYTES]);

/* Counted in time slept, so that no clock's step or a stopped process can use it up. */
struct mprof_patience {
    int64_t limit_ns, slept_ns;
};

/* Only for a notice that a rank has promised, and that nothing the application does can delay
 * without bound. */
#define MPROF_ENDLESS_PATIENCE (&(struct mprof_patience){.limit_ns = INT64_MAX})

void mprof_board_sleep(int64_t ns);

/* Sleeps a little, and longer each time. False, at once, when patience has run out. */
bool mprof_board_pause(const struct mprof_board *board, struct mprof_patience *patience);

/* Reads at least once. */
bool mprof_board_await(const struct mprof_board *board, const char *topic, uint64_t number,
                       char text[MPROF_NOTICE_BYTES], struct mprof_patience *patience);

#endif
