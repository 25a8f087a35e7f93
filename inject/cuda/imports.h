/* Redirects the calls that loaded libraries make to a function in another library. */
#ifndef MPROF_INJECT_CUDA_IMPORTS_H
#define MPROF_INJECT_CUDA_IMPORTS_H

#include <stdint.h>

struct mprof_redirection {
    const char *name;
    void (*replacement)(void);
};

/* Goes up to the redirection without a name. Calls from this library stay as they are, and so do
 * calls through dlsym and from libraries that are loaded later. Thread-safe. */
void mprof_imports_redirect(const struct mprof_redirection *redirections);

/* Rises whenever a library is loaded. */
uint64_t mprof_imports_generation(void);

#endif
