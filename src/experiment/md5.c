#include "experiment/md5.h"

#include "base/buffer.h"

#include <math.h>
#include <stdint.h>

enum { BLOCK_BYTES = 64 };

static void digest_block(uint32_t *state, const unsigned char *block)
{
    static const unsigned char turns[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    for (unsigned i = 0; i < 64; i++) {
        uint32_t mixes[] = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
        unsigned places[] = {i, 5 * i + 1, 3 * i + 5, 7 * i}, turn = turns[i / 16][i % 4];
        const unsigned char *word = block + 4 * (places[i / 16] % 16);
        uint32_t sum = a + mixes[i / 16] + (uint32_t)(fabs(sin(i + 1)) * 0x1p32) +
                       (word[0] | word[1] << 8 | word[2] << 16 | (uint32_t)word[3] << 24);
        a = d;
        d = c;
        c = b;
        b += sum << turn | sum >> (32 - turn);
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
}

const char *md5_text(struct heap *heap, struct bytes data)
{
    uint32_t state[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    size_t whole = data.size - data.size % BLOCK_BYTES, rest = data.size - whole;
    unsigned char tail[2 * BLOCK_BYTES] = {0};
    size_t tail_size = rest < BLOCK_BYTES - 8 ? BLOCK_BYTES : sizeof tail;
    memcpy(tail, data.data + whole, rest);
    tail[rest] = 0x80;
    for (size_t i = 0; i < 8; i++)
        tail[tail_size - 8 + i] = (unsigned char)((uint64_t)data.size * 8 >> 8 * i);
    for (size_t at = 0; at < whole + tail_size; at += BLOCK_BYTES)
        digest_block(state, at < whole ? (const unsigned char *)data.data + at : tail + (at - whole));
    struct buffer text = {.heap = heap};
    for (size_t i = 0; i < sizeof state; i++)
        buffer_format(&text, "%02x", state[i / 4] >> 8 * (i % 4) & 0xff);
    return buffer_text(&text);
}
