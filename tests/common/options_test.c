#include "common/options.h"
#include "tests/support/check.h"

#include <stdint.h>

struct config {
    bool force;
    const char *output;
    uint64_t count, bytes;
    int64_t delay_ns;
};

static const struct mprof_option options[] = {
    {.help = "A heading:"},
    {"force", 'f', NULL, mprof_parse_flag, offsetof(struct config, force), "Overwrite."},
    {"output", 'o', "FILE", mprof_parse_text, offsetof(struct config, output), "Write here."},
    {"count", 0, "N", mprof_parse_count, offsetof(struct config, count), NULL},
    {"max-size", 0, "SIZE", mprof_parse_bytes, offsetof(struct config, bytes), "At most."},
    {"delay", 0, "TIME", mprof_parse_duration, offsetof(struct config, delay_ns), "Wait."},
    {0},
};

static struct config config;

/* Words are separated by '|'. Gives the operands in the same way, or the error. */
static const char *parse(const char *line, enum mprof_operand_order order)
{
    static char words[256], operands[256];
    static struct mprof_error error;
    char *argv[16] = {"program"}, *end = operands;
    int argc = 1, first;
    snprintf(words, sizeof(words), "%s", line);
    for (char *rest = words; rest;)
        argv[argc++] = strsep(&rest, "|");
    config = (struct config){0};
    if (!mprof_options_parse(options, argc, argv, order, &config, &first, &error))
        return error.message;
    *end = '\0';
    for (int i = first; i < argc; i++)
        end = stpcpy(stpcpy(end, i > first ? "|" : ""), argv[i]);
    return operands;
}

static void expect(const char *line, enum mprof_operand_order order, const char *expected)
{
    const char *result = parse(line, order);
    CHECK_TEXT(result, expected);
}

static void separates_operands(void)
{
    expect("-f|-oa b|app|-o|x", MPROF_OPERANDS_LAST, "app|-o|x");
    CHECK(config.force);
    CHECK_TEXT(config.output, "a b");
    expect("--count=3|--|-f", MPROF_OPERANDS_LAST, "-f");
    CHECK(!config.force && config.count == 3);
    expect("a|--output|x|b|-f|-|--|--count", MPROF_OPERANDS_ANYWHERE, "a|b|-|--count");
    CHECK_TEXT(config.output, "x");
}

static void reads_units(void)
{
    expect("--max-size|1.5g|--delay|250 ms", MPROF_OPERANDS_LAST, "");
    CHECK_EQUAL(config.bytes, 1610612736);
    CHECK_EQUAL(config.delay_ns, 250000000);
    expect("--max-size=10MiB|--delay=.1", MPROF_OPERANDS_LAST, "");
    CHECK_EQUAL(config.bytes, 10485760);
    CHECK_EQUAL(config.delay_ns, 100000000);
}

static void names_the_mistake(void)
{
    static const char *const cases[][2] = {
        {"--ouptut=x", "unknown option '--ouptut'; did you mean --output?"},
        {"-force", "unknown option '-force'; did you mean --force?"},
        {"-z", "unknown option '-z'; see --help"},
        {"-o", "-o needs a value: FILE"},
        {"-o|", "-o: the value is empty"},
        {"--force=1", "--force takes no value"},
        {"--count|-1", "--count: '-1' is not a whole number of 0 or more"},
        {"--count|99999999999999999999", "--count: '99999999999999999999' is too large"},
        {"--max-size|1,5G", "--max-size: '1,5G' is not a size such as 500M or 1.5G"},
        {"--delay|nan\n", "--delay: 'nan?' is not a time such as 2s or 500ms"},
        {"--delay|9999999h", "--delay: '9999999h' is too large"},
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
        expect(cases[i][0], MPROF_OPERANDS_LAST, cases[i][1]);
}

int main(void)
{
    separates_operands();
    reads_units();
    names_the_mistake();
}
