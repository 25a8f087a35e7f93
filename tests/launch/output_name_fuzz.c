/* The patterns of -o, and the launchers' variables. */
#include "common/launcher.h"
#include "launch/output_name.h"
#include "tests/support/check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The first text is the pattern, and the others are the environment. */
    char *texts = calloc(size + 1, 1), **environment = calloc(size + 1, sizeof(*environment));
    CHECK(texts && environment);
    memcpy(texts, data, size);
    for (size_t i = 0, count = 0; i < size; i++)
        if (!texts[i])
            environment[count++] = texts + i + 1;

    struct mprof_launcher_info launcher;
    mprof_launcher_detect_in(environment, &launcher);
    CHECK(launcher.rank >= 0 && (launcher.size == 0 || launcher.rank < launcher.size));

    char prepared[PATH_MAX], first[PATH_MAX], second[PATH_MAX];
    struct mprof_error error;
    struct mprof_name_values values = {.pid = 7, .host = "a%r", .environment = environment};
    if (mprof_name_prepare(texts, &values, prepared, &error)) {
        CHECK_EQUAL(mprof_name_has(prepared, 'r'), mprof_name_has(texts, 'r'));
        mprof_name_shows_rank(prepared, launcher.rank);
        if (mprof_name_insert(prepared, ".%r", &error) &&
            mprof_name_expand(prepared, 1, first, &error) &&
            mprof_name_expand(prepared, 2, second, &error))
            CHECK(strcmp(first, second) != 0);
    }
    free(environment);
    free(texts);
    return 0;
}
