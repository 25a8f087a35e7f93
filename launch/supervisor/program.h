/* What the command line asks to run. */
#ifndef MPROF_LAUNCH_SUPERVISOR_PROGRAM_H
#define MPROF_LAUNCH_SUPERVISOR_PROGRAM_H

#include "common/error.h"

/* Searches as a shell does. Gives 0 and a path to free, or the exit status for the error. */
int mprof_program_find(const char *name, char **path, struct mprof_error *error);

/* Nothing can be preloaded into such a program. */
bool mprof_program_is_static(const char *path);

enum mprof_program_kind {
    MPROF_PROGRAM_PLAIN,
    MPROF_PROGRAM_MPI_LAUNCHER, /* mpirun, srun and the like */
    MPROF_PROGRAM_TORCHRUN,
};

enum mprof_program_kind mprof_program_kind(char *const *command);

/* Words as a shell would take them, with `inserted`, if any, before the launcher's program.
 * The caller frees it. */
char *mprof_command_text(char *const *command, const char *inserted);

#endif
