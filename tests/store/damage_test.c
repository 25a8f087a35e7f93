/* Cut and bit-flipped files give an error or the right rows. An argument multiplies the trials. */
#include "tests/store/folder.h"
#include "tests/store/history.h"
#include "tests/store/samples.h"

static const size_t steps[] = {0, 3, 700, 16000, 1, 200};
enum {
    STEPS = MPROF_COUNT(steps)
};

/* Where each step's sync ends, and the events up to it. */
static size_t sync_ends[STEPS];
static int64_t sync_events[STEPS];

static void write_originals(void)
{
    struct mprof_journal *journal = mprof_journal_create("journal", &error);
    for (size_t i = 0; i < STEPS; i++) {
        CHECK(live_step(journal, steps[i]));
        sync_ends[i] = file_bytes("journal");
        sync_events[i] = (int64_t)mprof_journal_rows(journal, MPROF_TABLE_MPI_EVENTS);
    }
    CHECK(mprof_journal_finish(journal, "profile", &error));
    mprof_journal_close(journal);
}

static int64_t events_before(size_t offset)
{
    int64_t events = offset < 16 ? -1 : 0;
    for (size_t i = 0; i < STEPS && sync_ends[i] <= offset; i++)
        events = sync_events[i];
    return events;
}

static void write_flipped(unsigned char *data, size_t bytes, size_t bit)
{
    data[bit / 8] ^= 1U << bit % 8;
    write_file("hurt", data, bytes);
    data[bit / 8] ^= 1U << bit % 8;
}

static void journal_stops_at_the_last_whole_sync(size_t trials)
{
    size_t bytes;
    unsigned char *data = read_file("journal", &bytes);
    for (size_t trial = 0; trial < trials; trial++) {
        size_t near_sync = sync_ends[trial / 2 % STEPS] - trial / 2 / STEPS % 30;
        size_t offset = trial < 4 ? trial * 5 : trial % 2 ? scramble(trial) % bytes : near_sync;
        bool damaged = false;
        write_file("hurt", data, offset);
        CHECK_EQUAL(check_journal("hurt", &damaged), events_before(offset));
        CHECK(!damaged);

        write_flipped(data, bytes, offset * 8 + trial % 8);
        CHECK_EQUAL(check_journal("hurt", &damaged), events_before(offset));
        if (offset >= 16 && offset < sync_ends[STEPS - 1])
            CHECK(damaged);
    }
    free(data);
}

static void profile_is_right_or_refused(size_t trials)
{
    size_t bytes, refused = 0;
    unsigned char *data = read_file("profile", &bytes);
    for (size_t trial = 0; trial < trials; trial++) {
        write_flipped(data, bytes, trial < 400 ? trial : scramble(trial) % (bytes * 8));
        int64_t events = check_profile("hurt");
        CHECK_THAT(events == -1 || events == sync_events[STEPS - 1], "trial %zu", trial);
        refused += events == -1;
        if (trial % 20 == 0) {
            write_file("hurt", data, scramble(trial) % bytes);
            CHECK_EQUAL(check_profile("hurt"), -1);
        }
    }
    CHECK(refused > trials / 2);
    free(data);
}

int main(int argc, char **argv)
{
    size_t scale = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    char *folder = enter_folder();
    write_originals();
    journal_stops_at_the_last_whole_sync(120 * scale);
    profile_is_right_or_refused(2000 * scale);
    CHECK(unlink("hurt") == 0 && unlink("journal") == 0 && unlink("profile") == 0);
    leave_folder(folder);
    return 0;
}
