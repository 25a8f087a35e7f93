#include "merge/input/scratch.h"

#include "common/memory.h"
#include "merge/spill/temporary.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void remove_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

/* The cleaner makes the folder itself, once no signal for the parent or its group can reach it,
 * so at no moment is there a folder that nobody would remove. */
static _Noreturn void clean_up_after_parent(char *template, int lifeline)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    int failure = mkdtemp(template) ? 0 : errno;
    send(lifeline, &failure, sizeof(failure), MSG_NOSIGNAL);
    if (!failure) {
        send(lifeline, template, strlen(template), MSG_NOSIGNAL);
        char ignored;
        while (read(lifeline, &ignored, 1) > 0)
            ;
        remove_folder(template);
    }
    _exit(0);
}

static bool make_folder(struct mprof_scratch *scratch, struct mprof_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return MPROF_FAIL_ERRNO(error, "cannot make a temporary folder");
    scratch->folder = mprof_format("%s/mprof-merge-XXXXXX", mprof_temporary_folder());
    scratch->lifeline = ends[0];
    scratch->cleaner = fork();
    if (scratch->cleaner == 0) {
        close(ends[0]);
        clean_up_after_parent(scratch->folder, ends[1]);
    }
    int failure = scratch->cleaner < 0 ? errno : ECHILD;
    close(ends[1]);
    ssize_t length = (ssize_t)strlen(scratch->folder);
    if (recv(ends[0], &failure, sizeof(failure), MSG_WAITALL) > 0 && !failure &&
        recv(ends[0], scratch->folder, (size_t)length, MSG_WAITALL) == length)
        return true;
    mprof_scratch_remove(scratch);
    errno = failure;
    return MPROF_FAIL_ERRNO(error, "cannot make a temporary folder in %s (set TMPDIR to another)",
                            mprof_temporary_folder());
}

char *mprof_scratch_name(struct mprof_scratch *scratch, struct mprof_error *error)
{
    if (!scratch->folder && !make_folder(scratch, error))
        return NULL;
    return mprof_format("%s/%u.h5", scratch->folder, scratch->names++);
}

void mprof_scratch_remove(struct mprof_scratch *scratch)
{
    if (!scratch->folder)
        return;
    close(scratch->lifeline);
    while (scratch->cleaner > 0 && waitpid(scratch->cleaner, NULL, 0) < 0 && errno == EINTR)
        ;
    free(scratch->folder);
    *scratch = (struct mprof_scratch){0};
}
