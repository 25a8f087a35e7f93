/* The variables that bring mprof's libraries into the application. */
#ifndef MPROF_LAUNCH_SUPERVISOR_INJECTION_H
#define MPROF_LAUNCH_SUPERVISOR_INJECTION_H

#include <stdint.h>

/* Sets them in this process. `trace` holds enum mprof_trace_flag. */
void mprof_injection_apply(uint32_t trace, const char *socket_name);

/* Takes out those of an outer mprof. */
void mprof_injection_remove(void);

#endif
