/* The compiler's own vectors: SSE2 on x86-64, Advanced SIMD on Arm, plain C elsewhere. */
#include "store/codec/tiles.h"

#include <stdbool.h>
#include <string.h>

#define TARGET

typedef unsigned char vector __attribute__((vector_size(16)));

#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (vector){__VA_ARGS__})
#endif

static inline vector zip_low(vector a, vector b)
{
    return PICK(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

static inline vector zip_high(vector a, vector b)
{
    return PICK(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

static inline vector load_lanes(const unsigned char *from, size_t step)
{
    (void)step;
    vector value;
    memcpy(&value, from, sizeof(value));
    return value;
}

static inline void store_lanes(unsigned char *to, size_t step, vector value)
{
    (void)step;
    memcpy(to, &value, sizeof(value));
}

#include "store/codec/tile_loops.h"

const struct mprof_tiles *mprof_tiles_portable(void)
{
    return &tiles;
}
