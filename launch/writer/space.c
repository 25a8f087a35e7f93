#include "launch/writer/space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_STEP_BYTES = 2 << 20,
    SMALLEST_STEP_BYTES = 32 << 10,
};

void mprof_space_open(struct mprof_space *space, const char *path, uint64_t max_bytes)
{
    struct rlimit file_size;
    getrlimit(RLIMIT_FSIZE, &file_size);
    uint64_t limit = max_bytes ? max_bytes : UINT64_MAX;
    bool imposed = file_size.rlim_cur < limit;
    *space = (struct mprof_space){.path = path,
                                  .descriptor = open(path, O_WRONLY | O_CLOEXEC),
                                  .limit = imposed ? file_size.rlim_cur : limit,
                                  .limit_is_imposed = imposed};
}

static bool secure(struct mprof_space *space, uint64_t bytes)
{
    bytes = bytes < space->limit ? bytes : space->limit;
    if (bytes <= space->secured)
        return true;
    bool taken = fallocate(space->descriptor, FALLOC_FL_KEEP_SIZE, (off_t)space->secured,
                           (off_t)(bytes - space->secured)) == 0;
    space->refusal = !taken && (errno == ENOSPC || errno == EDQUOT) ? errno : 0;
    if (!space->refusal)
        space->secured = bytes;
    return !space->refusal;
}

uint64_t mprof_space_room(struct mprof_space *space, uint64_t used)
{
    /* Little at first: a job has many ranks, and most of a small disk would lie idle. */
    uint64_t step = used < LARGEST_STEP_BYTES ? used : LARGEST_STEP_BYTES;
    while (space->secured < used + step / 2 && !secure(space, used + step) &&
           step > SMALLEST_STEP_BYTES)
        step /= 2;
    return space->secured > used ? space->secured - used : 0;
}

void mprof_space_follow(struct mprof_space *space)
{
    struct stat status;
    if (fstat(space->descriptor, &status) == 0 && status.st_nlink > 0)
        return;
    uint64_t secured = space->secured;
    mprof_space_close(space);
    space->descriptor = open(space->path, O_WRONLY | O_CLOEXEC);
    space->secured = 0;
    secure(space, secured);
}

void mprof_space_close(struct mprof_space *space)
{
    if (space->descriptor >= 0)
        close(space->descriptor);
}
