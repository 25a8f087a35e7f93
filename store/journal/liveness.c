/* Telling whether a journal has a writer. A held lock proves that it has. A free one proves the
 * opposite only on the writer's own node: many cluster file systems keep locks node by node. */
#include "store/codec/deflate.h"
#include "store/files.h"
#include "store/journal/state.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    SILENCE_SECONDS = 10,
    LOCK_ATTEMPTS = 50,
    LOCK_PAUSE_US = 2000,
};

/* Never 0. */
static uint64_t this_node(void)
{
    char name[256] = "";
    gethostname(name, sizeof(name) - 1);
    return UINT64_C(1) << 32 | mprof_crc32(0, name, strlen(name));
}

bool mprof_journal_lock(int descriptor, uint64_t *lock_node)
{
    *lock_node = 0;
    /* mprof_journal_is_live holds the lock for a moment. */
    for (unsigned attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
            *lock_node = this_node();
            return true;
        }
        if (errno != EWOULDBLOCK)
            return true;
        usleep(LOCK_PAUSE_US);
    }
    return false;
}

static bool has_writer(int descriptor)
{
    bool unlocked = flock(descriptor, LOCK_SH | LOCK_NB) == 0;
    if (!unlocked && errno == EWOULDBLOCK)
        return true;
    flock(descriptor, LOCK_UN);
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    struct mprof_record_file file = {.descriptor = descriptor, .size = (uint64_t)status.st_size};
    struct mprof_record sync;
    if (unlocked && mprof_records_find_sync(&file, sizeof(struct mprof_journal_header), &sync) &&
        sync.value == this_node())
        return false;
    return time(NULL) - status.st_mtime < SILENCE_SECONDS;
}

bool mprof_journal_is_live(const char *journal_path)
{
    int descriptor = open(journal_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    /* A writer that compacts its journal lets go of the old file. */
    bool live = has_writer(descriptor) ||
                (!mprof_names_file(journal_path, descriptor) && access(journal_path, F_OK) == 0);
    close(descriptor);
    return live;
}

void mprof_journal_remove(const char *journal_path, const char *path)
{
    mprof_draft_remove_abandoned(path);
    mprof_draft_remove_abandoned(journal_path);
    unlink(journal_path);
}
