/* The one pass over the ranks' events. It gives rows their merged ids and their order, and hands
 * sends, receives and collectives to the matching. Ranks do not depend on each other. */
#ifndef MPROF_MERGE_GATHER_GATHER_H
#define MPROF_MERGE_GATHER_GATHER_H

#include "merge/catalog/merge.h"

/* What cannot be read becomes the source's problem. */
void mprof_gather(struct mprof_merge *merge, uint32_t slot);

#endif
