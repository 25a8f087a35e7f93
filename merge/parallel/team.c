#include "merge/parallel/team.h"

#include "common/launcher.h"
#include "common/memory.h"

#include <assert.h>
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAMILY_VARIABLE "MPROF_MERGE_MPI"

static char *module_path(const char *family)
{
    char program[PATH_MAX];
    return mprof_format("%s/%s/mprof-merge-%s.so",
                        realpath("/proc/self/exe", program) ? dirname(program) : ".",
                        MPROF_MODULE_DIR, family);
}

static const char *choose_family(const char *launcher)
{
    const char *chosen = getenv(FAMILY_VARIABLE);
    if (chosen && *chosen)
        return chosen;
    if (strcmp(launcher, "hydra") == 0 || strcmp(launcher, "mvapich") == 0 ||
        strcmp(launcher, "pals") == 0)
        return "mpich";
    /* Other launchers, such as srun, serve either. */
    char *path = module_path("openmpi");
    bool open_mpi = strcmp(launcher, "openmpi") == 0 || access(path, F_OK) == 0;
    free(path);
    return open_mpi ? "openmpi" : "mpich";
}

static const struct mprof_transport *load_transport(const char *family, struct mprof_error *error)
{
    char *path = module_path(family);
    /* Global, because Open MPI's plug-ins expect its symbols there. */
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    const struct mprof_transport *transport = module ? dlsym(module, MPROF_TRANSPORT_SYMBOL) : NULL;
    if (!transport)
        mprof_error_set(error, 0,
                        "--parallel cannot use %s (%s): build mprof with that MPI's mpicc on PATH, "
                        "or merge without --parallel",
                        family, dlerror());
    free(path);
    return transport;
}

struct mprof_team *mprof_team_join(struct mprof_error *error)
{
    struct mprof_launcher_info launcher;
    mprof_launcher_detect(&launcher);
    const char *family = choose_family(launcher.name);
    const struct mprof_transport *transport = load_transport(family, error);
    if (!transport)
        return NULL;
    struct mprof_team *team = mprof_allocate(1, sizeof(*team));
    team->transport = transport;
    transport->start(&team->rank, &team->size);
    if (team->size > 1 || launcher.size <= 1)
        return team;
    mprof_team_leave(team);
    mprof_error_set(
        error, 0,
        "--parallel: the launcher started %d processes, but %s sees one: set " FAMILY_VARIABLE
        " to the launcher's MPI, openmpi or mpich",
        launcher.size, family);
    return NULL;
}

void mprof_team_leave(struct mprof_team *team)
{
    team->transport->stop();
    free(team);
}

void mprof_team_send(const struct mprof_team *team, int to, struct mprof_parcel *parcel)
{
    team->transport->send(to, &parcel->bytes, sizeof(parcel->bytes));
    team->transport->send(to, parcel->data, parcel->bytes);
    parcel->bytes = parcel->taken = 0;
}

void mprof_team_receive(const struct mprof_team *team, int from, struct mprof_parcel *parcel)
{
    size_t bytes;
    team->transport->receive(from, &bytes, sizeof(bytes));
    parcel->bytes = parcel->taken = 0;
    team->transport->receive(from, mprof_parcel_extend(parcel, bytes), bytes);
}

void mprof_team_broadcast(const struct mprof_team *team, int from, struct mprof_parcel *parcel)
{
    size_t bytes = parcel->bytes;
    team->transport->broadcast(from, &bytes, sizeof(bytes));
    parcel->bytes = parcel->taken = 0;
    team->transport->broadcast(from, mprof_parcel_extend(parcel, bytes), bytes);
}

bool mprof_team_agree(const struct mprof_team *team, bool ok, struct mprof_error *error)
{
    struct mprof_parcel parcel = {0};
    if (team->rank != MPROF_LEADER) {
        if (!ok)
            MPROF_PUT(&parcel, *error);
        mprof_team_send(team, MPROF_LEADER, &parcel);
    }
    for (int from = 1; team->rank == MPROF_LEADER && from < team->size; from++) {
        mprof_team_receive(team, from, &parcel);
        if (ok && parcel.bytes)
            MPROF_TAKE(&parcel, *error);
        ok = ok && !parcel.bytes;
    }
    free(parcel.data);
    bool all_ok = ok;
    team->transport->broadcast(MPROF_LEADER, &all_ok, sizeof(all_ok));
    return ok && all_ok;
}

size_t mprof_team_first(const struct mprof_team *team, int rank, size_t count)
{
    return count * (size_t)rank / (size_t)team->size;
}

void *mprof_parcel_extend(struct mprof_parcel *parcel, size_t bytes)
{
    if (!parcel->data || parcel->capacity - parcel->bytes < bytes) {
        parcel->capacity += parcel->capacity + bytes + 1;
        parcel->data = mprof_resize(parcel->data, parcel->capacity, 1);
    }
    parcel->bytes += bytes;
    return parcel->data + parcel->bytes - bytes;
}

void mprof_parcel_put(struct mprof_parcel *parcel, const void *data, size_t bytes)
{
    if (bytes)
        memcpy(mprof_parcel_extend(parcel, bytes), data, bytes);
}

void mprof_parcel_take(struct mprof_parcel *parcel, void *data, size_t bytes)
{
    assert(bytes <= parcel->bytes - parcel->taken);
    memcpy(data, parcel->data + parcel->taken, bytes);
    parcel->taken += bytes;
}

void mprof_parcel_put_array(struct mprof_parcel *parcel, const void *items, size_t count,
                            size_t item_bytes)
{
    MPROF_PUT(parcel, count);
    mprof_parcel_put(parcel, items, count * item_bytes);
}

void *mprof_parcel_take_array(struct mprof_parcel *parcel, size_t *count, size_t item_bytes)
{
    MPROF_TAKE(parcel, *count);
    if (!*count)
        return NULL;
    void *items = mprof_resize(NULL, *count, item_bytes);
    mprof_parcel_take(parcel, items, *count * item_bytes);
    return items;
}

void mprof_parcel_put_text(struct mprof_parcel *parcel, const char *text)
{
    mprof_parcel_put_array(parcel, text, text ? strlen(text) + 1 : 0, 1);
}

char *mprof_parcel_take_text(struct mprof_parcel *parcel)
{
    size_t bytes;
    return mprof_parcel_take_array(parcel, &bytes, 1);
}
