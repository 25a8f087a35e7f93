#include "tests/store/folder.h"
#include "tests/store/history.h"
#include "tests/store/samples.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static bool damaged;

/* These replace libc's, for the store and for HDF5, to bring about faults. */
static bool locks_unsupported;
static int64_t writes_until_fault = -1;
static int fault; /* an errno from then on, or 0 for SIGKILL in the middle of that write */

int flock(int descriptor, int operation)
{
    errno = ENOSYS;
    return locks_unsupported ? -1 : (int)syscall(SYS_flock, descriptor, operation);
}

ssize_t pwrite(int descriptor, const void *data, size_t bytes, off_t offset)
{
    if (writes_until_fault != 0) {
        writes_until_fault--;
        return syscall(SYS_pwrite64, descriptor, data, bytes, offset);
    }
    if (fault == 0) {
        syscall(SYS_pwrite64, descriptor, data, bytes / 2, offset);
        raise(SIGKILL);
    }
    errno = fault;
    return -1;
}

ssize_t pwrite64(int descriptor, const void *data, size_t bytes, off64_t offset)
{
    return pwrite(descriptor, data, bytes, offset);
}

static struct mprof_journal *create(void)
{
    struct mprof_journal *journal = mprof_journal_create("journal", &error);
    CHECK_THAT(journal, "%s", error.message);
    return journal;
}

static void clean_up(struct mprof_journal *journal)
{
    mprof_journal_close(journal);
    mprof_journal_remove("journal", "profile");
    unlink("profile");
}

static void finish(struct mprof_journal *journal)
{
    CHECK_THAT(mprof_journal_finish(journal, "profile", &error), "%s", error.message);
    CHECK_EQUAL(check_profile("profile"), mprof_journal_rows(journal, MPROF_TABLE_MPI_EVENTS));
    clean_up(journal);
}

static void live_until_killed(uint64_t seed, volatile int64_t *synced)
{
    struct mprof_journal *journal = create();
    writes_until_fault = (int64_t)seed * 2 + (int64_t)(scramble(seed) % 2);
    for (uint64_t step = 0;; step++) {
        CHECK(live_step(journal, step % 4 == 1 ? 15000 : scramble(seed + step) % 50));
        *synced = (int64_t)mprof_journal_rows(journal, MPROF_TABLE_MPI_EVENTS);
        if (step == 14)
            CHECK(mprof_journal_finish(journal, "profile", &error));
    }
}

/* The kills land in appends, syncs, a compaction and the finish. */
static void a_killed_writer_loses_nothing_synced(void)
{
    int64_t *synced =
        mmap(NULL, sizeof(*synced), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (uint64_t seed = 0; seed < 110; seed++) {
        *synced = 0;
        pid_t child = fork();
        if (child == 0)
            live_until_killed(seed, synced);
        int status;
        CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
        CHECK(!mprof_journal_is_live("journal"));
        int64_t events = check_journal("journal", &damaged);
        CHECK(events >= *synced && !damaged);
        CHECK(access("profile", F_OK) != 0 || check_profile("profile") > 0);

        struct mprof_journal *journal = mprof_journal_resume("journal", &error);
        CHECK_EQUAL(mprof_journal_rows(journal, MPROF_TABLE_MPI_EVENTS), events);
        CHECK(live_step(journal, 3000));
        finish(journal);
    }
}

static void an_idle_journal_stays_small(void)
{
    struct mprof_journal *journal = create();
    for (size_t second = 0; second < 20000; second++) {
        CHECK(live_step(journal, second % 10 == 0));
        CHECK(file_bytes("journal") < 100000);
    }
    CHECK(mprof_journal_is_live("journal"));
    CHECK_EQUAL(check_journal("journal", &damaged), 2000);
    finish(journal);
}

static void the_size_bound_holds_and_is_close(size_t step)
{
    const uint64_t limit = 1000000;
    struct mprof_journal *journal = create();
    while (mprof_journal_bytes(journal) < limit) {
        CHECK(live_step(journal, step));
        CHECK(file_bytes("journal") <= mprof_journal_bytes(journal));
    }
    uint64_t bound = mprof_journal_bytes(journal);
    CHECK(mprof_journal_finish(journal, "profile", &error));
    CHECK(file_bytes("profile") <= bound && file_bytes("profile") > limit * 2 / 3);
    clean_up(journal);
}

static void a_state_table_is_replaced_whole(void)
{
    static struct mprof_unstored_row rows[20000];
    static const size_t counts[] = {20000, 5, 0, 16384};
    rows[16383].calls = rows[19999].calls = rows[4].calls = 9;
    struct mprof_journal *journal = create();
    for (size_t i = 0; i < MPROF_COUNT(counts); i++) {
        mprof_journal_replace(journal, MPROF_TABLE_UNSTORED, rows, counts[i]);
        CHECK(mprof_journal_sync(journal, &error));
        mprof_journal_close(journal);
        journal = mprof_journal_resume("journal", &error);
        size_t count;
        const struct mprof_unstored_row *state =
            mprof_journal_state(journal, MPROF_TABLE_UNSTORED, &count);
        CHECK_EQUAL(count, counts[i]);
        CHECK(count == 0 || state[count - 1].calls == 9);
    }
    finish(journal);
}

static void a_failed_write_is_a_clean_error(int cause)
{
    struct mprof_journal *journal = create();
    CHECK(live_step(journal, 100));
    fault = cause;
    writes_until_fault = 1;
    CHECK(!live_step(journal, 20000));
    CHECK_EQUAL(error.system_error, cause);
    writes_until_fault = -1;
    CHECK_EQUAL(check_journal("journal", &damaged), 100);
    CHECK(live_step(journal, 500));
    for (int64_t allowed = 0; allowed < 1000; allowed++) {
        writes_until_fault = allowed;
        if (mprof_journal_finish(journal, "profile", &error))
            break;
        CHECK_THAT(error.system_error == cause, "%s", error.message);
        CHECK(access("profile", F_OK) != 0);
    }
    writes_until_fault = -1;
    finish(journal);
}

static void a_size_limit_leaves_room_for_the_state(void)
{
    struct rlimit before, limit;
    CHECK(getrlimit(RLIMIT_FSIZE, &before) == 0);
    limit = (struct rlimit){100000, before.rlim_max};
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    struct mprof_journal *journal = create();
    while (live_step(journal, 3000))
        continue;
    CHECK_EQUAL(error.system_error, EFBIG);
    mprof_journal_close(journal);
    journal = mprof_journal_resume("journal", &error);
    for (size_t second = 0; second < 40; second++)
        CHECK(live_step(journal, 0));

    for (limit.rlim_cur = 0; limit.rlim_cur < 30000; limit.rlim_cur += 1499) {
        CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
        bool finished = mprof_journal_finish(journal, "profile", &error);
        CHECK(setrlimit(RLIMIT_FSIZE, &before) == 0);
        CHECK_THAT(!finished && error.system_error == EFBIG, "%s", error.message);
    }
    finish(journal);
}

static void a_live_journal_is_not_taken(void)
{
    struct mprof_journal *journal = create();
    CHECK(!mprof_journal_create("journal", &error) && error.system_error == EEXIST);
    CHECK(!mprof_journal_resume("journal", &error) && error.system_error == EBUSY);
    finish(journal);
}

static void without_locks_age_tells(void)
{
    locks_unsupported = true;
    struct mprof_journal *journal = create();
    CHECK(live_step(journal, 10) && mprof_journal_is_live("journal"));
    const struct timeval long_ago[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
    CHECK(utimes("journal", long_ago) == 0 && !mprof_journal_is_live("journal"));
    finish(journal);
    locks_unsupported = false;
}

static void check_link(const char *path, const char *ending)
{
    struct mprof_reader *reader;
    CHECK_EQUAL(mprof_reader_open(path, &reader, &error), MPROF_OPENED);
    CHECK_CONTAINS(mprof_reader_journal(reader), ending);
    CHECK(access(mprof_reader_journal(reader), F_OK) == 0);
    mprof_reader_close(reader);
}

static void a_placeholder_finds_its_journal(void)
{
    CHECK(mkdir("old", 0700) == 0);
    write_file("old/near", "", 0);
    write_file("far", "", 0);
    struct mprof_placeholder near = {.host = "node", .journal_path = "old/near"};
    struct mprof_placeholder far = {.journal_path = "far"};
    CHECK(mprof_placeholder_create("old/a", &near, &error));
    CHECK(mprof_placeholder_create("old/b", &far, &error));
    CHECK(!mprof_placeholder_create("old/a", &far, &error) && error.system_error == EEXIST);
    CHECK(rename("old", "new") == 0);
    check_link("new/a", "/new/near");
    check_link("new/b", "/far");
    CHECK(rename("far", "new/far") == 0);
    check_link("new/b", "/new/far");
    static const char *const made[] = {"new/a", "new/b", "new/near", "new/far", "new"};
    for (size_t i = 0; i < MPROF_COUNT(made); i++)
        CHECK(remove(made[i]) == 0);
}

int main(void)
{
    char *folder = enter_folder();
    a_killed_writer_loses_nothing_synced();
    an_idle_journal_stays_small();
    the_size_bound_holds_and_is_close(400);
    the_size_bound_holds_and_is_close(10000);
    a_state_table_is_replaced_whole();
    a_live_journal_is_not_taken();
    without_locks_age_tells();
    a_placeholder_finds_its_journal();
    a_size_limit_leaves_room_for_the_state();
    a_failed_write_is_a_clean_error(ENOSPC);
    a_failed_write_is_a_clean_error(EDQUOT);
    leave_folder(folder);
    return 0;
}
