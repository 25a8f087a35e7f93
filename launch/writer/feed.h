/* A process's segment, and the reading of its rings. Nothing in it is trusted. */
#ifndef MPROF_LAUNCH_WRITER_FEED_H
#define MPROF_LAUNCH_WRITER_FEED_H

#include "launch/writer/recorder.h"
#include "launch/writer/tally.h"

struct mprof_ring_position {
    uint64_t head, tail, event_rows;
};

struct mprof_feed {
    uint32_t number;
    struct mprof_arrival arrival;
    struct mprof_region region;
    struct mprof_served_segment *served;
    bool ended;
    unsigned rings; /* in use at the last look */
    /* Ring 0 is read ahead of its published tail, which waits for the next sync. */
    struct mprof_ring_position positions[MPROF_RINGS];
};

/* Goes on where a predecessor stopped, given the rows in the journal. NULL on failure. */
struct mprof_feed *mprof_feed_open(uint32_t number, const struct mprof_arrival *arrival,
                                   int descriptor, uint64_t journal_rows);
void mprof_feed_close(struct mprof_feed *feed);

/* Sets `ended` if the process has died or called exec. */
void mprof_feed_check_life(struct mprof_feed *feed);

/* Notes how far the event rings are filled now. Reading stops there. */
void mprof_feed_look(struct mprof_feed *feed);
void mprof_feed_read_events(struct mprof_feed *feed, struct mprof_recorder *recorder);

/* True if the ring is so full that it should be released soon. */
bool mprof_feed_read_definitions(struct mprof_feed *feed, struct mprof_recorder *recorder);

/* Before and after the sync that brings the journal to this many rows. */
void mprof_feed_mark_definitions(struct mprof_feed *feed, uint64_t journal_rows);
void mprof_feed_release_definitions(struct mprof_feed *feed);

uint64_t mprof_feed_event_rows(const struct mprof_feed *feed);

#endif
