/* Strings and other definitions, which all threads send through one ring. */
#include "runtime/internal.h"

#include "common/string_set.h"

#include <string.h>

enum {
    LONGEST_STRING_BYTES = 256 << 10,
    LARGEST_FRAME_BYTES = 64 << 10,
    /* A program can invent names for ever. Past this the cache starts again, and a text may get
     * a second id. */
    STRING_CACHE_BYTES = 2 << 20,
    STRING_CACHE_ENTRY_BYTES = 96,
};

static struct mprof_producer producer;
static struct mprof_string_set cached_texts;
static struct mprof_map cached_ids = MPROF_MAP(uint32_t, uint32_t); /* by number in the set */
static size_t cached_bytes;

static void empty_cache(void)
{
    mprof_string_set_free(&cached_texts);
    mprof_map_free(&cached_ids);
    cached_bytes = 0;
}

void mprof_forget_definitions(void)
{
    producer = (struct mprof_producer){0};
    empty_cache();
}

static void *reserve(size_t bytes)
{
    /* No ring is in use in a forked child until it has attached. */
    if (!mprof_attachment.segment || !mprof_attachment.segment->rings_used)
        return NULL;
    if (!producer.ring)
        mprof_producer_open(&producer, MPROF_DEFINITION_RING, 0);
    return mprof_producer_reserve(&producer, bytes);
}

bool mprof_define(enum mprof_table table, const void *rows, size_t bytes)
{
    size_t most_bytes = LARGEST_FRAME_BYTES - LARGEST_FRAME_BYTES % mprof_schema(table)->row_bytes;
    mprof_lock();
    while (bytes > 0) {
        size_t part = bytes < most_bytes ? bytes : most_bytes;
        void *place = reserve(mprof_frame_bytes(part));
        if (!place)
            break;
        mprof_frame_write(place, table, rows, part);
        mprof_producer_publish(&producer, mprof_frame_bytes(part));
        rows = (const char *)rows + part;
        bytes -= part;
    }
    mprof_unlock();
    return bytes == 0;
}

/* The id and the text are published together, so that the two tables stay in step. */
static uint32_t define_string(const char *text, size_t length)
{
    size_t bytes =
        mprof_frame_bytes(sizeof(struct mprof_string_id_row)) + mprof_frame_bytes(length + 1);
    char *place = reserve(bytes);
    if (!place)
        return 0;
    struct mprof_string_id_row row = {mprof_new_id(MPROF_ID_STRING)};
    place = mprof_frame_write(place, MPROF_TABLE_STRING_IDS, &row, sizeof(row));
    mprof_frame_write(place, MPROF_TABLE_STRINGS, text, length + 1);
    place[sizeof(struct mprof_frame) + length] = '\0';
    mprof_producer_publish(&producer, bytes);
    return row.id;
}

uint32_t mprof_string(const char *text)
{
    if (!text || !*text)
        return 0;
    mprof_lock();
    if (cached_bytes > STRING_CACHE_BYTES)
        empty_cache();
    uint32_t number = mprof_string_set_add(&cached_texts, text), uncached = 0;
    uint32_t *id = number ? mprof_map_put(&cached_ids, &number) : NULL;
    if (!id)
        id = &uncached;
    if (!*id) {
        size_t length = strlen(text);
        cached_bytes += length + STRING_CACHE_ENTRY_BYTES;
        *id = define_string(text, length < LONGEST_STRING_BYTES ? length : LONGEST_STRING_BYTES);
    }
    uint32_t result = *id;
    mprof_unlock();
    return result;
}

void mprof_provenance(const char *key, const char *value)
{
    struct mprof_provenance_row row = {.key = mprof_string(key), .value = mprof_string(value)};
    mprof_define(MPROF_TABLE_PROVENANCE, &row, sizeof(row));
}
