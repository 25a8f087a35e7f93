/* Command lines. Parsing and help come from one table per program. */
#ifndef MPROF_COMMON_OPTIONS_H
#define MPROF_COMMON_OPTIONS_H

#include "common/error.h"

#include <stddef.h>
#include <stdio.h>

/* `text` is NULL for an option without an argument. The option's name is put before the error. */
typedef bool mprof_option_parser(const char *text, void *field, struct mprof_error *error);

/* A table ends with an entry that has neither name, letter nor help.
 * One with help alone is a heading; one without help is accepted but not listed. */
struct mprof_option {
    const char *name; /* without the dashes */
    char letter;
    const char *argument; /* its name in the help; NULL if there is none */
    mprof_option_parser *parse;
    size_t offset; /* of the field in the program's configuration */
    const char *help;
};

mprof_option_parser mprof_parse_flag;     /* bool */
mprof_option_parser mprof_parse_text;     /* const char *, not empty */
mprof_option_parser mprof_parse_count;    /* uint64_t */
mprof_option_parser mprof_parse_bytes;    /* uint64_t: 4096, 64K, 1.5G, 10MB, 2GiB; powers of 2 */
mprof_option_parser mprof_parse_duration; /* int64_t ns: 2, 1.5s, 20ms, 5us, 100ns, 3m, 1h */

enum mprof_operand_order {
    MPROF_OPERANDS_LAST,     /* the first operand ends the options */
    MPROF_OPERANDS_ANYWHERE, /* reorders argv */
};

/* Accepts --name VALUE, --name=VALUE, -l VALUE, -lVALUE and --. Names cannot be abbreviated,
 * since that would break scripts as options are added. Operands are argv[*first_operand] on. */
bool mprof_options_parse(const struct mprof_option *options, int argc, char **argv,
                         enum mprof_operand_order order, void *config, int *first_operand,
                         struct mprof_error *error);

void mprof_options_print(const struct mprof_option *options, FILE *stream);

/* Single-character edits between two texts, ignoring case: for "did you mean". */
size_t mprof_edit_distance(const char *left, const char *right);

#endif
