/* SipHash-1-3: without the key, nobody can choose members that collide. */
#pragma once

#include "base/slice.h"

struct hash_key {
    uint64_t words[2];
};

uint64_t hash_bytes(const struct hash_key *key, struct slice bytes);
