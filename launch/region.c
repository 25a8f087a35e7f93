#include "launch/region.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

static bool create_memfd(struct mprof_region *region, size_t bytes)
{
    int descriptor = memfd_create("mprof", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0)
        return false;
    if (ftruncate(descriptor, (off_t)bytes) == 0 &&
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return mprof_region_map(region, descriptor, -1, bytes);
    int cause = errno;
    close(descriptor);
    errno = cause;
    return false;
}

static bool create_system_v(struct mprof_region *region, size_t bytes)
{
    int shm = shmget(IPC_PRIVATE, bytes, IPC_CREAT | SHM_NORESERVE | 0600);
    if (shm < 0)
        return false;
    bool mapped = mprof_region_map(region, -1, shm, bytes);
    int cause = errno;
    /* Linux lets others attach until the last user has left. */
    shmctl(shm, IPC_RMID, NULL);
    errno = cause;
    return mapped;
}

bool mprof_region_create(struct mprof_region *region, size_t bytes, bool system_v,
                         struct mprof_error *error)
{
    return (system_v ? create_system_v(region, bytes) : create_memfd(region, bytes)) ||
           MPROF_FAIL_ERRNO(error, "cannot create shared memory");
}

bool mprof_region_map(struct mprof_region *region, int descriptor, int shm, size_t bytes)
{
    void *memory = shm >= 0 ? shmat(shm, NULL, 0)
                            : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED) {
        int cause = errno;
        if (descriptor >= 0)
            close(descriptor);
        errno = cause;
        return false;
    }
    *region = (struct mprof_region){descriptor, shm, memory, bytes};
    return true;
}

void mprof_region_close(struct mprof_region *region)
{
    if (!region->memory)
        return;
    if (region->shm >= 0) {
        shmdt(region->memory);
    } else {
        munmap(region->memory, region->bytes);
        close(region->descriptor);
    }
    *region = (struct mprof_region){.descriptor = -1, .shm = -1};
}

int mprof_region_lend(const struct mprof_region *region)
{
    char path[40];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", region->descriptor);
    int lent = open(path, O_RDWR | O_CLOEXEC);
    if (lent >= 0 && flock(lent, LOCK_SH | LOCK_NB) != 0) {
        close(lent);
        return -1;
    }
    return lent;
}

bool mprof_region_returned(const struct mprof_region *region)
{
    return flock(region->descriptor, LOCK_EX | LOCK_NB) == 0;
}
