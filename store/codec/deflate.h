/* Raw deflate (RFC 1951) and checksums, from ISA-L or else zlib. */
#ifndef MPROF_STORE_CODEC_DEFLATE_H
#define MPROF_STORE_CODEC_DEFLATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mprof_deflater;

struct mprof_deflater *mprof_deflater_create(void);
void mprof_deflater_free(struct mprof_deflater *deflater);

/* Writes blocks that refer to nothing before them, end on a byte and are not final, so they can
 * be spliced. Gives their size, or 0 if they need more than `room`. */
size_t mprof_deflate(struct mprof_deflater *deflater, const unsigned char *data, size_t bytes,
                     unsigned char *out, size_t room);

/* True if the blocks end with a final one, and hold exactly `out_bytes`. */
bool mprof_inflate(const unsigned char *blocks, size_t bytes, unsigned char *out, size_t out_bytes);

uint32_t mprof_adler32(uint32_t adler, const unsigned char *data, size_t bytes);
uint32_t mprof_crc32(uint32_t crc, const void *data, size_t bytes);

#endif
