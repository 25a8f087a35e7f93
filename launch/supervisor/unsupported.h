/* Options of nvprof and ncu that mprof does not have. */
#ifndef MPROF_LAUNCH_SUPERVISOR_UNSUPPORTED_H
#define MPROF_LAUNCH_SUPERVISOR_UNSUPPORTED_H

/* What to do instead of this option, which may end in =VALUE; NULL if it is none of those. */
const char *mprof_unsupported_advice(const char *word);

#endif
