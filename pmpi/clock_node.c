/* Names of abstract Unix sockets serve as flags: only one process can hold each, and they vanish
 * with it. Nothing is ever sent to them. The first rank of each domain takes the domain's name, and
 * then "first" or, if another domain has that, "second". */
#include "pmpi/clock_node.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int held[2] = {-1, -1};

typedef int socket_action(int socket, const struct sockaddr *address, socklen_t length);

/* A socket on which the action has succeeded, or -1. */
static int open_flag(socket_action *action, uint64_t job, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
                          "mprof-clock.%u.%" PRIx64 ".%s", getuid(), job, name);
    int flag = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (flag >= 0 &&
        action(flag, (const struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) != 0) {
        close(flag);
        return -1;
    }
    return flag;
}

/* With _GNU_SOURCE, bind and connect themselves take a union. */
static int take(int flag, const struct sockaddr *address, socklen_t length)
{
    return bind(flag, address, length);
}

static int find(int flag, const struct sockaddr *address, socklen_t length)
{
    return connect(flag, address, length);
}

void mprof_clock_node_announce(uint64_t job, uint64_t domain)
{
    char name[17];
    snprintf(name, sizeof(name), "%" PRIx64, domain);
    held[0] = open_flag(take, job, name);
    if (held[0] >= 0)
        held[1] = open_flag(take, job, "first");
    if (held[0] >= 0 && held[1] < 0)
        held[1] = open_flag(take, job, "second");
}

bool mprof_clock_node_is_mixed(uint64_t job)
{
    int flag = open_flag(find, job, "second");
    if (flag >= 0)
        close(flag);
    return flag >= 0;
}

void mprof_clock_node_withdraw(void)
{
    for (int i = 0; i < 2; i++) {
        if (held[i] >= 0)
            close(held[i]);
        held[i] = -1;
    }
}
