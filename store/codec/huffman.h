/* A deflate block of literals alone. The low bytes of times have few values but no repeats, and
 * for them this is smaller and several times faster than the libraries' search for matches. */
#ifndef MPROF_STORE_CODEC_HUFFMAN_H
#define MPROF_STORE_CODEC_HUFFMAN_H

#include <stddef.h>
#include <stdint.h>

#define MPROF_HUFFMAN_SYMBOLS 257 /* the bytes, and "end" */

struct mprof_huffman {
    uint8_t lengths[MPROF_HUFFMAN_SYMBOLS];
    size_t bytes; /* at least what mprof_huffman_write will write */
};

/* For 1 to 65535 bytes. */
void mprof_huffman_plan(struct mprof_huffman *code, const unsigned char *data, size_t bytes);

/* Writes a block that ends on a byte and is not final, and gives its end. */
unsigned char *mprof_huffman_write(const struct mprof_huffman *code, unsigned char *out,
                                   const unsigned char *data, size_t bytes);

#endif
