/* CUPTI gives a buffer back only when all the work in it, and in its thread's earlier ones, has
 * finished. That takes long if the application queues far ahead. But each flush completes the
 * finished records in place, so they are read from buffers that are still lent, too. */
#include "inject/cuda/buffers.h"

#include "inject/cuda/records.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>

enum {
    /* Smaller ones slow launches down. Each flush may leave one behind for each thread. */
    BUFFER_BYTES = 64 << 10,
    BUFFERS = 2048,
    /* The oldest CUPTI that is known to complete records in place: that of CUDA 12.8. */
    COMPLETES_IN_PLACE_SINCE = 26,
};

struct buffer {
    TAILQ_ENTRY(buffer) link;
    _Atomic bool returned;
    size_t valid_bytes;
    CUpti_Activity *last_stored, *last_seen; /* NULL for none */
};

static uint8_t *memory_of_all;
static struct buffer buffers[BUFFERS];
static size_t held_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(buffer_list, buffer) spare = TAILQ_HEAD_INITIALIZER(spare),
                                       in_use = TAILQ_HEAD_INITIALIZER(in_use);

bool mprof_buffers_prepare(struct mprof_error *error)
{
    void *memory = mmap(NULL, (size_t)BUFFERS * BUFFER_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return MPROF_FAIL_ERRNO(error, "cannot reserve memory for CUPTI's records");
    memory_of_all = memory;
    for (size_t i = 0; i < BUFFERS; i++)
        TAILQ_INSERT_TAIL(&spare, &buffers[i], link);
    return true;
}

static uint8_t *memory_of(const struct buffer *buffer)
{
    return memory_of_all + (buffer - buffers) * BUFFER_BYTES;
}

void mprof_buffer_lend(uint8_t **memory, size_t *bytes, size_t *most_records)
{
    pthread_mutex_lock(&lock);
    struct buffer *buffer = TAILQ_FIRST(&spare);
    if (buffer) {
        TAILQ_REMOVE(&spare, buffer, link);
        TAILQ_INSERT_TAIL(&in_use, buffer, link);
    }
    pthread_mutex_unlock(&lock);
    *memory = buffer ? memory_of(buffer) : NULL;
    *bytes = buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

void mprof_buffer_take_back(CUcontext context, uint32_t stream, uint8_t *memory, size_t bytes,
                            size_t valid_bytes)
{
    (void)context;
    (void)stream;
    (void)bytes;
    /* It may be another tool's, from before we registered. */
    size_t index = ((uintptr_t)memory - (uintptr_t)memory_of_all) / BUFFER_BYTES;
    if (index < BUFFERS) {
        buffers[index].valid_bytes = valid_bytes;
        buffers[index].returned = true;
    }
}

static bool advance(const struct buffer *buffer, size_t bytes, CUpti_Activity **record)
{
    return bytes && mprof_cupti.cuptiActivityGetNextRecord(memory_of(buffer), bytes, record) ==
                        CUPTI_SUCCESS;
}

static void read_returned(struct buffer *buffer)
{
    for (CUpti_Activity *record = buffer->last_stored;
         advance(buffer, buffer->valid_bytes, &record);)
        mprof_activity_store(record);
    memset(memory_of(buffer), 0, BUFFER_BYTES);
    buffer->last_stored = buffer->last_seen = NULL;
    buffer->returned = false;

    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&in_use, buffer, link);
    TAILQ_INSERT_HEAD(&spare, buffer, link);
    pthread_mutex_unlock(&lock);
}

/* A record that has only just appeared may be half written, so it waits for the next flush. */
static void read_lent(struct buffer *buffer)
{
    CUpti_Activity *record = buffer->last_stored;
    while (record != buffer->last_seen && advance(buffer, BUFFER_BYTES, &record)) {
        mprof_activity_store(record);
        buffer->last_stored = record;
    }
    while (advance(buffer, BUFFER_BYTES, &record) && mprof_activity_is_timed(record))
        buffer->last_seen = record;
}

void mprof_buffers_read(void)
{
    pthread_mutex_lock(&lock);
    struct buffer *buffer = TAILQ_FIRST(&in_use), *last = TAILQ_LAST(&in_use, buffer_list);
    pthread_mutex_unlock(&lock);

    /* Other threads only append, so the links before `last` stand still. */
    held_count = 0;
    while (buffer) {
        struct buffer *next = buffer == last ? NULL : TAILQ_NEXT(buffer, link);
        bool returned = buffer->returned;
        held_count += !returned;
        if (returned)
            read_returned(buffer);
        else if (mprof_cupti.version >= COMPLETES_IN_PLACE_SINCE)
            read_lent(buffer);
        buffer = next;
    }
}

/* The other half must last until the forced flush is done, while launches go on at full speed. */
bool mprof_buffers_are_scarce(void)
{
    return held_count > BUFFERS / 2;
}
