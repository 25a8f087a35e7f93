/* The passes of merge/combine/passes.c, on one thread of each process. */
#include "merge/parallel/parallel.h"

#include "merge/gather/gather.h"
#include "merge/match/match.h"
#include "merge/parallel/sharing.h"
#include "merge/rewrite/rewrite.h"

static bool all_well(struct mprof_share *share, bool ok, struct mprof_error *error)
{
    return mprof_team_agree(share->team, ok && mprof_spool_check(share->merge.spool, error), error);
}

static void for_own_shards(struct mprof_share *share, void (*work)(struct mprof_merge *, size_t))
{
    const struct mprof_team *team = share->team;
    size_t end = mprof_team_first(team, team->rank + 1, share->merge.shards);
    for (size_t shard = mprof_team_first(team, team->rank, share->merge.shards); shard < end;
         shard++)
        work(&share->merge, shard);
}

static bool gather(struct mprof_share *share, struct mprof_error *error)
{
    mprof_share_definitions(share);
    for (uint32_t slot = share->first_slot; slot < share->end_slot; slot++)
        mprof_gather(&share->merge, slot);
    mprof_share_lanes(share->team, share->merge.sends, false);
    mprof_share_lanes(share->team, share->merge.entries, false);
    return all_well(share, true, error);
}

static bool match(struct mprof_share *share, struct mprof_error *error)
{
    bool ok = true;
    for (uint32_t slot = share->first_slot; ok && slot < share->end_slot; slot++)
        ok = mprof_match_messages(&share->merge, slot, error);
    for_own_shards(share, mprof_order_collectives);
    mprof_share_lanes(share->team, share->merge.orderings, true);
    return all_well(share, ok, error);
}

static bool align(struct mprof_share *share, struct mprof_error *error)
{
    if (!all_well(share, !mprof_share_leads(share) || mprof_fit_clocks(&share->merge, error),
                  error))
        return false;
    mprof_share_clocks(share);
    for (size_t slot = 0; slot < share->merge.source_count; slot++)
        mprof_rewrite_prepare(&share->merge.sources[slot]);
    for_own_shards(share, mprof_match_collectives);
    mprof_share_lanes(share->team, share->merge.collectives, false);
    return all_well(share, true, error);
}

static bool write_file(struct mprof_share *share, struct mprof_output *output,
                       struct mprof_error *error)
{
    if (!mprof_share_events(share, output, error))
        return false;
    mprof_share_findings(share);
    return !output || mprof_rewrite_small_tables(&share->merge, output, error);
}

/* `ready` tells whether this process has all that it needs. */
static bool run_passes(const struct mprof_team *team, const struct mprof_inputs *inputs,
                       struct mprof_output *output, bool ready, struct mprof_error *error)
{
    struct mprof_share share = {
        .team = team,
        .first_slot = (uint32_t)mprof_team_first(team, team->rank, inputs->files.count),
        .end_slot = (uint32_t)mprof_team_first(team, team->rank + 1, inputs->files.count),
    };
    ready = ready && mprof_merge_init(&share.merge, inputs, (size_t)team->size, error);
    bool ok = mprof_team_agree(team, ready, error) && gather(&share, error) &&
              match(&share, error) && align(&share, error) && write_file(&share, output, error);
    mprof_share_free_clocks(&share);
    if (ready)
        mprof_merge_free(&share.merge);
    return ok;
}

bool mprof_parallel_lead(struct mprof_team **team, const struct mprof_inputs *inputs,
                         const char *path, struct mprof_error *error)
{
    struct mprof_output *output = mprof_output_create(path, MPROF_FILE_MERGED, error);
    mprof_send_inputs(*team, inputs);
    bool ok = run_passes(*team, inputs, output, output != NULL, error);
    mprof_team_leave(*team);
    *team = NULL;
    if (ok)
        return mprof_output_commit(output, error);
    mprof_output_discard(output);
    return false;
}

void mprof_parallel_dismiss(struct mprof_team **team)
{
    if (!*team)
        return;
    mprof_send_inputs(*team, NULL);
    mprof_team_leave(*team);
    *team = NULL;
}

void mprof_parallel_help(struct mprof_team *team, struct mprof_scratch *scratch)
{
    struct mprof_inputs inputs = {0};
    struct mprof_error error;
    bool ready = mprof_receive_inputs(team, &inputs, scratch, &error);
    if (inputs.files.count)
        run_passes(team, &inputs, NULL, ready, &error);
    mprof_inputs_free(&inputs);
    mprof_team_leave(team);
}
