#include "launch/writer/unstored.h"

#include <stdlib.h>

struct key {
    uint32_t name, gpu, table, kind;
};

void mprof_unstored_add(struct mprof_unstored *unstored, const struct mprof_unstored_row *added)
{
    if (!unstored->rows.count)
        unstored->places = (struct mprof_map)MPROF_MAP(struct key, size_t);
    struct key key = {added->name, added->gpu, added->table, added->kind};
    size_t *place = mprof_must(mprof_map_put(&unstored->places, &key));
    if (!*place) {
        *MPROF_PUSH(&unstored->rows) = *added;
        *place = unstored->rows.count;
        return;
    }
    struct mprof_unstored_row *row = &unstored->rows.items[*place - 1];
    row->time = (int64_t)((uint64_t)row->time + (uint64_t)added->time);
    row->calls += added->calls;
    row->bytes += added->bytes;
}

/* Unsigned, since the application may have written anything. */
static int64_t less(int64_t left, int64_t right)
{
    return (int64_t)((uint64_t)left - (uint64_t)right);
}

static bool total_of(enum mprof_table table, const void *rows, size_t i,
                     struct mprof_unstored_row *total)
{
    *total = (struct mprof_unstored_row){.calls = 1, .table = table};
    if (table == MPROF_TABLE_KERNELS) {
        const struct mprof_kernel_row *kernel = (const struct mprof_kernel_row *)rows + i;
        total->time = less(kernel->end, kernel->start);
        total->name = kernel->name;
        total->gpu = kernel->gpu;
        total->kind = kernel->kind;
    } else if (table == MPROF_TABLE_COPIES) {
        const struct mprof_copy_row *copy = (const struct mprof_copy_row *)rows + i;
        total->time = less(copy->end, copy->start);
        total->bytes = copy->bytes;
        total->gpu = copy->gpu;
        total->kind = copy->kind;
    } else if (table == MPROF_TABLE_CUDA_CALLS) {
        const struct mprof_cuda_call_row *call = (const struct mprof_cuda_call_row *)rows + i;
        total->time = less(less(call->end, call->start), call->between);
        total->calls = call->calls;
        total->name = call->name;
        total->kind = call->kind;
    } else {
        return false;
    }
    return true;
}

void mprof_unstored_count(struct mprof_unstored *unstored, enum mprof_table table, const void *rows,
                          size_t count)
{
    struct mprof_unstored_row total;
    for (size_t i = 0; i < count && total_of(table, rows, i, &total); i++)
        mprof_unstored_add(unstored, &total);
}

void mprof_unstored_free(struct mprof_unstored *unstored)
{
    free(unstored->rows.items);
    mprof_map_free(&unstored->places);
}
