#include "merge/input/rank_strings.h"

#include <stdlib.h>
#include <string.h>

bool mprof_rank_strings_load(struct mprof_rank_strings *strings, struct mprof_reader *reader,
                             struct mprof_error *error)
{
    void *text = NULL, *rows = NULL;
    size_t bytes = 0, count = 0;
    if (!mprof_reader_load(reader, MPROF_TABLE_STRINGS, &text, &bytes, error))
        return false;
    if (!mprof_reader_load(reader, MPROF_TABLE_STRING_IDS, &rows, &count, error)) {
        free(text);
        return false;
    }
    *strings = (struct mprof_rank_strings){
        .items = mprof_allocate(count, sizeof(*strings->items)),
        .text = mprof_resize(text, bytes + 1, 1),
        .text_bytes = bytes + 1,
    };
    strings->text[bytes] = '\0';
    const struct mprof_string_id_row *ids = rows;
    for (size_t at = 0; at < bytes && strings->count < count; strings->count++) {
        strings->items[strings->count] = (struct mprof_rank_string){ids[strings->count].id, at};
        at += strlen(strings->text + at) + 1;
    }
    free(rows);
    return true;
}

void mprof_rank_strings_free(struct mprof_rank_strings *strings)
{
    free(strings->items);
    free(strings->text);
    *strings = (struct mprof_rank_strings){0};
}

const char *mprof_rank_strings_find(const struct mprof_rank_strings *strings, uint32_t id)
{
    MPROF_EACH (string, strings)
        if (id && string->id == id)
            return strings->text + string->offset;
    return "";
}
