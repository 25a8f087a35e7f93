#include "store/codec/tiles.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <stdbool.h>
#include <string.h>

#define TARGET __attribute__((target("avx2")))

typedef __m256i vector;

TARGET static inline vector zip_low(vector a, vector b)
{
    return _mm256_unpacklo_epi8(a, b);
}

TARGET static inline vector zip_high(vector a, vector b)
{
    return _mm256_unpackhi_epi8(a, b);
}

TARGET static inline vector load_lanes(const unsigned char *from, size_t step)
{
    vector low = _mm256_castsi128_si256(_mm_loadu_si128((const void *)from));
    return _mm256_inserti128_si256(low, _mm_loadu_si128((const void *)(from + step)), 1);
}

TARGET static inline void store_lanes(unsigned char *to, size_t step, vector value)
{
    _mm_storeu_si128((void *)to, _mm256_castsi256_si128(value));
    _mm_storeu_si128((void *)(to + step), _mm256_extracti128_si256(value, 1));
}

#include "store/codec/tile_loops.h"

const struct mprof_tiles *mprof_tiles_avx2(void)
{
    return __builtin_cpu_supports("avx2") ? &tiles : NULL;
}

#else

const struct mprof_tiles *mprof_tiles_avx2(void)
{
    return NULL;
}

#endif
