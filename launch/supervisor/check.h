/* mprof --check */
#ifndef MPROF_LAUNCH_SUPERVISOR_CHECK_H
#define MPROF_LAUNCH_SUPERVISOR_CHECK_H

#include "launch/supervisor/config.h"

/* Prints to stdout and changes no file. Gives the exit status. */
int mprof_check(const struct mprof_config *config);

#endif
