#include "common/string_set.h"

#include <stdlib.h>
#include <string.h>

/* Texts with equal hashes take the following keys. Gives the text's key, or the first free one. */
static uint32_t locate(const struct mprof_string_set *set, const char *text, uint64_t *key)
{
    for (*key = mprof_hash(text, strlen(text), 0);; ++*key) {
        const uint32_t *number = mprof_map_find(&set->by_hash, key);
        if (!number)
            return 0;
        if (strcmp(set->texts[*number - 1], text) == 0)
            return *number;
    }
}

uint32_t mprof_string_set_find(const struct mprof_string_set *set, const char *text)
{
    uint64_t key;
    return locate(set, text, &key);
}

static bool make_room(struct mprof_string_set *set)
{
    if (set->count < set->capacity)
        return true;
    if (set->capacity > UINT32_MAX / 2)
        return false;
    uint32_t capacity = set->capacity ? 2 * set->capacity : 16;
    char **texts = reallocarray(set->texts, capacity, sizeof(*texts));
    if (!texts)
        return false;
    set->texts = texts;
    set->capacity = capacity;
    set->by_hash.key_bytes = sizeof(uint64_t);
    set->by_hash.value_bytes = sizeof(uint32_t);
    return true;
}

uint32_t mprof_string_set_add(struct mprof_string_set *set, const char *text)
{
    uint64_t key;
    uint32_t known = locate(set, text, &key);
    if (known || !*text || !make_room(set))
        return known;
    char *copy = strdup(text);
    uint32_t *number = copy ? mprof_map_put(&set->by_hash, &key) : NULL;
    if (!number) {
        free(copy);
        return 0;
    }
    set->texts[set->count++] = copy;
    return *number = set->count;
}

const char *mprof_string_set_text(const struct mprof_string_set *set, uint32_t number)
{
    return number >= 1 && number <= set->count ? set->texts[number - 1] : "";
}

void mprof_string_set_free(struct mprof_string_set *set)
{
    for (uint32_t i = 0; i < set->count; i++)
        free(set->texts[i]);
    free(set->texts);
    mprof_map_free(&set->by_hash);
    *set = (struct mprof_string_set){0};
}
