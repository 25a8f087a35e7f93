#include "merge/team/parcel.h"

#include "common/memory.h"

#include <assert.h>
#include <string.h>

void *mprof_parcel_extend(struct mprof_parcel *parcel, size_t bytes)
{
    if (!parcel->data || parcel->capacity - parcel->bytes < bytes) {
        parcel->capacity += parcel->capacity + bytes + 1;
        parcel->data = mprof_resize(parcel->data, parcel->capacity, 1);
    }
    parcel->bytes += bytes;
    return parcel->data + parcel->bytes - bytes;
}

void mprof_parcel_put(struct mprof_parcel *parcel, const void *data, size_t bytes)
{
    if (bytes)
        memcpy(mprof_parcel_extend(parcel, bytes), data, bytes);
}

void mprof_parcel_take(struct mprof_parcel *parcel, void *data, size_t bytes)
{
    assert(bytes <= parcel->bytes - parcel->taken);
    memcpy(data, parcel->data + parcel->taken, bytes);
    parcel->taken += bytes;
}

void mprof_parcel_put_array(struct mprof_parcel *parcel, const void *items, size_t count,
                            size_t item_bytes)
{
    MPROF_PUT(parcel, count);
    mprof_parcel_put(parcel, items, count * item_bytes);
}

void *mprof_parcel_take_array(struct mprof_parcel *parcel, size_t *count, size_t item_bytes)
{
    MPROF_TAKE(parcel, *count);
    if (!*count)
        return NULL;
    void *items = mprof_resize(NULL, *count, item_bytes);
    mprof_parcel_take(parcel, items, *count * item_bytes);
    return items;
}

void mprof_parcel_put_text(struct mprof_parcel *parcel, const char *text)
{
    mprof_parcel_put_array(parcel, text, text ? strlen(text) + 1 : 0, 1);
}

char *mprof_parcel_take_text(struct mprof_parcel *parcel)
{
    size_t bytes;
    return mprof_parcel_take_array(parcel, &bytes, 1);
}
