#include "store/codec/deflate.h"

#include "common/memory.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

struct mprof_deflater {
    struct isal_zstream stream;
    unsigned char level_memory[ISAL_DEF_LVL1_DEFAULT];
};

struct mprof_deflater *mprof_deflater_create(void)
{
    return mprof_allocate(1, sizeof(struct mprof_deflater));
}

void mprof_deflater_free(struct mprof_deflater *deflater)
{
    free(deflater);
}

size_t mprof_deflate(struct mprof_deflater *deflater, const unsigned char *data, size_t bytes,
                     unsigned char *out, size_t room)
{
    struct isal_zstream *stream = &deflater->stream;
    isal_deflate_stateless_init(stream);
    stream->level = 1;
    stream->level_buf = deflater->level_memory;
    stream->level_buf_size = sizeof(deflater->level_memory);
    stream->flush = FULL_FLUSH;
    stream->next_in = (unsigned char *)data;
    stream->avail_in = (uint32_t)bytes;
    stream->next_out = out;
    stream->avail_out = (uint32_t)room;
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
}

bool mprof_inflate(const unsigned char *blocks, size_t bytes, unsigned char *out, size_t out_bytes)
{
    struct inflate_state state;
    isal_inflate_init(&state);
    state.next_in = (unsigned char *)blocks;
    state.avail_in = (uint32_t)bytes;
    state.next_out = out;
    state.avail_out = (uint32_t)out_bytes;
    return isal_inflate_stateless(&state) == ISAL_DECOMP_OK && state.avail_out == 0;
}

uint32_t mprof_adler32(uint32_t adler, const unsigned char *data, size_t bytes)
{
    return isal_adler32(adler, data, bytes);
}

uint32_t mprof_crc32(uint32_t crc, const void *data, size_t bytes)
{
    return crc32_gzip_refl(crc, data, bytes);
}
