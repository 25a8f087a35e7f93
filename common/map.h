/* A hash map with keys and values of fixed size. Keys compare as bytes, so zero their padding.
 * Not thread-safe. Safe inside the application: it reports a lack of memory. */
#ifndef MPROF_COMMON_MAP_H
#define MPROF_COMMON_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mprof_map {
    size_t key_bytes, value_bytes;
    size_t count, capacity;
    unsigned char *entries;
};

/* clang-format off */
#define MPROF_MAP(key_type, value_type) \
    {.key_bytes = sizeof(key_type), .value_bytes = sizeof(value_type)}
/* clang-format on */

uint64_t mprof_hash(const void *data, size_t bytes, uint64_t seed);

/* Values are aligned to 8 and move at the next put or remove. */
void *mprof_map_find(const struct mprof_map *map, const void *key);
void *mprof_map_put(struct mprof_map *map, const void *key); /* zeroed if new; NULL: no memory */
bool mprof_map_remove(struct mprof_map *map, const void *key);

/* The next value, in no order, or NULL. Start with `*position` 0. `key` may be NULL. */
void *mprof_map_next(const struct mprof_map *map, size_t *position, const void **key);

/* Leaves it empty and usable. */
void mprof_map_free(struct mprof_map *map);

#endif
