/* A preload under which no file system has locks or can take space ahead. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

__attribute__((visibility("default"))) int flock(int descriptor, int operation)
{
    (void)descriptor, (void)operation;
    errno = ENOLCK;
    return -1;
}

__attribute__((visibility("default"))) int fallocate(int descriptor, int mode, off_t offset,
                                                     off_t bytes)
{
    (void)descriptor, (void)mode, (void)offset, (void)bytes;
    errno = EOPNOTSUPP;
    return -1;
}
