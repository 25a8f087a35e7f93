/* An error is worded once, where it is understood, and passed up to whoever prints it. */
#ifndef MPROF_COMMON_ERROR_H
#define MPROF_COMMON_ERROR_H

#include <errno.h>
#include <stdbool.h>

struct mprof_error {
    char message[1024]; /* one line: operation, object and cause */
    int system_error;   /* errno, or 0 */
};

void mprof_error_set(struct mprof_error *error, int system_error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Both are false, for `return MPROF_FAIL(error, ...)`. The second appends errno's text. */
#define MPROF_FAIL(error, ...) (mprof_error_set(error, 0, __VA_ARGS__), false)
#define MPROF_FAIL_ERRNO(error, ...) (mprof_error_set(error, errno, __VA_ARGS__), false)

#endif
