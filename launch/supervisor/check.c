#include "launch/supervisor/check.h"

#include "common/rows/job.h"
#include "launch/output_name.h"
#include "launch/supervisor/ancestry.h"
#include "launch/supervisor/roster.h"
#include "launch/supervisor/say.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE(label, format) "%-10s" format "\n", label ":"

static void check_rank(const struct mprof_launcher_info *launcher)
{
    if (!launcher->name[0]) {
        printf(LINE("launcher", "none; for a parallel job, run: mpirun -np 4 mprof ./app"));
        printf(LINE("rank", "0"));
        return;
    }
    struct mprof_identity identity = mprof_identity_of(getpid(), launcher);
    printf(LINE("launcher", "%s, run %s"), launcher->name,
           identity.run_id[0] ? identity.run_id : "without an id; give each run its own folder");
    if (launcher->size)
        printf(LINE("rank", "%d of %d"), launcher->rank, launcher->size);
    else
        printf(LINE("rank", "%d"), launcher->rank);
}

static void check_output(const struct mprof_config *config,
                         const struct mprof_launcher_info *launcher)
{
    char prepared[PATH_MAX], path[PATH_MAX], copy[PATH_MAX];
    struct mprof_error error;
    if (!mprof_rank_pattern(config->output, launcher, getpid(), environ, prepared, &error) ||
        !mprof_name_expand(prepared, launcher->rank, path, &error)) {
        printf(LINE("output", "%s"), error.message);
        return;
    }
    char *folder = dirname(memcpy(copy, path, sizeof(copy)));
    while (access(folder, F_OK) != 0 && strlen(folder) > 1)
        folder = dirname(folder);
    if (access(folder, W_OK | X_OK) == 0)
        printf(LINE("output", "%s"), path);
    else
        printf(LINE("output", "%s, but '%s' is not writable; choose another with -o"), path,
               folder);
}

static void check_part(const char *label, const char *name, char *argument, const char *absent)
{
    char *path = mprof_private_part(name);
    fflush(stdout);
    if (!path)
        printf("%-10s%s\n", label, absent);
    else if (mprof_part_run((char *[]){path, argument, NULL}, STDOUT_FILENO) < 0)
        printf("%-10sthe check itself crashed\n", label);
    free(path);
}

int mprof_check(const struct mprof_config *config)
{
    char *program = NULL;
    struct mprof_error error;
    int status = config->command[0] ? mprof_program_find(config->command[0], &program, &error) : 0;
    if (status) {
        mprof_say("%s", error.message);
        return status;
    }
    struct mprof_launcher_info launcher;
    mprof_launcher_detect(&launcher);
    printf(LINE("mprof", "%s"), MPROF_VERSION);
    check_rank(&launcher);
    printf(LINE("clock", "%s"),
           config->settings.clock == MPROF_CLOCK_TSC ? "tsc" : "monotonic (CLOCK_MONOTONIC_RAW)");
    check_output(config, &launcher);
    check_part("MPI:", "mprof-check-mpi", program,
               "not built in; install an MPI's headers and build mprof again");
    check_part("CUDA:", "mprof-check-cuda", NULL,
               "not built in; install the CUDA toolkit with CUPTI and build mprof again");
    free(program);
    return 0;
}
