/* How large a journal may grow. Disk space is taken ahead of need, so that when the disk fills,
 * there is still room to say so and to keep the totals. */
#ifndef MPROF_LAUNCH_WRITER_SPACE_H
#define MPROF_LAUNCH_WRITER_SPACE_H

#include <stdbool.h>
#include <stdint.h>

struct mprof_space {
    const char *path;
    int descriptor;
    uint64_t limit, secured;
    bool limit_is_imposed; /* by RLIMIT_FSIZE, and not by --max-size */
    int refusal;           /* errno, if the disk has refused more */
};

/* `max_bytes` is 0 for no limit. */
void mprof_space_open(struct mprof_space *space, const char *path, uint64_t max_bytes);

/* The bytes that may be added to `used`. Where the file system cannot take space ahead, a full
 * disk shows only when a write fails. */
uint64_t mprof_space_room(struct mprof_space *space, uint64_t used);

/* After a sync, which may have replaced the file by a compacted one. */
void mprof_space_follow(struct mprof_space *space);
void mprof_space_close(struct mprof_space *space);

#endif
