/* Steps that the test programs share. Their arguments are steps, as in `send=100 exit=3`. */
#ifndef MPROF_TESTS_LAUNCH_STEPS_H
#define MPROF_TESTS_LAUNCH_STEPS_H

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static inline bool is_step(const char *word, const char *name, long *value)
{
    size_t length = strcspn(word, "=");
    *value = word[length] ? strtol(word + length + 1, NULL, 10) : 0;
    return length == strlen(name) && strncmp(word, name, length) == 0;
}

/* Writes our pid and our parent's to reached-NUMBER.RANK. */
static inline void announce(long number, int rank)
{
    char partial[64], path[64];
    snprintf(partial, sizeof(partial), ".reached-%ld.%d", number, rank);
    snprintf(path, sizeof(path), "reached-%ld.%d", number, rank);
    FILE *file = fopen(partial, "w");
    if (!file)
        abort();
    fprintf(file, "%d %d\n", getpid(), getppid());
    fclose(file);
    rename(partial, path);
}

static inline void await(long number)
{
    char path[64];
    snprintf(path, sizeof(path), "go-%ld", number);
    while (access(path, F_OK) != 0)
        usleep(5000);
}

static inline void common_step(const char *word, int rank)
{
    long value;
    if (is_step(word, "reach", &value)) {
        announce(value, rank);
    } else if (is_step(word, "await", &value)) {
        await(value);
    } else if (is_step(word, "exit", &value)) {
        exit((int)value);
    } else if (is_step(word, "_exit", &value)) {
        _exit((int)value);
    } else if (is_step(word, "raise", &value)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        raise((int)value);
    } else if (is_step(word, "close-all", &value)) {
        for (int descriptor = 0; descriptor < 1024; descriptor++)
            close(descriptor);
    } else {
        fprintf(stderr, "unknown step %s\n", word);
        abort();
    }
}

#endif
