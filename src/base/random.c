#include "base/random.h"

#include "base/macros.h"
#include "base/require.h"

#include <string.h>
#include <unistd.h>

static uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

/* SplitMix64 spreads the seed, so that neighbouring seeds give unrelated streams. */
struct random random_seeded(uint64_t seed)
{
    struct random random;
    for (size_t i = 0; i < COUNT_OF(random.state); i++) {
        uint64_t word = seed += 0x9e3779b97f4a7c15;
        word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
        word = (word ^ word >> 27) * 0x94d049bb133111eb;
        random.state[i] = word ^ word >> 31;
    }
    return random;
}

uint64_t random_next(struct random *random)
{
    uint64_t *state = random->state;
    uint64_t result = rotate(state[1] * 5, 7) * 9;
    uint64_t shifted = state[1] << 17;
    state[2] ^= state[0];
    state[3] ^= state[1];
    state[1] ^= state[2];
    state[0] ^= state[3];
    state[2] ^= shifted;
    state[3] = rotate(state[3], 45);
    return result;
}

/* The high word of a product is nearly uniform; drawing again for the few low words that would
 * favour some results makes it exact. */
uint64_t random_below(struct random *random, uint64_t bound)
{
    REQUIRE(bound > 0);
    for (;;) {
        __uint128_t product = (__uint128_t)random_next(random) * bound;
        uint64_t low = (uint64_t)product;
        if (low >= bound || low >= (0 - bound) % bound)
            return (uint64_t)(product >> 64);
    }
}

void random_fill(struct random *random, void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = random_next(random);
        memcpy((char *)bytes + at, &word, MIN(sizeof word, size - at));
    }
}

void random_from_system(void *bytes, size_t size)
{
    REQUIRE(getentropy(bytes, size) == 0);
}

void random_from_seed(uint64_t seed, void *bytes, size_t size)
{
    struct random random = random_seeded(seed);
    if (seed == 0)
        random_from_system(bytes, size);
    else
        random_fill(&random, bytes, size);
}
