/* Over UCX's TCP, MPI_Finalize of MPICH before 4.2 hangs if one rank still drives MPI while another
 * has entered it (pmodels/mpich#6596). The exchange would do just that. */
#include "pmpi/clock_hazard.h"

#include "pmpi/abi/real.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

enum {
    VERSION_BYTES = 8192 /* the largest MPI_MAX_LIBRARY_VERSION_STRING of any MPI */
};

static bool is_affected(const char *version)
{
    static const char label[] = "MPICH Version:";
    if (strncmp(version, label, strlen(label)) != 0 || !strstr(version, "ch4:ucx"))
        return false;
    char *rest;
    long major = strtol(version + strlen(label), &rest, 10);
    return major < 4 || (major == 4 && *rest == '.' && strtol(rest + 1, NULL, 10) < 2);
}

static bool mpi_is_affected(void)
{
    char *version = calloc(VERSION_BYTES + 1, 1);
    int length;
    bool affected = version && mprof_real.Get_library_version(version, &length) == MPI_SUCCESS &&
                    is_affected(version);
    free(version);
    return affected;
}

static bool has_rdma_device(void)
{
    glob_t found;
    bool any = glob("/sys/class/infiniband/*", GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

/* UCX_TLS lists the transports to use, or after ^ those to avoid. */
static bool may_use_tcp(bool several_nodes)
{
    const char *transports = getenv("UCX_TLS");
    if (transports && *transports && *transports != '^' && strcmp(transports, "all") != 0)
        return strstr(transports, "tcp");
    return several_nodes && !has_rdma_device();
}

bool mprof_clock_exchange_may_hang(bool several_nodes)
{
    return may_use_tcp(several_nodes) && mpi_is_affected();
}
