/* Seeded random numbers that are the same on every machine. */
#ifndef MPROF_TESTS_SUPPORT_RANDOM_H
#define MPROF_TESTS_SUPPORT_RANDOM_H

#include <stdint.h>

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(((*state >> 32) * limit) >> 32);
}

#endif
