/* Random sets of small numbers, as bits, in the shapes that call for each form of a page of integers. */
#pragma once

#include "base/random.h"
#include "structures/integers/bucket.h"

/* Stretches that are empty, full, scattered or clustered, at any density. With a greater `rarity`, more of
 * them are empty. */
void key_shapes_fill(uint64_t *words, size_t buckets, uint64_t rarity, struct random *random);

static inline bool key_shapes_has(const uint64_t *words, uint64_t number)
{
    return words[number / 64] >> number % 64 & 1;
}
