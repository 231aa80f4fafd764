#include "base/hash.h"

#include "base/bytes.h"

struct sip {
    uint64_t a, b, c, d;
};

static inline uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

static inline void mix(struct sip *sip)
{
    sip->a += sip->b;
    sip->c += sip->d;
    sip->b = rotate(sip->b, 13) ^ sip->a;
    sip->d = rotate(sip->d, 16) ^ sip->c;
    sip->a = rotate(sip->a, 32) + sip->d;
    sip->c += sip->b;
    sip->b = rotate(sip->b, 17) ^ sip->c;
    sip->d = rotate(sip->d, 21) ^ sip->a;
    sip->c = rotate(sip->c, 32);
}

static inline void absorb(struct sip *sip, uint64_t word)
{
    sip->d ^= word;
    mix(sip);
    sip->a ^= word;
}

/* The bytes after the last whole word, by overlapping loads rather than a loop. */
static inline uint64_t tail_of(struct slice bytes)
{
    size_t size = bytes.size % 8;
    if (size == 0)
        return 0;
    if (bytes.size > 8)
        return load_u64(bytes.data + bytes.size - 8) >> 8 * (8 - size);
    if (size >= 4)
        return load_u32(bytes.data) | (uint64_t)load_u32(bytes.data + size - 4) << 8 * (size - 4);
    return bytes.data[0] | (uint64_t)bytes.data[size / 2] << 8 * (size / 2) |
           (uint64_t)bytes.data[size - 1] << 8 * (size - 1);
}

uint64_t hash_bytes(const struct hash_key *key, struct slice bytes)
{
    struct sip sip = {key->words[0] ^ 0x736f6d6570736575, key->words[1] ^ 0x646f72616e646f6d,
                      key->words[0] ^ 0x6c7967656e657261, key->words[1] ^ 0x7465646279746573};
    for (size_t at = 0; at + 8 <= bytes.size; at += 8)
        absorb(&sip, load_u64(bytes.data + at));
    absorb(&sip, tail_of(bytes) | (uint64_t)bytes.size << 56);
    sip.c ^= 0xff;
    mix(&sip);
    mix(&sip);
    mix(&sip);
    return sip.a ^ sip.b ^ sip.c ^ sip.d;
}
