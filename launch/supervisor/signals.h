/* Passes signals on, so that each reaches the application exactly once.
 *
 * The application stays in the process group of `mprof`, so the terminal and job control work as
 * ever, and a signal to the group reaches it directly. One sent to `mprof` alone is forwarded. */
#ifndef MPROF_LAUNCH_SUPERVISOR_SIGNALS_H
#define MPROF_LAUNCH_SUPERVISOR_SIGNALS_H

#include "launch/supervisor/parts.h"

#include <signal.h>
#include <stdint.h>

struct mprof_signals {
    int descriptor; /* readable when mprof_signals_handle has work */
    pid_t application;
    bool ended;
    int wait_status;
    bool interrupted; /* asked to end, after the application has */

    bool stopped;    /* the application */
    int stop_signal; /* received since the last SIGCONT, or 0 */
    struct mprof_helper witness;
    uint32_t questions;
    sigset_t inherited_mask;
    struct sigaction inherited_child_action;
};

/* Blocks all signals. */
bool mprof_signals_open(struct mprof_signals *signals, struct mprof_error *error);

/* In the application, before exec. */
void mprof_signals_restore(const struct mprof_signals *signals);

bool mprof_signals_watch(struct mprof_signals *signals, pid_t application,
                         struct mprof_error *error);
void mprof_signals_handle(struct mprof_signals *signals);
void mprof_signals_close(struct mprof_signals *signals);

/* Dies of the application's signal, or else gives its exit status. */
int mprof_signals_end_alike(int wait_status);

#endif
