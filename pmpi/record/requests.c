#include "pmpi/record/requests.h"

#include "pmpi/record/gaps.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    FIRST_BUCKET_BITS = 8
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct mprof_request *first_buckets[1 << FIRST_BUCKET_BITS];

/* In each bucket the newest comes first. */
static struct mprof_request **buckets = first_buckets;
static unsigned bucket_bits = FIRST_BUCKET_BITS;
static size_t allocated;
static struct mprof_request *unused;
static _Atomic uint64_t last_serial;

static bool lock(void)
{
    return atomic_load_explicit(&mprof_calls.threaded, memory_order_relaxed) &&
           pthread_mutex_lock(&mutex) == 0;
}

static void unlock(bool locked)
{
    if (locked)
        pthread_mutex_unlock(&mutex);
}

uint64_t mprof_requests_newest(void)
{
    return atomic_load_explicit(&last_serial, memory_order_relaxed);
}

static uint64_t next_serial(void)
{
    uint64_t serial = mprof_requests_newest() + 1;
    serial += (uint32_t)serial == 0;
    atomic_store_explicit(&last_serial, serial, memory_order_relaxed);
    return serial;
}

uint32_t mprof_requests_new_id(void)
{
    bool locked = lock();
    uint32_t id = (uint32_t)next_serial();
    unlock(locked);
    return id;
}

static void double_buckets(void)
{
    struct mprof_request **doubled = calloc((size_t)2 << bucket_bits, sizeof *doubled);
    if (!doubled)
        return;
    for (size_t i = 0; i < (size_t)1 << bucket_bits; i++) {
        /* An index is a hash's top bits, so each bucket splits in two, and keeps its order. */
        struct mprof_request **ends[] = {&doubled[2 * i], &doubled[2 * i + 1]};
        for (struct mprof_request *request = buckets[i]; request; request = request->next) {
            size_t half = mprof_cache_index(request->handle, bucket_bits + 1) % 2;
            *ends[half] = request;
            ends[half] = &request->next;
        }
        *ends[0] = *ends[1] = NULL;
    }
    if (buckets != first_buckets)
        free(buckets);
    buckets = doubled;
    bucket_bits++;
}

static MPROF_COLD struct mprof_request *allocate(void)
{
    int saved_errno = errno;
    struct mprof_request *request = malloc(sizeof *request);
    if (!request)
        mprof_lose_for_memory();
    else if (++allocated > (size_t)1 << bucket_bits)
        double_buckets();
    errno = saved_errno;
    return request;
}

static void insert(struct mprof_request *request, uintptr_t handle)
{
    struct mprof_request **bucket = &buckets[mprof_cache_index(handle, bucket_bits)];
    request->handle = handle;
    request->serial = next_serial();
    request->next = *bucket;
    *bucket = request;
}

struct mprof_request *mprof_requests_add(uintptr_t handle)
{
    bool locked = lock();
    struct mprof_request *request = unused;
    if (MPROF_LIKELY(request))
        unused = request->next;
    else
        request = allocate();
    if (request) {
        insert(request, handle);
        request->row.request = (uint32_t)request->serial;
        request->sources = (struct mprof_peers){0};
        request->gap_start = 0;
        request->flags = 0;
        atomic_store_explicit(&request->cancel_called, false, memory_order_relaxed);
    }
    unlock(locked);
    return request;
}

void mprof_requests_put(struct mprof_request *request, uintptr_t handle)
{
    bool locked = lock();
    insert(request, handle);
    unlock(locked);
}

static struct mprof_request **link_to(uintptr_t handle, uint64_t newest)
{
    struct mprof_request **link = &buckets[mprof_cache_index(handle, bucket_bits)];
    while (*link && ((*link)->handle != handle || (*link)->serial > newest))
        link = &(*link)->next;
    return link;
}

struct mprof_request *mprof_requests_find(uintptr_t handle, uint64_t newest)
{
    bool locked = lock();
    struct mprof_request *request = *link_to(handle, newest);
    unlock(locked);
    return request;
}

struct mprof_request *mprof_requests_take(uintptr_t handle, uint64_t newest)
{
    bool locked = lock();
    struct mprof_request **link = link_to(handle, newest), *request = *link;
    if (request)
        *link = request->next;
    unlock(locked);
    return request;
}

void mprof_requests_recycle(struct mprof_request *request)
{
    if (request->sources.list)
        mprof_peers_release(&request->sources);
    bool locked = lock();
    request->next = unused;
    unused = request;
    unlock(locked);
}

void mprof_requests_note_cancel(uintptr_t handle)
{
    bool locked = lock();
    struct mprof_request *request = *link_to(handle, UINT64_MAX);
    if (request)
        request->cancel_called = true;
    unlock(locked);
}

void mprof_requests_await(struct mprof_call *call, uintptr_t handle)
{
    bool locked = lock();
    const struct mprof_request *request = *link_to(handle, call->newest_request);
    while (request && (request->flags & MPROF_REQUEST_ACTIVE) &&
           call->open_rows < MPROF_OPEN_ROWS) {
        struct mprof_mpi_event_row *row = &call->slot->open[call->open_rows++];
        *row = request->row;
        row->end = row->start;
        row->thread = call->thread;
        row->flags |= MPROF_MPI_DETAIL;
        request =
            request->flags & MPROF_REQUEST_PAIRED ? *link_to(handle, request->serial - 1) : NULL;
    }
    unlock(locked);
}

void mprof_request_end(struct mprof_call *call, struct mprof_request *request,
                       struct mprof_mpi_event_row *ending)
{
    request->flags &= ~MPROF_REQUEST_ACTIVE;
    if (MPROF_LIKELY(!request->gap_start)) {
        mprof_call_store_ending(call, ending);
    } else if (request->row.op == MPROF_OP_RECEIVE && ending->op != MPROF_OP_CANCELLED) {
        mprof_call_count_received(call, ending->bytes_received);
        ending->op = MPROF_OP_RECEIVE;
        mprof_gaps_count(request->gap_start, ending);
        if (!call->gap_start)
            mprof_gaps_flush();
    }
}
