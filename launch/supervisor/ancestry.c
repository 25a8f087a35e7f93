#include "launch/supervisor/ancestry.h"

#include "common/clock.h"
#include "common/memory.h"
#include "launch/supervisor/program.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Bounds a walk that pids being reused could turn into a loop. */
enum {
    GENERATIONS = 64
};

/* The texts of a file in /proc/PID, each of which ends in NUL. One block to free. */
static char **read_texts(pid_t pid, const char *name)
{
    char path[64], *content;
    size_t bytes, count = 0;
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    FILE *copy = mprof_must(open_memstream(&content, &bytes)), *file = fopen(path, "re");
    for (int c; file && (c = getc_unlocked(file)) != EOF; count += !c)
        putc_unlocked(c, copy);
    if (file)
        fclose(file);
    fclose(copy);

    size_t pointers = count + 2;
    char **texts = mprof_allocate(pointers * sizeof(*texts) + bytes + 1, 1);
    char *text = memcpy(texts + pointers, content, bytes), *end = text + bytes;
    for (size_t i = 0; text < end; text += strlen(text) + 1)
        texts[i++] = text;
    free(content);
    return texts;
}

char **mprof_process_environment(pid_t pid)
{
    return read_texts(pid, "environ");
}

static pid_t parent_of(pid_t pid)
{
    char **status = read_texts(pid, "status");
    const char *field = status[0] ? strstr(status[0], "\nPPid:") : NULL;
    pid_t parent = field ? (pid_t)strtol(field + strlen("\nPPid:"), NULL, 10) : 0;
    free(status);
    return parent;
}

bool mprof_launchers_equal(const struct mprof_launcher_info *left,
                           const struct mprof_launcher_info *right)
{
    return left->rank == right->rank && left->size == right->size &&
           strcmp(left->name, right->name) == 0 && strcmp(left->job_id, right->job_id) == 0;
}

pid_t mprof_ranked_ancestor(pid_t pid, const struct mprof_launcher_info *own,
                            struct mprof_launcher_info *found)
{
    for (int i = 0; i < GENERATIONS && (pid = parent_of(pid)) > 1 && pid != getpid(); i++) {
        struct mprof_launcher_info launcher;
        char **environment = mprof_process_environment(pid);
        mprof_launcher_detect_in(environment, &launcher);
        free(environment);
        if (launcher.name[0] && !mprof_launchers_equal(&launcher, own)) {
            *found = launcher;
            return pid;
        }
    }
    return 0;
}

static char **find_word(char **words, const char *word)
{
    for (; *words; words++)
        if (strcmp(*words, word) == 0)
            return words;
    return NULL;
}

/* Hydra gives ranks no job id, but every node's proxy is told where mpiexec listens. */
static void find_hydra_job(pid_t pid, char *job, size_t bytes)
{
    for (int i = 0; i < GENERATIONS && !*job && (pid = parent_of(pid)) > 1; i++) {
        char **words = read_texts(pid, "cmdline"), **option = find_word(words, "--control-port");
        if (option && option[1] && strstr(words[0], "pmi_proxy"))
            snprintf(job, bytes, "%s", option[1]);
        free(words);
    }
}

struct mprof_identity mprof_identity_of(pid_t pid, const struct mprof_launcher_info *launcher)
{
    struct mprof_identity identity = {.launcher = *launcher};
    char job[sizeof(identity.run_id) - sizeof(launcher->name) - 1];
    snprintf(job, sizeof(job), "%s", launcher->job_id);
    if (strcmp(launcher->name, "hydra") == 0)
        find_hydra_job(pid, job, sizeof(job));
    if (!launcher->name[0])
        snprintf(identity.run_id, sizeof(identity.run_id), "%s:%d:%" PRIx64, mprof_host_name(), pid,
                 mprof_clock_ns(CLOCK_REALTIME));
    else if (*job)
        snprintf(identity.run_id, sizeof(identity.run_id), "%s:%s", launcher->name, job);
    return identity;
}

bool mprof_launcher_was_given(const char *word)
{
    bool given = false;
    pid_t pid = getpid();
    for (int i = 0; i < GENERATIONS && !given && (pid = parent_of(pid)) > 1; i++) {
        char **words = read_texts(pid, "cmdline");
        /* After a colon, other ranks have other arguments. */
        given = words[0] && mprof_program_kind(words) == MPROF_PROGRAM_MPI_LAUNCHER &&
                find_word(words, word) && !find_word(words, ":");
        free(words);
    }
    return given;
}

const char *mprof_host_name(void)
{
    static char name[HOST_NAME_MAX + 1];
    if (!*name)
        gethostname(name, sizeof(name) - 1);
    return name;
}
