#include "store/codec/deflate.h"

#include "common/memory.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    RAW_WINDOW_BITS = -15,
    MEMORY_LEVEL = 8
};

struct mprof_deflater {
    z_stream stream;
};

struct mprof_deflater *mprof_deflater_create(void)
{
    struct mprof_deflater *deflater = mprof_allocate(1, sizeof(*deflater));
    int status = deflateInit2(&deflater->stream, Z_BEST_SPEED, Z_DEFLATED, RAW_WINDOW_BITS,
                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    mprof_must(status == Z_OK ? deflater : NULL);
    return deflater;
}

void mprof_deflater_free(struct mprof_deflater *deflater)
{
    if (deflater)
        deflateEnd(&deflater->stream);
    free(deflater);
}

size_t mprof_deflate(struct mprof_deflater *deflater, const unsigned char *data, size_t bytes,
                     unsigned char *out, size_t room)
{
    z_stream *stream = &deflater->stream;
    deflateReset(stream);
    stream->next_in = data;
    stream->avail_in = (uInt)bytes;
    stream->next_out = out;
    stream->avail_out = (uInt)room;
    bool whole = deflate(stream, Z_SYNC_FLUSH) == Z_OK && stream->avail_out > 0;
    return whole ? room - stream->avail_out : 0;
}

bool mprof_inflate(const unsigned char *blocks, size_t bytes, unsigned char *out, size_t out_bytes)
{
    z_stream stream = {.next_in = blocks, .avail_in = (uInt)bytes, .avail_out = (uInt)out_bytes};
    stream.next_out = out;
    mprof_must(inflateInit2(&stream, RAW_WINDOW_BITS) == Z_OK ? &stream : NULL);
    bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
    inflateEnd(&stream);
    return whole;
}

uint32_t mprof_adler32(uint32_t adler, const unsigned char *data, size_t bytes)
{
    return (uint32_t)adler32(adler, data, (uInt)bytes);
}

uint32_t mprof_crc32(uint32_t crc, const void *data, size_t bytes)
{
    return bytes > 0 ? (uint32_t)crc32(crc, data, (uInt)bytes) : crc;
}
