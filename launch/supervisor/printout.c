#include "launch/supervisor/printout.h"

#include "launch/output_name.h"
#include "launch/supervisor/roster.h"
#include "launch/supervisor/say.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct words {
    MPROF_ARRAY(char *) list;
};

static bool names_a_report(const struct mprof_config *config)
{
    return memchr(config->print, true, sizeof(config->print));
}

bool mprof_printout_requested(const struct mprof_config *config)
{
    return names_a_report(config) || config->csv || config->log_file || config->import;
}

static int open_log(const char *path, bool overwrite, struct mprof_error *error)
{
    char backup[PATH_MAX];
    if (!mprof_path_prepare(path, error) ||
        (!overwrite && access(path, F_OK) == 0 && !mprof_path_back_up(path, backup, error)))
        return -1;
    int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (log < 0)
        mprof_error_set(error, errno, "cannot create '%s'", path);
    return log;
}

int mprof_printout_open(const struct mprof_config *config,
                        const struct mprof_launcher_info *launcher, pid_t pid,
                        struct mprof_error *error)
{
    const char *name = config->log_file;
    struct stat status;
    char prepared[PATH_MAX], path[PATH_MAX];
    if (!name || strcmp(name, "%2") == 0 || strcmp(name, "/dev/stderr") == 0)
        return STDERR_FILENO;
    if (strcmp(name, "%1") == 0 || strcmp(name, "/dev/stdout") == 0)
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (stat(name, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode))) {
        int device = open(name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        if (device < 0)
            mprof_error_set(error, errno, "cannot open '%s'", name);
        return device;
    }
    if (!mprof_rank_pattern(name, launcher, pid, environ, prepared, error) ||
        !mprof_name_expand(prepared, launcher->rank, path, error) ||
        !mprof_config_spares_inputs(config, path, error))
        return -1;
    return open_log(path, config->overwrite, error);
}

/* An option for each line of `values`, which may be NULL. */
static void add_option(struct words *words, const char *option, const char *values)
{
    while (values && *values) {
        int length = (int)strcspn(values, "\n");
        *MPROF_PUSH(&words->list) = mprof_format("--%s=%.*s", option, length, values);
        values += length + (values[length] == '\n');
    }
}

/* For -i alone: a profile that was just recorded has been filtered already. */
static void add_filters(struct words *words, const struct mprof_config *config)
{
    const struct mprof_settings *settings = &config->settings;
    add_option(words, "ranks", config->ranks);
    add_option(words, "devices", settings->devices);
    add_option(words, "kernel-name", settings->kernel_name);
    add_option(words, "nvtx-include", settings->nvtx_include);
    add_option(words, "nvtx-exclude", settings->nvtx_exclude);
    if (settings->delay_ns)
        *MPROF_PUSH(&words->list) = mprof_format("--delay=%" PRId64 "ns", settings->delay_ns);
    if (settings->duration_ns)
        *MPROF_PUSH(&words->list) = mprof_format("--duration=%" PRId64 "ns", settings->duration_ns);
}

/* `report` is NULL for the summary. */
static bool run_merge(const char *merge, const struct mprof_config *config, const char *report,
                      char *const *profiles, size_t count, int output)
{
    struct words words = {0};
    *MPROF_PUSH(&words.list) = mprof_copy_text(merge);
    *MPROF_PUSH(&words.list) = mprof_copy_text("--no-output");
    add_option(&words, "report", report);
    add_option(&words, "format", config->csv ? "csv" : NULL);
    if (config->import)
        add_filters(&words, config);
    *MPROF_PUSH(&words.list) = mprof_copy_text("--");
    for (size_t i = 0; i <= count; i++)
        *MPROF_PUSH(&words.list) = i < count ? mprof_copy_text(profiles[i]) : NULL;
    int status = mprof_part_run(words.list.items, output);
    MPROF_EACH (word, &words.list)
        free(*word);
    free(words.list.items);
    return status == 0;
}

bool mprof_printout_print(const struct mprof_config *config, char *const *profiles, size_t count,
                          int output)
{
    static const char *const reports[MPROF_PRINTOUTS] = {
        [MPROF_PRINT_SUMMARY] = "nvprof-summary",
        [MPROF_PRINT_GPU_SUMMARY] = "nvprof-gpu-summary",
        [MPROF_PRINT_API_SUMMARY] = "nvprof-api-summary",
        [MPROF_PRINT_GPU_TRACE] = "nvprof-gpu-trace",
        [MPROF_PRINT_API_TRACE] = "nvprof-api-trace",
    };
    char *merge = mprof_public_part("mprof-merge");
    if (!merge) {
        mprof_say("cannot print a report: mprof-merge is not installed beside mprof");
        return false;
    }
    /* Whoever uses one of nvprof's options expects nvprof's columns. */
    const char *usual = mprof_printout_requested(config) ? reports[MPROF_PRINT_SUMMARY] : NULL;
    bool ok = names_a_report(config) || run_merge(merge, config, usual, profiles, count, output);
    for (size_t i = 0; i < MPROF_PRINTOUTS && ok; i++)
        ok = !config->print[i] || run_merge(merge, config, reports[i], profiles, count, output);
    free(merge);
    return ok;
}
