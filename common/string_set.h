/* Distinct texts, numbered from 1 in order of arrival; 0 is the empty text. Zeroed is empty.
 * Not thread-safe. Safe inside the application: it reports a lack of memory. */
#ifndef MPROF_COMMON_STRING_SET_H
#define MPROF_COMMON_STRING_SET_H

#include "common/map.h"

struct mprof_string_set {
    struct mprof_map by_hash;
    char **texts;
    uint32_t count, capacity; /* the highest number is `count` */
};

/* The text's number. 0 also if it is not there, or could not be added. */
uint32_t mprof_string_set_find(const struct mprof_string_set *set, const char *text);
uint32_t mprof_string_set_add(struct mprof_string_set *set, const char *text);

/* Valid until the set is freed. "" for an unknown number. */
const char *mprof_string_set_text(const struct mprof_string_set *set, uint32_t number);

void mprof_string_set_free(struct mprof_string_set *set);

#endif
