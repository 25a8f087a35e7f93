#include "common/shared_memory.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

_Static_assert(sizeof(struct mprof_mpi_event_row) == 64, "bare rows must divide every ring");

struct mprof_ring_extent mprof_ring_extent(unsigned ring)
{
    static const struct {
        size_t rings, bytes;
    } classes[] = {
        {MPROF_LARGE_RINGS, MPROF_LARGE_RING_BYTES},
        {MPROF_MEDIUM_RINGS, MPROF_MEDIUM_RING_BYTES},
        {MPROF_SMALL_RINGS, MPROF_SMALL_RING_BYTES},
        {SIZE_MAX, MPROF_TINY_RING_BYTES},
    };
    size_t offset = 0, left = ring, i = 0;
    for (; left >= classes[i].rings; i++) {
        offset += classes[i].rings * classes[i].bytes;
        left -= classes[i].rings;
    }
    return (struct mprof_ring_extent){offset + left * classes[i].bytes, classes[i].bytes};
}

void mprof_doorbell_ring(struct mprof_session *session)
{
    atomic_fetch_add(&session->doorbell, 1);
    syscall(SYS_futex, &session->doorbell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void mprof_doorbell_wait(struct mprof_session *session, uint32_t seen, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / 1000000000, timeout_ns % 1000000000};
    syscall(SYS_futex, &session->doorbell, FUTEX_WAIT, seen, &timeout, NULL, 0);
}
