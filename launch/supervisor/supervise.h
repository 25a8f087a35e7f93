/* A profiled run, from start to end. */
#ifndef MPROF_LAUNCH_SUPERVISOR_SUPERVISE_H
#define MPROF_LAUNCH_SUPERVISOR_SUPERVISE_H

#include "launch/supervisor/config.h"

/* Gives the exit status, or dies of the application's signal. */
int mprof_supervise(struct mprof_config *config);

#endif
