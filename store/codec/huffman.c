#include "store/codec/huffman.h"

#include "store/codec/bits.h"

#include <stdlib.h>

enum {
    SYMBOLS = MPROF_HUFFMAN_SYMBOLS,
    END = SYMBOLS - 1,
    /* With no weight under 1/512 of the data, no code is longer; so four fit between flushes. */
    LONGEST_CODE = 14,
    RAREST_SHARE = 512,
    FRAME_BYTES = 146, /* the code's description, and reaching a byte boundary */
    SYMBOL_BITS = 9,
};

/* Four tallies, so that equal neighbours do not wait for each other. */
static void count_symbols(const unsigned char *data, size_t bytes, uint32_t counts[SYMBOLS])
{
    uint32_t tallies[4][END] = {{0}};
    size_t i = 0;
    for (; i + 4 <= bytes; i += 4) {
        tallies[0][data[i]]++;
        tallies[1][data[i + 1]]++;
        tallies[2][data[i + 2]]++;
        tallies[3][data[i + 3]]++;
    }
    for (; i < bytes; i++)
        tallies[0][data[i]]++;
    for (size_t byte = 0; byte < END; byte++)
        counts[byte] = tallies[0][byte] + tallies[1][byte] + tallies[2][byte] + tallies[3][byte];
    counts[END] = 1;
}

static int compare_keys(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Huffman's method with two queues: the sorted leaves, and after them the nodes as they arise. */
static void find_depths(uint32_t *weights, size_t leaves, uint8_t *depths)
{
    size_t parents[2 * SYMBOLS] = {0}, leaf = 0, inner = leaves, root = 2 * leaves - 2;
    for (size_t node = leaves; node <= root; node++) {
        weights[node] = 0;
        for (unsigned side = 0; side < 2; side++) {
            int take_leaf = leaf < leaves && (inner == node || weights[leaf] <= weights[inner]);
            size_t child = take_leaf ? leaf++ : inner++;
            weights[node] += weights[child];
            parents[child] = node;
        }
    }
    depths[root] = 0;
    for (size_t node = root; node-- > 0;)
        depths[node] = depths[parents[node]] + 1;
}

void mprof_huffman_plan(struct mprof_huffman *code, const unsigned char *data, size_t bytes)
{
    uint32_t counts[SYMBOLS], keys[SYMBOLS], weights[2 * SYMBOLS] = {0};
    count_symbols(data, bytes, counts);
    uint32_t lightest = (uint32_t)(bytes / RAREST_SHARE + 1);
    size_t leaves = 0;
    for (uint32_t symbol = 0; symbol < SYMBOLS; symbol++) {
        uint32_t weight = counts[symbol] > lightest ? counts[symbol] : lightest;
        if (counts[symbol] > 0)
            keys[leaves++] = weight << SYMBOL_BITS | symbol;
    }
    qsort(keys, leaves, sizeof(keys[0]), compare_keys);
    for (size_t i = 0; i < leaves; i++)
        weights[i] = keys[i] >> SYMBOL_BITS;
    uint8_t depths[2 * SYMBOLS] = {0};
    find_depths(weights, leaves, depths);

    memset(code->lengths, 0, sizeof(code->lengths));
    size_t bits = 0;
    for (size_t i = 0; i < leaves; i++) {
        size_t symbol = keys[i] & ((1U << SYMBOL_BITS) - 1);
        code->lengths[symbol] = depths[i];
        bits += (size_t)depths[i] * counts[symbol];
    }
    code->bytes = FRAME_BYTES + bits / 8;
}

/* Each length from 0 to 15 is spelled in four bits. */
static void put_description(struct mprof_bits *bits, const uint8_t *lengths)
{
    mprof_bits_begin_block(bits, MPROF_BLOCK_DYNAMIC);
    mprof_bits_put(bits, SYMBOLS - 257, 5); /* literal and length codes */
    mprof_bits_put(bits, 2 - 1, 5);         /* distance codes, never used */
    mprof_bits_put(bits, 19 - 4, 4);        /* code-length codes; the first three are runs */
    for (unsigned position = 0; position < 19; position++)
        mprof_bits_put(bits, position < 3 ? 0 : 4, 3);
    for (size_t symbol = 0; symbol < SYMBOLS + 2; symbol++)
        mprof_bits_put(bits, mprof_bits_reverse(symbol < SYMBOLS ? lengths[symbol] : 1, 4), 4);
}

static void assign_codes(const uint8_t *lengths, uint16_t *codes)
{
    unsigned next = 0;
    for (unsigned length = 1; length <= LONGEST_CODE; length++, next <<= 1)
        for (size_t symbol = 0; symbol < SYMBOLS; symbol++)
            if (lengths[symbol] == length)
                codes[symbol] = (uint16_t)mprof_bits_reverse(next++, length);
}

unsigned char *mprof_huffman_write(const struct mprof_huffman *code, unsigned char *out,
                                   const unsigned char *data, size_t bytes)
{
    const uint8_t *lengths = code->lengths;
    uint16_t codes[SYMBOLS] = {0};
    assign_codes(lengths, codes);
    struct mprof_bits bits = {.next = out};
    put_description(&bits, lengths);
    size_t i = 0;
    for (; i + 4 <= bytes; i += 4) {
#pragma GCC unroll 4
        for (size_t k = 0; k < 4; k++)
            mprof_bits_hold(&bits, codes[data[i + k]], lengths[data[i + k]]);
        mprof_bits_flush(&bits);
    }
    for (; i < bytes; i++)
        mprof_bits_put(&bits, codes[data[i]], lengths[data[i]]);
    mprof_bits_put(&bits, codes[END], lengths[END]);
    return mprof_bits_align(&bits);
}
