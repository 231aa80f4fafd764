/* SipHash-1-3: without the key, nobody can choose members that collide. */
#pragma once

#include "base/slice.h"

struct hash_key {
    uint64_t words[2];
};

uint64_t hash_bytes(const struct hash_key *key, struct slice bytes);

/* 32 bits for an address, or another number that no client chooses. It multiplies by the golden ratio. */
static inline uint64_t hash_word(uint64_t word)
{
    return word * 0x9e3779b97f4a7c15 >> 32;
}

/* A step of a quicker hash, for a table in memory. Each bit of the result depends on many of both factors. */
static inline uint64_t hash_fold(uint64_t left, uint64_t right)
{
    __uint128_t product = (__uint128_t)left * right;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
