#include "common/options.h"

#include <string.h>

enum {
    HELP_INDENT = 30,
    HELP_WIDTH = 80
};

static bool is_entry(const struct mprof_option *option)
{
    return option->name || option->letter || option->help;
}

/* `word` is --name[=VALUE] or -l[VALUE]. `*value` is the attached value, or NULL. */
static const struct mprof_option *find(const struct mprof_option *options, const char *word,
                                       const char **value)
{
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    *value = word[length] ? word + length + is_long : NULL;
    for (const struct mprof_option *option = options; is_entry(option); option++) {
        if (is_long ? option->name && strlen(option->name) == length - 2 &&
                          strncmp(option->name, word + 2, length - 2) == 0
                    : option->letter == word[1] && (option->argument || !*value))
            return option;
    }
    return NULL;
}

static bool reject_unknown(const struct mprof_option *options, const char *word,
                           struct mprof_error *error)
{
    char typed[64];
    snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(word, "="), word);
    const char *name = typed + strspn(typed, "-"), *closest = NULL;
    size_t least = strlen(name) / 4 + 2;
    for (const struct mprof_option *option = options; is_entry(option); option++) {
        if (!option->name || !option->help || strlen(name) < 3)
            continue;
        bool abbreviated = strncmp(option->name, name, strlen(name)) == 0;
        size_t distance = abbreviated ? 1 : mprof_edit_distance(name, option->name);
        if (distance < least) {
            least = distance;
            closest = option->name;
        }
    }
    if (closest)
        return MPROF_FAIL(error, "unknown option '%s'; did you mean --%s?", typed, closest);
    return MPROF_FAIL(error, "unknown option '%s'; see --help", typed);
}

/* Parses the option at words[0]. Gives the number of words that it takes, or 0 on failure. */
static int parse_one(const struct mprof_option *options, char **words, int count, void *config,
                     struct mprof_error *error)
{
    const char *word = words[0], *value;
    const struct mprof_option *option = find(options, word, &value);
    if (!option)
        return reject_unknown(options, word, error);

    int name_length = word[1] == '-' ? (int)strcspn(word, "=") : 2, taken = 1;
    if (value && !option->argument)
        return MPROF_FAIL(error, "%.*s takes no value", name_length, word);
    if (!value && option->argument) {
        if (count < 2)
            return MPROF_FAIL(error, "%s needs a value: %s", word, option->argument);
        value = words[taken++];
    }
    if (!option->parse(value, (char *)config + option->offset, error))
        return MPROF_FAIL(error, "%.*s: %s", name_length, word, error->message);
    return taken;
}

bool mprof_options_parse(const struct mprof_option *options, int argc, char **argv,
                         enum mprof_operand_order order, void *config, int *first_operand,
                         struct mprof_error *error)
{
    int operands = 1; /* those seen so far are argv[operands] up to argv[next] */
    bool ended = false;
    for (int next = 1; next < argc && !ended;) {
        if (argv[next][0] != '-' || !argv[next][1]) {
            ended = order == MPROF_OPERANDS_LAST;
            next++;
            continue;
        }
        ended = strcmp(argv[next], "--") == 0;
        int taken = ended ? 1 : parse_one(options, argv + next, argc - next, config, error);
        if (!taken)
            return false;
        for (; taken > 0; taken--, next++, operands++) {
            char *word = argv[next];
            memmove(argv + operands + 1, argv + operands, (size_t)(next - operands) * sizeof(word));
            argv[operands] = word;
        }
    }
    *first_operand = operands;
    return true;
}

static void print_wrapped(const char *text, int column, FILE *stream)
{
    for (bool first = true; *text; first = false) {
        int length = (int)strcspn(text, " ");
        if (first ? column + 2 > HELP_INDENT : column + 1 + length > HELP_WIDTH) {
            fputc('\n', stream);
            column = 0;
        }
        int blanks = column < HELP_INDENT ? HELP_INDENT - column : 1;
        column += fprintf(stream, "%*s%.*s", blanks, "", length, text);
        text += length + strspn(text + length, " ");
    }
    fputc('\n', stream);
}

void mprof_options_print(const struct mprof_option *options, FILE *stream)
{
    for (const struct mprof_option *option = options; is_entry(option); option++) {
        if (!option->help)
            continue;
        if (!option->name && !option->letter) {
            fprintf(stream, "\n%s\n", option->help);
            continue;
        }
        int column = option->letter
                         ? fprintf(stream, "  -%c%s", option->letter, option->name ? ", " : "")
                         : fprintf(stream, "      ");
        if (option->name)
            column += fprintf(stream, "--%s", option->name);
        if (option->argument)
            column += fprintf(stream, " %s", option->argument);
        print_wrapped(option->help, column, stream);
    }
}
