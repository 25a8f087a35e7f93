#include "examples/strip.h"

#include <stdlib.h>

#define CHECK(call) check(#call, call)

enum {
    BLOCK_COLUMNS = 256,
    BLOCK_ROWS = 16,
};

struct strip {
    int rows, columns;
    float *cells, *next, *largest;     /* on the GPU */
    float *exchange, *largest_on_host; /* pinned */
    cudaStream_t stream;
};

static void check(const char *call, cudaError_t result)
{
    if (result != cudaSuccess)
        strip_fail(call, cudaGetErrorString(result));
}

/* Each thread walks down BLOCK_ROWS cells of one column. */
__global__ void jacobi_step(const float *cells, float *next, int rows, int columns, float *largest)
{
    int column = blockIdx.x * BLOCK_COLUMNS + threadIdx.x;
    int first = blockIdx.y * BLOCK_ROWS + 1;
    float change = 0;
    for (int row = first; row < first + BLOCK_ROWS && row <= rows && column < columns; row++) {
        size_t cell = (size_t)row * columns + column;
        float value = strip_next_value(cells, cell, column, columns);
        next[cell] = value;
        change = fmaxf(change, fabsf(value - cells[cell]));
    }
    /* Floats that are not negative have the same order as their bits. */
    if (change > 0)
        atomicMax((int *)largest, __float_as_int(change));
}

struct strip *strip_create(int rows, int columns, int local_rank)
{
    struct strip *strip = (struct strip *)calloc(1, sizeof(*strip));
    if (!strip)
        strip_fail("calloc", "out of memory");
    strip->rows = rows;
    strip->columns = columns;

    int gpus = 0;
    size_t row_bytes = columns * sizeof(float), bytes = (rows + 2) * row_bytes;
    CHECK(cudaGetDeviceCount(&gpus));
    CHECK(cudaSetDevice(local_rank % gpus));
    CHECK(cudaStreamCreate(&strip->stream));
    CHECK(cudaMalloc(&strip->cells, bytes));
    CHECK(cudaMalloc(&strip->next, bytes));
    CHECK(cudaMalloc(&strip->largest, sizeof(float)));
    CHECK(cudaMallocHost(&strip->exchange, 4 * row_bytes));
    CHECK(cudaMallocHost(&strip->largest_on_host, sizeof(float)));
    CHECK(cudaMemsetAsync(strip->cells, 0, bytes, strip->stream));
    CHECK(cudaStreamSynchronize(strip->stream));
    return strip;
}

void strip_destroy(struct strip *strip)
{
    CHECK(cudaStreamSynchronize(strip->stream));
    CHECK(cudaFreeHost(strip->largest_on_host));
    CHECK(cudaFreeHost(strip->exchange));
    CHECK(cudaFree(strip->largest));
    CHECK(cudaFree(strip->next));
    CHECK(cudaFree(strip->cells));
    CHECK(cudaStreamDestroy(strip->stream));
    free(strip);
}

float strip_step(struct strip *strip)
{
    float *cells = strip->cells, *next = strip->next;
    dim3 grid((strip->columns + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS,
              (strip->rows + BLOCK_ROWS - 1) / BLOCK_ROWS);
    CHECK(cudaMemsetAsync(strip->largest, 0, sizeof(float), strip->stream));
    jacobi_step<<<grid, BLOCK_COLUMNS, 0, strip->stream>>>(cells, next, strip->rows, strip->columns,
                                                           strip->largest);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpyAsync(strip->largest_on_host, strip->largest, sizeof(float),
                          cudaMemcpyDeviceToHost, strip->stream));
    CHECK(cudaStreamSynchronize(strip->stream));
    strip->cells = next;
    strip->next = cells;
    return *strip->largest_on_host;
}

float *strip_exchange_rows(struct strip *strip)
{
    return strip->exchange;
}

static void copy_row(const struct strip *strip, float *to, size_t to_row, const float *from,
                     size_t from_row)
{
    size_t columns = strip->columns;
    CHECK(cudaMemcpyAsync(to + to_row * columns, from + from_row * columns, columns * sizeof(float),
                          cudaMemcpyDefault, strip->stream));
}

void strip_read_edges(struct strip *strip)
{
    copy_row(strip, strip->exchange, 0, strip->cells, 1);
    copy_row(strip, strip->exchange, 1, strip->cells, strip->rows);
    CHECK(cudaStreamSynchronize(strip->stream));
}

void strip_write_halos(struct strip *strip)
{
    copy_row(strip, strip->cells, 0, strip->exchange, 2);
    copy_row(strip, strip->cells, strip->rows + 1, strip->exchange, 3);
}
