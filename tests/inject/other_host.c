/* Preloaded, it moves a process to the host that TEST_HOST names. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((visibility("default"))) int gethostname(char *name, size_t bytes)
{
    const char *host = getenv("TEST_HOST");
    snprintf(name, bytes, "%s", host ? host : "");
    return 0;
}
