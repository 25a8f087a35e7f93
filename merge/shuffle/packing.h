/* Packs a record as the differences of its 8-byte words from the record before: for each pair of
 * words, a byte with their two lengths, then that many bytes of each. No branch depends on data. */
#ifndef MPROF_MERGE_SHUFFLE_PACKING_H
#define MPROF_MERGE_SHUFFLE_PACKING_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "short differences are their low bytes");

/* Both directions move whole words, so buffers need this much room past their content. */
#define MPROF_PACKING_SLACK 8

static inline size_t mprof_packed_limit(size_t record_bytes)
{
    return record_bytes + record_bytes / 16 + 1 + MPROF_PACKING_SLACK;
}

static inline unsigned mprof_pack_word(unsigned char *out, const unsigned char *word,
                                       unsigned char *previous)
{
    uint64_t now, before;
    memcpy(&now, word, 8);
    memcpy(&before, previous, 8);
    memcpy(previous, &now, 8);
    uint64_t difference = now - before;
    uint64_t folded = (difference << 1) ^ (0 - (difference >> 63));
    memcpy(out, &folded, 8);
    return (unsigned)(71 - __builtin_clzll(folded | 1)) / 8 - (folded == 0);
}

/* Returns the end of the output. `previous` becomes the record. */
static inline unsigned char *mprof_pack(unsigned char *out, const unsigned char *record,
                                        unsigned char *previous, size_t record_bytes)
{
    size_t at = 0;
    for (; at + 16 <= record_bytes; at += 16) {
        unsigned first = mprof_pack_word(out + 1, record + at, previous + at);
        unsigned second = mprof_pack_word(out + 1 + first, record + at + 8, previous + at + 8);
        *out = (unsigned char)(first | second << 4);
        out += 1 + first + second;
    }
    if (at < record_bytes) {
        *out = (unsigned char)mprof_pack_word(out + 1, record + at, previous + at);
        out += 1 + *out;
    }
    return out;
}

static inline void mprof_unpack_word(const unsigned char *in, unsigned bytes,
                                     const unsigned char *previous, unsigned char *word)
{
    static const uint64_t masks[16] = {
        0,          0xff,         0xffff,         0xffffff,
        0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
        UINT64_MAX,
    };
    uint64_t folded, value;
    memcpy(&folded, in, 8);
    memcpy(&value, previous, 8);
    folded &= masks[bytes];
    value += (folded >> 1) ^ (0 - (folded & 1));
    memcpy(word, &value, 8);
}

/* Returns the end of the input. `record` may be `previous`. */
static inline const unsigned char *mprof_unpack(const unsigned char *in,
                                                const unsigned char *previous,
                                                unsigned char *record, size_t record_bytes)
{
    size_t at = 0;
    for (; at + 16 <= record_bytes; at += 16) {
        unsigned first = *in & 15, second = *in >> 4;
        mprof_unpack_word(in + 1, first, previous + at, record + at);
        mprof_unpack_word(in + 1 + first, second, previous + at + 8, record + at + 8);
        in += 1 + first + second;
    }
    if (at < record_bytes) {
        unsigned last = *in & 15;
        mprof_unpack_word(in + 1, last, previous + at, record + at);
        in += 1 + last;
    }
    return in;
}

#endif
