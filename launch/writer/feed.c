#include "launch/writer/feed.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFINITIONS MPROF_DEFINITION_RING

/* What can be read of one ring. */
struct window {
    const unsigned char *memory;
    uint64_t capacity, head;
    struct mprof_ring_position *position;
};

static unsigned rings_in_use(const struct mprof_feed *feed)
{
    unsigned used = atomic_load(&feed->served->segment.rings_used);
    return used < MPROF_RINGS ? used : MPROF_RINGS;
}

/* Of a ring's two marks, the one that goes with its published tail, or the other. */
static struct mprof_ring_mark *find_mark(const struct mprof_feed *feed, unsigned ring,
                                         bool published)
{
    struct mprof_ring_mark *marks = feed->served->marks[ring];
    bool first_is_published = marks[0].tail == feed->served->segment.rings[ring].tail;
    return &marks[first_is_published != published];
}

static void mark(const struct mprof_feed *feed, unsigned ring)
{
    if (feed->positions[ring].tail == feed->served->segment.rings[ring].tail)
        return;
    struct mprof_ring_mark *spare = find_mark(feed, ring, false);
    atomic_store(&spare->rows, feed->positions[ring].event_rows);
    atomic_store(&spare->tail, feed->positions[ring].tail);
}

static void publish(const struct mprof_feed *feed, unsigned ring)
{
    atomic_store(&feed->served->segment.rings[ring].tail, feed->positions[ring].tail);
}

/* Completes or cancels the release of definitions that a predecessor had begun. */
static void settle_definitions(struct mprof_feed *feed, uint64_t journal_rows)
{
    struct mprof_ring *ring = &feed->served->segment.rings[DEFINITIONS];
    struct mprof_ring_mark *spare = find_mark(feed, DEFINITIONS, false);
    if (spare->tail > ring->tail && journal_rows >= feed->served->journal_rows)
        atomic_store(&ring->tail, spare->tail);
    atomic_store(&feed->served->journal_rows, UINT64_MAX);
}

struct mprof_feed *mprof_feed_open(uint32_t number, const struct mprof_arrival *arrival,
                                   int descriptor, uint64_t journal_rows)
{
    struct mprof_region region;
    if (!mprof_region_map(&region, descriptor, arrival->segment_shm,
                          sizeof(struct mprof_served_segment)))
        return NULL;
    struct mprof_feed *feed = mprof_allocate(1, sizeof(*feed));
    feed->number = number;
    feed->arrival = *arrival;
    feed->region = region;
    feed->served = region.memory;
    settle_definitions(feed, journal_rows);
    for (unsigned ring = 0; ring < rings_in_use(feed); ring++)
        feed->positions[ring] = (struct mprof_ring_position){
            .tail = feed->served->segment.rings[ring].tail & ~UINT64_C(7),
            .event_rows = find_mark(feed, ring, true)->rows};
    return feed;
}

void mprof_feed_close(struct mprof_feed *feed)
{
    mprof_region_close(&feed->region);
    free(feed);
}

static bool is_zombie(pid_t pid)
{
    char path[40], status[4096];
    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    status[fread(status, 1, sizeof(status) - 1, file)] = '\0';
    fclose(file);
    return strstr(status, "\nState:\tZ") && strstr(status, "\nThreads:\t1\n");
}

void mprof_feed_check_life(struct mprof_feed *feed)
{
    pid_t pid = feed->arrival.pid;
    feed->ended = feed->ended || (pid > 0 && kill(pid, 0) != 0 && errno == ESRCH) ||
                  (feed->arrival.locked ? mprof_region_returned(&feed->region) : is_zombie(pid));
}

/* Nothing up to the head can be trusted after nonsense, so all of it counts as one loss. */
static void skip_damage(struct mprof_feed *feed, const struct window *window,
                        struct mprof_recorder *recorder)
{
    window->position->tail = window->head;
    if (atomic_fetch_add(&feed->served->segment.losses[MPROF_LOSS_DAMAGE], 1) == 0)
        mprof_recorder_warn(recorder, "process %d overwrote mprof's buffers; records are lost",
                            feed->arrival.pid);
}

static void look_at(struct mprof_feed *feed, unsigned ring)
{
    feed->positions[ring].head =
        atomic_load(&feed->served->segment.rings[ring].head) & ~UINT64_C(7);
}

void mprof_feed_look(struct mprof_feed *feed)
{
    feed->rings = rings_in_use(feed);
    for (unsigned ring = DEFINITIONS + 1; ring < feed->rings; ring++)
        look_at(feed, ring);
}

/* False if there is nothing to read. */
static bool open_window(struct mprof_feed *feed, unsigned ring, struct window *window)
{
    struct mprof_segment *segment = &feed->served->segment;
    struct mprof_ring_extent extent = mprof_ring_extent(ring);
    *window = (struct window){segment->ring_memory + extent.offset, extent.bytes,
                              feed->positions[ring].head, &feed->positions[ring]};
    return window->head != window->position->tail;
}

/* The bytes from the tail up to the head or the ring's end; 0 if the head is impossible. */
static size_t readable(const struct window *window, const unsigned char **start)
{
    uint64_t offset = window->position->tail & (window->capacity - 1);
    uint64_t bytes = window->head - window->position->tail;
    *start = window->memory + offset;
    if (bytes > window->capacity)
        return 0;
    return bytes < window->capacity - offset ? bytes : window->capacity - offset;
}

static bool read_bare_rows(const struct window *window, struct mprof_recorder *recorder)
{
    const unsigned char *start;
    size_t bytes = readable(window, &start), rows = bytes / sizeof(struct mprof_mpi_event_row);
    if (!rows || bytes % sizeof(struct mprof_mpi_event_row))
        return false;
    mprof_recorder_events(recorder, MPROF_TABLE_MPI_EVENTS, start, rows);
    window->position->event_rows += rows;
    window->position->tail += bytes;
    return true;
}

/* Copies the header, which may change under us. Gives the frame's size, or 0 if it is too big. */
static size_t read_header(const unsigned char *start, size_t available, struct mprof_frame *frame)
{
    if (available < sizeof(*frame))
        return 0;
    const volatile struct mprof_frame *shared = (const volatile void *)start;
    *frame = (struct mprof_frame){shared->table, shared->bytes};
    size_t bytes = sizeof(*frame) + (((size_t)frame->bytes + 7) & ~(size_t)7);
    return bytes <= available ? bytes : 0;
}

/* A string is a frame with its id and one with its text. Gives the size of both, or 0. */
static size_t read_string(const unsigned char *start, size_t id_bytes, size_t available,
                          struct mprof_recorder *recorder)
{
    struct mprof_frame text;
    uint32_t id;
    size_t text_bytes = read_header(start + id_bytes, available - id_bytes, &text);
    if (!text_bytes || text.table != MPROF_TABLE_STRINGS)
        return 0;
    memcpy(&id, start + sizeof(text), sizeof(id));
    mprof_recorder_define_string(recorder, id, (const char *)start + id_bytes + sizeof(text),
                                 text.bytes);
    return id_bytes + text_bytes;
}

static bool store_frame(const struct window *window, const struct mprof_frame *frame,
                        const void *rows, struct mprof_recorder *recorder)
{
    const struct mprof_schema *schema = mprof_schema(frame->table);
    if (!schema || !(schema->files & MPROF_FILE_RANK) || schema->use == MPROF_USE_STATE ||
        frame->table == MPROF_TABLE_STRINGS || frame->table == MPROF_TABLE_STRING_IDS ||
        frame->bytes % schema->row_bytes)
        return false;
    size_t count = frame->bytes / schema->row_bytes;
    if (schema->use == MPROF_USE_DEFINITIONS)
        mprof_recorder_define(recorder, frame->table, rows, count);
    else
        mprof_recorder_events(recorder, frame->table, rows, count);
    if (mprof_is_counted_table(frame->table))
        window->position->event_rows += count;
    return true;
}

static bool read_frame(const struct window *window, struct mprof_recorder *recorder)
{
    const unsigned char *start;
    struct mprof_frame frame;
    size_t available = readable(window, &start), bytes = read_header(start, available, &frame);
    if (!bytes)
        return false;
    if (frame.table == MPROF_TABLE_STRING_IDS && frame.bytes == sizeof(struct mprof_string_id_row))
        bytes = read_string(start, bytes, available, recorder);
    else if (frame.table ? !store_frame(window, &frame, start + sizeof(frame), recorder)
                         : start + bytes != window->memory + window->capacity)
        return false;
    window->position->tail += bytes;
    return bytes > 0;
}

static bool read_ring(struct mprof_feed *feed, unsigned ring, struct mprof_recorder *recorder)
{
    struct window window;
    if (!open_window(feed, ring, &window))
        return false;
    bool bare = ring != DEFINITIONS &&
                atomic_load(&feed->served->segment.rings[ring].table) == MPROF_TABLE_MPI_EVENTS;
    while (window.position->tail != window.head)
        if (!(bare ? read_bare_rows(&window, recorder) : read_frame(&window, recorder)))
            skip_damage(feed, &window, recorder);
    return true;
}

void mprof_feed_read_events(struct mprof_feed *feed, struct mprof_recorder *recorder)
{
    for (unsigned ring = DEFINITIONS + 1; ring < feed->rings; ring++) {
        if (read_ring(feed, ring, recorder)) {
            mark(feed, ring);
            publish(feed, ring);
        }
    }
}

bool mprof_feed_read_definitions(struct mprof_feed *feed, struct mprof_recorder *recorder)
{
    look_at(feed, DEFINITIONS);
    read_ring(feed, DEFINITIONS, recorder);
    return feed->positions[DEFINITIONS].tail - feed->served->segment.rings[DEFINITIONS].tail >
           mprof_ring_extent(DEFINITIONS).bytes / 8;
}

void mprof_feed_mark_definitions(struct mprof_feed *feed, uint64_t journal_rows)
{
    atomic_store(&feed->served->journal_rows, journal_rows);
    mark(feed, DEFINITIONS);
}

void mprof_feed_release_definitions(struct mprof_feed *feed)
{
    mark(feed, DEFINITIONS);
    publish(feed, DEFINITIONS);
}

uint64_t mprof_feed_event_rows(const struct mprof_feed *feed)
{
    uint64_t rows = 0;
    for (unsigned ring = 0; ring < MPROF_RINGS; ring++)
        rows += feed->positions[ring].event_rows;
    return rows;
}
