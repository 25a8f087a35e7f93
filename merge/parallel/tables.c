/* Shares what fits in memory: definitions and findings. */
#include "merge/parallel/sharing.h"

#include <stdlib.h>

/* The small tables that are made from a rank's events. */
static const enum mprof_table found_tables[] = {
    MPROF_TABLE_MPI_SUMMARY, MPROF_TABLE_OPEN_OPERATIONS, MPROF_TABLE_COMM_PROGRESS};

static void put_rows(struct mprof_parcel *parcel, enum mprof_table table,
                     const struct mprof_rows *rows)
{
    mprof_parcel_put_array(parcel, rows->items, rows->count, mprof_schema(table)->row_bytes);
}

static void take_rows(struct mprof_parcel *parcel, enum mprof_table table, struct mprof_rows *rows)
{
    free(rows->items);
    rows->items = mprof_parcel_take_array(parcel, &rows->count, mprof_schema(table)->row_bytes);
    rows->capacity = rows->count;
}

static void take_problem(struct mprof_parcel *parcel, struct mprof_source *source)
{
    free(source->problem);
    source->problem = mprof_parcel_take_text(parcel);
}

static void put_definitions(struct mprof_parcel *parcel, struct mprof_source *source)
{
    struct mprof_definitions definitions;
    mprof_reader_close(mprof_definitions_load(&definitions, source, false));
    MPROF_PUT(parcel, source->readable);
    mprof_parcel_put_text(parcel, source->problem);
    const struct mprof_rank_strings *strings = &definitions.strings;
    mprof_parcel_put_array(parcel, strings->text, strings->text_bytes, 1);
    mprof_parcel_put_array(parcel, strings->items, strings->count, sizeof(*strings->items));
    mprof_rank_strings_free(&definitions.strings);
    for (unsigned table = 0; table < MPROF_TABLE_LIMIT; table++) {
        if (mprof_schema(table))
            put_rows(parcel, table, &definitions.tables[table]);
        free(definitions.tables[table].items);
    }
}

static void take_definitions(struct mprof_parcel *parcel, struct mprof_merge *merge,
                             struct mprof_source *source)
{
    struct mprof_definitions definitions = {0};
    MPROF_TAKE(parcel, source->readable);
    take_problem(parcel, source);
    struct mprof_rank_strings *strings = &definitions.strings;
    strings->text = mprof_parcel_take_array(parcel, &strings->text_bytes, 1);
    strings->items = mprof_parcel_take_array(parcel, &strings->count, sizeof(*strings->items));
    for (unsigned table = 0; table < MPROF_TABLE_LIMIT; table++)
        if (mprof_schema(table))
            take_rows(parcel, table, &definitions.tables[table]);
    mprof_catalog_add(&merge->catalog, merge->aligner, source, &definitions);
}

void mprof_share_definitions(struct mprof_share *share)
{
    struct mprof_merge *merge = &share->merge;
    struct mprof_parcel own = {0}, other = {0};
    for (uint32_t slot = share->first_slot; slot < share->end_slot; slot++)
        put_definitions(&own, &merge->sources[slot]);
    struct mprof_source *next = merge->sources;
    for (int from = 0; from < share->team->size; from++) {
        struct mprof_parcel *parcel = from == share->team->rank ? &own : &other;
        mprof_team_broadcast(share->team, from, parcel);
        while (parcel->taken < parcel->bytes)
            take_definitions(parcel, merge, next++);
    }
    free(own.data);
    free(other.data);
    mprof_merge_find_domains(merge);
}

static void put_findings(void *context, struct mprof_parcel *parcel)
{
    const struct mprof_share *share = context;
    const struct mprof_merge *merge = &share->merge;
    MPROF_PUT(parcel, share->first_slot);
    MPROF_PUT(parcel, share->end_slot);
    for (uint32_t slot = share->first_slot; slot < share->end_slot; slot++) {
        mprof_parcel_put_text(parcel, merge->sources[slot].problem);
        for (size_t i = 0; i < MPROF_COUNT(found_tables); i++)
            put_rows(parcel, found_tables[i], &merge->sources[slot].tables[found_tables[i]]);
    }
    MPROF_PUT(parcel, merge->answers.count);
    MPROF_EACH (answer, &merge->answers)
        MPROF_PUT(parcel, *answer);
    for (size_t slot = 0; slot < merge->source_count; slot++)
        if (mprof_any_counted(&merge->unmatched[slot]))
            MPROF_PUT(parcel, merge->unmatched[slot]);
}

static void add_counts(struct mprof_unmatched_row *sum, const struct mprof_unmatched_row *part)
{
    sum->sends += part->sends;
    sum->receives += part->receives;
    sum->collectives += part->collectives;
    sum->ambiguous += part->ambiguous;
    sum->skipped += part->skipped;
    sum->early_gpu_work += part->early_gpu_work;
}

static void take_findings(void *share, struct mprof_parcel *parcel)
{
    struct mprof_merge *merge = &((struct mprof_share *)share)->merge;
    uint32_t first_slot, end_slot;
    size_t answers;
    MPROF_TAKE(parcel, first_slot);
    MPROF_TAKE(parcel, end_slot);
    for (uint32_t slot = first_slot; slot < end_slot; slot++) {
        take_problem(parcel, &merge->sources[slot]);
        for (size_t i = 0; i < MPROF_COUNT(found_tables); i++)
            take_rows(parcel, found_tables[i], &merge->sources[slot].tables[found_tables[i]]);
    }
    MPROF_TAKE(parcel, answers);
    while (answers--)
        mprof_parcel_take(parcel, MPROF_PUSH(&merge->answers), sizeof(struct mprof_answer));
    while (parcel->taken < parcel->bytes) {
        struct mprof_unmatched_row counts;
        MPROF_TAKE(parcel, counts);
        add_counts(&merge->unmatched[merge->slots[counts.rank]], &counts);
    }
}

void mprof_share_findings(struct mprof_share *share)
{
    mprof_team_gather(share->team, put_findings, take_findings, share);
}
