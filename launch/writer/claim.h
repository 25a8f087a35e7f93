/* Taking a name for a profile without harming another run's file.
 *
 * Whoever creates the journal holds the name. */
#ifndef MPROF_LAUNCH_WRITER_CLAIM_H
#define MPROF_LAUNCH_WRITER_CLAIM_H

#include "launch/channel.h"
#include "store/journal.h"

/* Creates the journal and the placeholder, at `wanted` or, if a live run holds that, at a
 * numbered name beside it. */
struct mprof_journal *mprof_claim_take(const char *wanted, const struct mprof_setup *setup,
                                       struct mprof_placeholder *placeholder,
                                       struct mprof_claim *claim, struct mprof_error *error);

/* Removes both, and puts back what was there. */
void mprof_claim_withdraw(const struct mprof_claim *claim);

/* Shows other nodes, which cannot see a journal on local scratch, that the run is alive. */
void mprof_claim_refresh(const struct mprof_claim *claim);

/* Someone may have deleted our files and another run taken the name. If so, this changes the
 * claim's path to a free one, and is false. */
bool mprof_claim_confirm(struct mprof_claim *claim, int64_t start_wall);

/* Renames the finished profile, unless that would displace one of this run or of a later one. */
bool mprof_claim_move(struct mprof_claim *claim, const char *wanted,
                      const struct mprof_setup *setup);

#endif
