#include "launch/supervisor/parts.h"

#include "common/memory.h"
#include "launch/channel.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Found once, since the executable may be replaced while a long job runs. */
static const char *prefix(void)
{
    static char path[PATH_MAX];
    if (!*path && realpath("/proc/self/exe", path)) {
        *strrchr(path, '/') = '\0';
        char *slash = strrchr(path, '/');
        if (slash)
            slash[1] = '\0';
    }
    return path;
}

static char *find_part(const char *folder, const char *name)
{
    char *path = mprof_format("%s%s/%s", prefix(), folder, name);
    if (access(path, R_OK) == 0)
        return path;
    free(path);
    return NULL;
}

char *mprof_public_part(const char *name)
{
    return find_part("bin", name);
}

char *mprof_private_part(const char *name)
{
    return find_part(MPROF_PRIVATE_DIR, name);
}

static void close_descriptors_above(int highest_kept)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > highest_kept && descriptor != dirfd(folder))
            close(descriptor);
    }
    closedir(folder);
}

/* The launcher may have pinned the rank to one core. The kernel keeps us within the cpuset. */
static void widen_affinity(void)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof(all));
    sched_setaffinity(0, sizeof(all), &all);
}

/* A launcher waits until all who hold its pipes have closed them. */
static _Noreturn void become_helper(char *path, const char *name, int socket, bool own_session)
{
    if (own_session)
        setsid();
    else
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    widen_affinity();
    dup2(socket, MPROF_CHANNEL_DESCRIPTOR);
    fcntl(MPROF_CHANNEL_DESCRIPTOR, F_SETFD, 0);
    close_descriptors_above(MPROF_CHANNEL_DESCRIPTOR);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        dup2(null, standard);
    execl(path, name, (char *)NULL);
    _exit(127);
}

bool mprof_helper_start(struct mprof_helper *helper, const char *name, bool own_session,
                        struct mprof_error *error)
{
    int pair[2];
    char *path = mprof_private_part(name);
    if (!path)
        return MPROF_FAIL(error, "the installation lacks %s%s/%s", prefix(), MPROF_PRIVATE_DIR,
                          name);
    bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0;
    pid_t pid = paired ? fork() : -1;
    if (pid == 0)
        become_helper(path, name, pair[1], own_session);
    if (pid < 0)
        mprof_error_set(error, errno, "cannot start %s", name);
    free(path);
    if (paired)
        close(pair[1]);
    if (pid < 0) {
        if (paired)
            close(pair[0]);
        return false;
    }
    fcntl(pair[0], F_SETFL, O_NONBLOCK);
    *helper = (struct mprof_helper){pid, pair[0]};
    return true;
}

int mprof_part_run(char *const *arguments, int output)
{
    pid_t pid = fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(output, STDOUT_FILENO);
        execv(arguments[0], arguments);
        _exit(127);
    }
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFEXITED(status))
        return -1;
    return WEXITSTATUS(status);
}
