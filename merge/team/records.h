/* Moves any number of records between the sorters of a team's members, in bounded memory. */
#ifndef MPROF_MERGE_TEAM_RECORDS_H
#define MPROF_MERGE_TEAM_RECORDS_H

#include "merge/spill/sorter.h"
#include "merge/team/team.h"

/* Adds records to any member's `inbox`. Those from one member stay in order, but those from
 * different ones do not, so the inbox's comparison must tell such records apart. */
struct mprof_outbox;

struct mprof_outbox *mprof_outbox_open(const struct mprof_team *team, struct mprof_sorter *inbox);
void mprof_outbox_add(struct mprof_outbox *outbox, int to, const void *record);

/* Frees the outbox. If it has failed, so does the inbox. */
void mprof_outbox_deliver(struct mprof_outbox *outbox);

/* Adds the others' records to the leader's. */
void mprof_team_bring(const struct mprof_team *team, struct mprof_sorter *sorter);

/* Lets the leader read all members' sorters as one, without storing them again. Equal records come
 * in the order of their members. The others find it empty. */
struct mprof_confluence;

struct mprof_confluence *mprof_confluence_open(const struct mprof_team *team,
                                               struct mprof_sorter *sorter);

/* Valid until the next call. NULL at the end. */
const void *mprof_confluence_next(struct mprof_confluence *confluence);
void mprof_confluence_close(struct mprof_confluence *confluence);

#endif
