/* Lays slices out on tracks, where they nest and never partly overlap, and walks through them
 * rank by rank. Each track's begins and ends come in order of time. */
#ifndef MPROF_MERGE_EXPORT_TIMELINE_H
#define MPROF_MERGE_EXPORT_TIMELINE_H

#include "merge/export/links.h"
#include "merge/export/slices.h"

/* A place has as many tracks, or lanes, as its overlaps need. On a stream nothing nests. */
struct mprof_track {
    uint32_t number; /* from 0, without holes, over the whole job */
    int32_t rank;
    struct mprof_place place;
    uint32_t lane;
    uint32_t depth; /* of the slice being visited; 0 is outermost */
    char *name;     /* one line of valid UTF-8 */
    void *state;    /* the visitor's */
};

struct mprof_links {
    struct mprof_link *items;
    size_t count, capacity;
};

/* Any may be NULL. A track lives until its rank ends; at `end`, the slice's `row` is NULL. */
struct mprof_timeline_visitor {
    void (*rank)(void *context, int32_t rank, const char *name);
    void (*track)(void *context, struct mprof_track *track);
    void (*begin)(void *context, const struct mprof_track *track, const struct mprof_slice *slice,
                  const struct mprof_links *links);
    void (*end)(void *context, const struct mprof_track *track, const struct mprof_slice *slice,
                const struct mprof_links *links);
    void (*track_end)(void *context, const struct mprof_track *track);
    bool needs_no_links; /* saves sorting them */
};

/* Visits all of the job's ranks, also those without slices. */
bool mprof_timeline_walk(struct mprof_job *job, const struct mprof_timeline_visitor *visitor,
                         void *context, struct mprof_error *error);

#endif
