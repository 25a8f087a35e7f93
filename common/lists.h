/* Lists of ranks and GPUs. Blanks, empty entries and the case of `GPU-` do not matter.
 * Nothing is allocated, so the same code serves inside the application. */
#ifndef MPROF_COMMON_LISTS_H
#define MPROF_COMMON_LISTS_H

#include "common/error.h"

#include <stddef.h>
#include <stdint.h>

#define MPROF_LIST_ENTRY_BYTES 320

/* Copies the next entry of a comma-separated list, trimmed, and advances. False at the end.
 * An entry that is too long is cut and ends in "...". */
bool mprof_list_next(const char **list, char entry[MPROF_LIST_ENTRY_BYTES]);

/* As in 0,4-7. */
bool mprof_rank_list_check(const char *list, struct mprof_error *error);
bool mprof_rank_list_has(const char *list, int32_t rank);

struct mprof_device_identity {
    const char *host;
    const char *uuid; /* GPU-... or MIG-... */
    int32_t index;    /* on its node, in PCI order; -1 if unknown */
};

/* Indices, ranges, UUID prefixes, MIG names, HOST:INDEX and HOST:FIRST-LAST. */
bool mprof_device_list_check(const char *list, struct mprof_error *error);
bool mprof_device_list_has(const char *list, const struct mprof_device_identity *device);

/* Fails, naming the entry, if one is a prefix of several UUIDs or, with `must_match`, selects
 * none of these devices. */
bool mprof_device_list_resolve(const char *list, const struct mprof_device_identity *devices,
                               size_t count, bool must_match, struct mprof_error *error);

#endif
