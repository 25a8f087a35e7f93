/* The merge, shared among MPI processes. Each owns a stretch of the ranks, and alone reads their
 * events. The leader finds the inputs, fits the clocks and places the packed chunks in the file. */
#ifndef MPROF_MERGE_PARALLEL_PARALLEL_H
#define MPROF_MERGE_PARALLEL_PARALLEL_H

#include "merge/input/inputs.h"
#include "merge/parallel/team.h"

/* The leader calls one of these two. Both end the team, and set `*team` to NULL. */
bool mprof_parallel_lead(struct mprof_team **team, const struct mprof_inputs *inputs,
                         const char *path, struct mprof_error *error);
void mprof_parallel_dismiss(struct mprof_team **team); /* which may be NULL already */

/* The others call this, which ends the team too. Their errors go to the leader. */
void mprof_parallel_help(struct mprof_team *team, struct mprof_scratch *scratch);

#endif
