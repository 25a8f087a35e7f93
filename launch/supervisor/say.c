#include "launch/supervisor/say.h"

#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>

void mprof_say(const char *format, ...)
{
    struct mprof_error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.message, sizeof(line.message), format, arguments);
    va_end(arguments);
    mprof_error_set(&line, 0, "%s", line.message); /* removes control characters */
    fprintf(stderr, "mprof: %s\n", line.message);
}
