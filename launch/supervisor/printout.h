/* Reports that `mprof` prints itself, by running `mprof-merge`. */
#ifndef MPROF_LAUNCH_SUPERVISOR_PRINTOUT_H
#define MPROF_LAUNCH_SUPERVISOR_PRINTOUT_H

#include "common/launcher.h"
#include "launch/supervisor/config.h"

#include <sys/types.h>

/* Whether an option asks for a report. */
bool mprof_printout_requested(const struct mprof_config *config);

/* The descriptor to print to: stderr, or what --log-file names. -1 on failure. */
int mprof_printout_open(const struct mprof_config *config,
                        const struct mprof_launcher_info *launcher, pid_t pid,
                        struct mprof_error *error);

bool mprof_printout_print(const struct mprof_config *config, char *const *profiles, size_t count,
                          int output);

#endif
