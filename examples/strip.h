/* One rank's strip of the plate: `rows` rows of its own between two halo rows.
 * strip_cuda.cu keeps it on a GPU, and strip_cpu.c in host memory. */
#ifndef MPROF_EXAMPLES_STRIP_H
#define MPROF_EXAMPLES_STRIP_H

#include <stddef.h>

#ifdef __CUDACC__
#define STRIP_API extern "C"
#define STRIP_INLINE static inline __device__
#else
#define STRIP_API
#define STRIP_INLINE static inline
#endif

struct strip;

/* The left edge is held at temperature 1, and the right edge at 0. The rest starts at 0. */
STRIP_API struct strip *strip_create(int rows, int columns, int local_rank);
STRIP_API void strip_destroy(struct strip *strip);

/* Takes one step, and returns the largest change of a cell. */
STRIP_API float strip_step(struct strip *strip);

/* Host memory for four rows: two edges, then two halos. Each pair is top, then bottom. */
STRIP_API float *strip_exchange_rows(struct strip *strip);
STRIP_API void strip_read_edges(struct strip *strip);
STRIP_API void strip_write_halos(struct strip *strip);

/* Ends the job with a message. */
STRIP_API void strip_fail(const char *what, const char *why) __attribute__((noreturn));

STRIP_INLINE float strip_next_value(const float *cells, size_t cell, int column, int columns)
{
    if (column == 0 || column == columns - 1)
        return column == 0 ? 1.0F : 0.0F;
    return 0.25F *
           (cells[cell - 1] + cells[cell + 1] + cells[cell - columns] + cells[cell + columns]);
}

#endif
