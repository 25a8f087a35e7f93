#include "store/journal.h"

#include "store/journal_link.h"
#include "store/output.h"

#include <stdlib.h>
#include <string.h>

static bool add_string(struct mprof_output *output, uint32_t id, const char *text, uint32_t *field,
                       struct mprof_error *error)
{
    *field = text && text[0] ? id : 0;
    const struct mprof_string_id_row row = {id};
    return *field == 0 ||
           (mprof_output_append(output, MPROF_TABLE_STRING_IDS, &row, 1, error) &&
            mprof_output_append(output, MPROF_TABLE_STRINGS, text, strlen(text) + 1, error));
}

bool mprof_placeholder_create(const char *path, const struct mprof_placeholder *placeholder,
                              struct mprof_error *error)
{
    char *link = mprof_journal_link_make(path, placeholder->journal_path);
    struct mprof_output *output = mprof_output_create_placeholder(path, link, error);
    free(link);
    if (!output)
        return false;
    struct mprof_rank_row rank = placeholder->rank;
    if (add_string(output, 1, placeholder->host, &rank.host, error) &&
        add_string(output, 2, placeholder->run_id, &rank.run_id, error) &&
        add_string(output, 3, placeholder->launcher, &rank.launcher, error) &&
        mprof_output_append(output, MPROF_TABLE_RANKS, &rank, 1, error))
        return mprof_output_commit(output, error);
    mprof_output_discard(output);
    return false;
}
