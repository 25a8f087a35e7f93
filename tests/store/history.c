#include "tests/store/history.h"

#include "common/memory.h"
#include "tests/store/samples.h"
#include "tests/support/check.h"

#include <sys/stat.h>
#include <unistd.h>

struct mprof_error error;

bool live_step(struct mprof_journal *journal, size_t events)
{
    uint64_t first = mprof_journal_rows(journal, MPROF_TABLE_MPI_EVENTS);
    struct mprof_mpi_event_row *rows = mprof_allocate(events + 1, sizeof(*rows));
    for (size_t i = 0; i < events; i++)
        rows[i] = sample_event(first + i);
    bool ok = mprof_journal_append(journal, MPROF_TABLE_MPI_EVENTS, rows, events, &error);
    free(rows);
    static struct mprof_rank_row rank;
    rank.end = (int64_t)mprof_journal_rows(journal, MPROF_TABLE_MPI_EVENTS);
    rank.heartbeat_wall++;
    mprof_journal_replace(journal, MPROF_TABLE_RANKS, &rank, 1);
    return ok && mprof_journal_sync(journal, &error);
}

static int64_t check_events(struct mprof_reader *reader)
{
    struct mprof_cursor *cursor =
        mprof_cursor_open(reader, MPROF_TABLE_MPI_EVENTS, MPROF_ALL_COLUMNS);
    const void *rows;
    size_t count, position = 0;
    bool ok;
    while ((ok = mprof_cursor_next(cursor, &rows, &count, &error)) && count > 0) {
        for (size_t i = 0; i < count; i++, position++) {
            struct mprof_mpi_event_row expected = sample_event(position);
            CHECK_THAT(
                memcmp((const char *)rows + i * sizeof(expected), &expected, sizeof(expected)) == 0,
                "row %zu is wrong", position);
        }
    }
    mprof_cursor_close(cursor);
    return ok ? (int64_t)position : -1;
}

int64_t check_profile(const char *path)
{
    struct mprof_reader *reader;
    if (mprof_reader_open(path, &reader, &error) != MPROF_OPENED)
        return -1;
    int64_t events = check_events(reader);
    void *ranks = NULL;
    size_t count;
    if (!mprof_reader_load(reader, MPROF_TABLE_RANKS, &ranks, &count, &error))
        events = -1;
    if (events >= 0)
        CHECK_EQUAL(count > 0 ? ((struct mprof_rank_row *)ranks)->end : 0, events);
    free(ranks);
    mprof_reader_close(reader);
    return events;
}

int64_t check_journal(const char *path, bool *damaged)
{
    if (!mprof_journal_convert(path, "converted.h5", damaged, &error))
        return -1;
    int64_t events = check_profile("converted.h5");
    CHECK_THAT(events >= 0, "%s", error.message);
    unlink("converted.h5");
    return events;
}

size_t file_bytes(const char *path)
{
    struct stat status;
    CHECK(stat(path, &status) == 0);
    return (size_t)status.st_size;
}

unsigned char *read_file(const char *path, size_t *bytes)
{
    *bytes = file_bytes(path);
    unsigned char *data = mprof_allocate(*bytes, 1);
    FILE *file = fopen(path, "rb");
    CHECK(file && fread(data, 1, *bytes, file) == *bytes && fclose(file) == 0);
    return data;
}

void write_file(const char *path, const void *data, size_t bytes)
{
    unlink(path);
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}
