/* What the members of a team send each other. All run the same program, so structs travel as they
 * are. */
#ifndef MPROF_MERGE_TEAM_PARCEL_H
#define MPROF_MERGE_TEAM_PARCEL_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed is empty; free `data`. */
struct mprof_parcel {
    unsigned char *data;
    size_t bytes, capacity, taken;
};

static inline bool mprof_parcel_has_more(const struct mprof_parcel *parcel)
{
    return parcel->taken < parcel->bytes;
}

/* Room for this many more bytes, valid until the parcel next grows. */
void *mprof_parcel_extend(struct mprof_parcel *parcel, size_t bytes);
void mprof_parcel_put(struct mprof_parcel *parcel, const void *data, size_t bytes);
void mprof_parcel_take(struct mprof_parcel *parcel, void *data, size_t bytes);

/* Arrays and texts carry their length, and are taken as copies to free; NULL if there was none. */
void mprof_parcel_put_array(struct mprof_parcel *parcel, const void *items, size_t count,
                            size_t item_bytes);
void *mprof_parcel_take_array(struct mprof_parcel *parcel, size_t *count, size_t item_bytes);
void mprof_parcel_put_text(struct mprof_parcel *parcel, const char *text);
char *mprof_parcel_take_text(struct mprof_parcel *parcel);

#define MPROF_PUT(parcel, value) mprof_parcel_put(parcel, &(value), sizeof(value))
#define MPROF_TAKE(parcel, value) mprof_parcel_take(parcel, &(value), sizeof(value))

#endif
