/* A seeded generator (xoshiro256**), passed in so that tests can own it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct random {
    uint64_t state[4];
};

struct random random_seeded(uint64_t seed);
uint64_t random_next(struct random *random);
/* Exactly uniform in [0, bound), for a bound above zero. */
uint64_t random_below(struct random *random, uint64_t bound);
void random_fill(struct random *random, void *bytes, size_t size);

/* Up to 256 unpredictable bytes from the kernel. */
void random_from_system(void *bytes, size_t size);
/* The same if `seed` is 0. Any other seed decides the bytes. */
void random_from_seed(uint64_t seed, void *bytes, size_t size);
