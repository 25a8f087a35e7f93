#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void mprof_error_set(struct mprof_error *error, int system_error, const char *format, ...)
{
    /* A copy, because an argument may be the message that is being replaced. */
    char message[sizeof(error->message)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    size_t length = strlen(message);
    if (system_error)
        snprintf(message + length, sizeof(message) - length, ": %s", strerror(system_error));

    /* File names can hold anything, and the message must stay one harmless line. */
    for (char *c = message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    memcpy(error->message, message, strlen(message) + 1);
    error->system_error = system_error;
}
