/* The application's process. */
#ifndef MPROF_LAUNCH_SUPERVISOR_APPLICATION_H
#define MPROF_LAUNCH_SUPERVISOR_APPLICATION_H

#include "launch/supervisor/config.h"
#include "launch/supervisor/signals.h"

struct mprof_application {
    pid_t pid;
    int gate;
};

/* Forks. The program is not run until it is released, so that its pid can go into file names,
 * and a mistake in them still stops everything in time. */
bool mprof_application_prepare(struct mprof_application *application, const char *path,
                               const struct mprof_config *config, const char *socket_name,
                               const struct mprof_signals *signals, struct mprof_error *error);

/* 0 once the program runs; else the exit status for the error. */
int mprof_application_release(struct mprof_application *application, const char *name,
                              struct mprof_error *error);
void mprof_application_cancel(struct mprof_application *application);

#endif
