/* Pauses, and the messages that are posted while nothing is stored. Thread-safe. */
#ifndef MPROF_PMPI_RECORD_GAPS_H
#define MPROF_PMPI_RECORD_GAPS_H

#include "common/rows/mpi.h"

#include <stdbool.h>

/* Counts the row's message, by its comm, peer, tag and op, for the gap that began then. */
void mprof_gaps_count(int64_t gap_start, const struct mprof_mpi_event_row *row);

/* Stores the counts, if this thread can. */
void mprof_gaps_flush(void);

/* As MPI_Pcontrol asks. */
void mprof_pause_request(bool paused);

/* Pauses or resumes as --delay and --duration ask. True while they have a change to come. */
bool mprof_pause_follow_window(void);

/* When the present pause began; 0 while recording. */
int64_t mprof_pause_start(void);

/* Stores the counts and the present pause, up to now, because the process may be about to end. */
void mprof_pause_checkpoint(void);

/* The same, if the last time was long enough ago: the process may be killed at any moment. */
void mprof_pause_keep_current(int64_t now);

#endif
