/* From a journal to a finished profile. Full chunks are copied, not compressed again. */
#include "store/journal/state.h"
#include "store/output.h"

#include <fcntl.h>
#include <stdlib.h>

static bool put_chunks(const struct mprof_journal *journal, struct mprof_output *output,
                       struct mprof_error *error)
{
    struct mprof_bytes payload = {.data = mprof_resize(NULL, MPROF_MAX_PACKED_BYTES, 1)};
    bool ok = true;
    MPROF_EACH (place, &journal->chunks)
        ok = ok && mprof_journal_read_back(journal, place, &payload, error) &&
             mprof_output_put_chunk(output, journal->tables[place->record.table].layout, payload,
                                    error);
    free(payload.data);
    return ok;
}

static bool write_profile(struct mprof_journal *journal, const char *path,
                          struct mprof_error *error)
{
    struct mprof_output *output = mprof_output_create(path, MPROF_FILE_RANK, error);
    bool ok = output && put_chunks(journal, output, error);
    for (unsigned number = 0; ok && number < MPROF_TABLE_LIMIT; number++) {
        const struct mprof_journal_table *table = &journal->tables[number];
        if (!table->layout)
            continue;
        ok = table->layout->schema->use == MPROF_USE_STATE
                 ? mprof_output_append(output, number, table->state, table->state_rows, error)
                 : mprof_output_put_last(output, table->batch, error);
    }
    if (ok)
        return mprof_output_commit(output, error);
    mprof_output_discard(output);
    return false;
}

bool mprof_journal_finish(struct mprof_journal *journal, const char *path,
                          struct mprof_error *error)
{
    /* What a failed sync leaves out is still in memory, and `path` may be on another disk. */
    struct mprof_error ignored;
    mprof_journal_sync(journal, &ignored);
    return write_profile(journal, path, error);
}

bool mprof_journal_convert(const char *journal_path, const char *path, bool *damaged,
                           struct mprof_error *error)
{
    int descriptor = open(journal_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return MPROF_FAIL_ERRNO(error, "cannot read %s", journal_path);
    struct mprof_journal *journal = mprof_journal_around(journal_path, descriptor);
    bool ok = mprof_journal_replay(journal, damaged, error) && write_profile(journal, path, error);
    mprof_journal_close(journal);
    return ok;
}
