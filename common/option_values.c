/* The parsers that option tables name. */
#include "common/options.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

struct unit {
    const char *name;
    double factor;
};

bool mprof_parse_flag(const char *text, void *field, struct mprof_error *error)
{
    (void)text;
    (void)error;
    *(bool *)field = true;
    return true;
}

bool mprof_parse_text(const char *text, void *field, struct mprof_error *error)
{
    if (!*text)
        return MPROF_FAIL(error, "the value is empty");
    *(const char **)field = text;
    return true;
}

bool mprof_parse_count(const char *text, void *field, struct mprof_error *error)
{
    const char *digits = text + strspn(text, BLANKS);
    char *end;
    errno = 0;
    uint64_t count = strtoull(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || end[strspn(end, BLANKS)])
        return MPROF_FAIL(error, "'%s' is not a whole number of 0 or more", text);
    if (errno == ERANGE)
        return MPROF_FAIL(error, "'%s' is too large", text);
    *(uint64_t *)field = count;
    return true;
}

/* A decimal number and one of the units. Not strtod, which also takes signs, hex and "nan". */
static bool parse_quantity(const char *text, const struct unit *units, const char *expected,
                           int64_t *quantity, struct mprof_error *error)
{
    const char *next = text + strspn(text, BLANKS);
    double digits = 0, divisor = 1;
    bool any_digit = false, after_point = false;
    for (; isdigit((unsigned char)*next) || (*next == '.' && !after_point); next++) {
        if (*next == '.') {
            after_point = true;
            continue;
        }
        any_digit = true;
        digits = 10 * digits + (*next - '0');
        divisor *= after_point ? 10 : 1;
    }
    next += strspn(next, BLANKS);
    size_t length = strcspn(next, BLANKS);
    bool ends = !next[length + strspn(next + length, BLANKS)];

    for (const struct unit *unit = units; any_digit && ends && unit->name; unit++) {
        if (strlen(unit->name) != length || strncasecmp(unit->name, next, length) != 0)
            continue;
        double value = digits / divisor * unit->factor + 0.5;
        if (!(value < 0x1p62))
            return MPROF_FAIL(error, "'%s' is too large", text);
        *quantity = (int64_t)value;
        return true;
    }
    return MPROF_FAIL(error, "'%s' is not %s", text, expected);
}

bool mprof_parse_bytes(const char *text, void *field, struct mprof_error *error)
{
    static const struct unit units[] = {
        {"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10},
        {"M", 0x1p20},   {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"GB", 0x1p30},
        {"GiB", 0x1p30}, {"T", 0x1p40},  {"TB", 0x1p40},  {"TiB", 0x1p40}, {NULL, 0},
    };
    int64_t bytes;
    if (!parse_quantity(text, units, "a size such as 500M or 1.5G", &bytes, error))
        return false;
    *(uint64_t *)field = (uint64_t)bytes;
    return true;
}

bool mprof_parse_duration(const char *text, void *field, struct mprof_error *error)
{
    static const struct unit units[] = {
        {"", 1e9}, {"s", 1e9},  {"sec", 1e9},  {"ms", 1e6},   {"us", 1e3}, {"\xc2\xb5s", 1e3},
        {"ns", 1}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {NULL, 0},
    };
    return parse_quantity(text, units, "a time such as 2s or 500ms", field, error);
}
