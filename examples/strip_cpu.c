#include "examples/strip.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct strip {
    int rows, columns;
    float *cells, *next, *exchange;
};

static void *allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    if (!memory)
        strip_fail("calloc", "out of memory");
    return memory;
}

struct strip *strip_create(int rows, int columns, int local_rank)
{
    (void)local_rank;
    struct strip *strip = allocate(1, sizeof(*strip));
    strip->rows = rows;
    strip->columns = columns;
    strip->cells = allocate(rows + 2, columns * sizeof(float));
    strip->next = allocate(rows + 2, columns * sizeof(float));
    strip->exchange = allocate(4, columns * sizeof(float));
    return strip;
}

void strip_destroy(struct strip *strip)
{
    free(strip->exchange);
    free(strip->next);
    free(strip->cells);
    free(strip);
}

float strip_step(struct strip *strip)
{
    float *cells = strip->cells, *next = strip->next, largest = 0;
    for (int row = 1; row <= strip->rows; row++) {
        for (int column = 0; column < strip->columns; column++) {
            size_t cell = (size_t)row * strip->columns + column;
            next[cell] = strip_next_value(cells, cell, column, strip->columns);
            float change = fabsf(next[cell] - cells[cell]);
            largest = change > largest ? change : largest;
        }
    }
    strip->cells = next;
    strip->next = cells;
    return largest;
}

float *strip_exchange_rows(struct strip *strip)
{
    return strip->exchange;
}

static void copy_row(const struct strip *strip, float *to, size_t to_row, const float *from,
                     size_t from_row)
{
    size_t columns = strip->columns;
    memcpy(to + to_row * columns, from + from_row * columns, columns * sizeof(float));
}

void strip_read_edges(struct strip *strip)
{
    copy_row(strip, strip->exchange, 0, strip->cells, 1);
    copy_row(strip, strip->exchange, 1, strip->cells, strip->rows);
}

void strip_write_halos(struct strip *strip)
{
    copy_row(strip, strip->cells, 0, strip->exchange, 2);
    copy_row(strip, strip->cells, strip->rows + 1, strip->exchange, 3);
}
