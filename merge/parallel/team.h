/* The processes of a parallel merge, and the parcels that they send each other. All run the same
 * program, so structs travel as they are. */
#ifndef MPROF_MERGE_PARALLEL_TEAM_H
#define MPROF_MERGE_PARALLEL_TEAM_H

#include "common/error.h"
#include "merge/parallel/transport.h"

#define MPROF_LEADER 0

struct mprof_team {
    int rank, size;
    const struct mprof_transport *transport;
};

/* Zeroed is empty; free `data`. */
struct mprof_parcel {
    unsigned char *data;
    size_t bytes, capacity, taken;
};

/* Loads the module for the launcher's MPI, and starts it. */
struct mprof_team *mprof_team_join(struct mprof_error *error);
void mprof_team_leave(struct mprof_team *team);

/* Sending empties the parcel, and receiving replaces its content. */
void mprof_team_send(const struct mprof_team *team, int to, struct mprof_parcel *parcel);
void mprof_team_receive(const struct mprof_team *team, int from, struct mprof_parcel *parcel);
void mprof_team_broadcast(const struct mprof_team *team, int from, struct mprof_parcel *parcel);

/* All call it, and all learn whether all are `ok`. The leader gets the first one's error. */
bool mprof_team_agree(const struct mprof_team *team, bool ok, struct mprof_error *error);

/* Each process owns one stretch of `count` items: from this one's first to the next one's. */
size_t mprof_team_first(const struct mprof_team *team, int rank, size_t count);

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
