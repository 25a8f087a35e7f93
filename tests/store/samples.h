/* Rows that follow from their position, so that any row read back can be checked. */
#ifndef MPROF_TESTS_STORE_SAMPLES_H
#define MPROF_TESTS_STORE_SAMPLES_H

#include "common/schema.h"

static inline uint64_t scramble(uint64_t value)
{
    value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    return value ^ value >> 29;
}

/* A loop of four calls, timed to a few ticks. */
static inline struct mprof_mpi_event_row sample_event(uint64_t position)
{
    uint64_t noise = scramble(position);
    int64_t start = 1000000007 + (int64_t)(position * 180 + noise % 32);
    return (struct mprof_mpi_event_row){.start = start,
                                        .end = start + 60 + (int64_t)(noise >> 60),
                                        .bytes_sent = position % 4 == 0 ? 4096 : 0,
                                        .thread = 1,
                                        .site = 1 + position % 4,
                                        .comm = 1,
                                        .peer = position % 2 ? -1 : 3,
                                        .function = (uint16_t)(7 + position % 4)};
}

static inline struct mprof_mpi_call_row sample_call(uint64_t position, int32_t rank)
{
    struct mprof_mpi_event_row event = sample_event(position);
    return (struct mprof_mpi_call_row){.start = event.start,
                                       .end = event.end,
                                       .calls = 1,
                                       .bytes_sent = event.bytes_sent,
                                       .rank = rank,
                                       .function = event.function,
                                       .site = event.site,
                                       .peer = event.peer};
}

#endif
