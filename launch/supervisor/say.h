/* Lines on stderr. */
#ifndef MPROF_LAUNCH_SUPERVISOR_SAY_H
#define MPROF_LAUNCH_SUPERVISOR_SAY_H

/* One line in one write, so that the ranks' lines do not mix. */
void mprof_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
