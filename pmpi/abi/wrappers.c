/* The generated wrappers, and how the preloaded library gets them. */
#include "pmpi/hooks/hooks.h"

#include "generated/wrappers.inc"

static void *const wrappers[MPROF_FUNCTIONS] = {
#define MPROF_FUNCTION(name, family) wrap_##name,
#include "generated/functions.inc"
#undef MPROF_FUNCTION
};

void *const *mprof_abi_start(void *library, const char **missing)
{
    *missing = mprof_real_load(library);
    if (*missing)
        return NULL;
    mprof_calls_start();
    return wrappers;
}
