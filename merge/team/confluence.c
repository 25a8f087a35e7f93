/* The leader holds one parcel of each member, and merges them through a heap. Meanwhile the others
 * fill their next. */
#include "merge/team/records.h"

#include "common/memory.h"

#include <stdlib.h>

enum {
    ALL_PARCELS_BYTES = 16 << 20,
    SMALLEST_PARCEL_BYTES = 16 << 10,
    LARGEST_PARCEL_BYTES = 256 << 10,
};

struct head {
    const void *record;
    int from;
};

struct mprof_confluence {
    const struct mprof_team *team;
    struct mprof_sorter *sorter;
    mprof_compare *compare;
    size_t record_bytes;
    struct mprof_parcel *parcels; /* by member */
    bool top_was_given;
    size_t count;
    struct head heap[];
};

/* An empty parcel ends them. */
static void send_all(const struct mprof_team *team, struct mprof_sorter *sorter)
{
    const size_t record_bytes = mprof_sorter_record_bytes(sorter);
    size_t most_bytes = ALL_PARCELS_BYTES / (size_t)team->size;
    struct mprof_parcel parcel = {0};

    if (most_bytes < SMALLEST_PARCEL_BYTES)
        most_bytes = SMALLEST_PARCEL_BYTES;
    if (most_bytes > LARGEST_PARCEL_BYTES)
        most_bytes = LARGEST_PARCEL_BYTES;
    for (const void *record; (record = mprof_sorter_next(sorter));) {
        mprof_parcel_put(&parcel, record, record_bytes);
        if (parcel.bytes >= most_bytes)
            mprof_team_send(team, MPROF_LEADER, &parcel);
    }
    if (parcel.bytes)
        mprof_team_send(team, MPROF_LEADER, &parcel);
    mprof_team_send(team, MPROF_LEADER, &parcel);
    free(parcel.data);
}

static const void *next_of(struct mprof_confluence *confluence, int from)
{
    struct mprof_parcel *parcel = &confluence->parcels[from];

    if (from == MPROF_LEADER)
        return mprof_sorter_next(confluence->sorter);
    if (!mprof_parcel_has_more(parcel))
        mprof_team_receive(confluence->team, from, parcel);
    if (!parcel->bytes)
        return NULL;
    parcel->taken += confluence->record_bytes;
    return parcel->data + parcel->taken - confluence->record_bytes;
}

static bool precedes(const struct mprof_confluence *confluence, struct head a, struct head b)
{
    int order = confluence->compare(a.record, b.record);
    return order ? order < 0 : a.from < b.from;
}

static void sift_down(struct mprof_confluence *confluence, size_t place)
{
    struct head *heap = confluence->heap, moving = heap[place];

    for (size_t child; (child = 2 * place + 1) < confluence->count; place = child) {
        if (child + 1 < confluence->count && precedes(confluence, heap[child + 1], heap[child]))
            child++;
        if (!precedes(confluence, heap[child], moving))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moving;
}

struct mprof_confluence *mprof_confluence_open(const struct mprof_team *team,
                                               struct mprof_sorter *sorter)
{
    const size_t members = (size_t)team->size;
    struct mprof_confluence *confluence =
        mprof_allocate(1, sizeof(*confluence) + members * sizeof(struct head));

    confluence->team = team;
    confluence->sorter = sorter;
    confluence->compare = mprof_sorter_comparison(sorter);
    confluence->record_bytes = mprof_sorter_record_bytes(sorter);
    confluence->parcels = mprof_allocate(members, sizeof(*confluence->parcels));
    mprof_sorter_rewind(sorter);
    if (!mprof_team_leads(team))
        send_all(team, sorter);
    for (int from = 0; mprof_team_leads(team) && from < team->size; from++) {
        const void *record = next_of(confluence, from);
        if (record)
            confluence->heap[confluence->count++] = (struct head){record, from};
    }
    for (size_t place = confluence->count / 2; place > 0; place--)
        sift_down(confluence, place - 1);
    return confluence;
}

const void *mprof_confluence_next(struct mprof_confluence *confluence)
{
    struct head *top = confluence->heap;

    if (confluence->top_was_given && confluence->count) {
        top->record = next_of(confluence, top->from);
        if (!top->record)
            *top = confluence->heap[--confluence->count];
        if (confluence->count > 1)
            sift_down(confluence, 0);
    }
    confluence->top_was_given = true;
    return confluence->count ? top->record : NULL;
}

void mprof_confluence_close(struct mprof_confluence *confluence)
{
    while (mprof_confluence_next(confluence)) /* the others wait until all is taken */
        continue;
    for (int from = 0; from < confluence->team->size; from++)
        free(confluence->parcels[from].data);
    free(confluence->parcels);
    free(confluence);
}
