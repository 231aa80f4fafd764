/* The cursors of all scans. They stay below 2^31, since some clients parse them as an int.
 *
 * A scan in hash order goes on at the top bits of a hash, so a batch ends only where those change. The
 * cursors from HASH_CURSOR_LIMIT up are left for a set's integers. */
#pragma once

#include <stdint.h>

enum {
    HASH_CURSOR_BITS = 30,
    HASH_CURSOR_LIMIT = 1 << HASH_CURSOR_BITS,
};

static inline uint64_t cursor_of_hash(uint32_t hash)
{
    return hash >> (32 - HASH_CURSOR_BITS);
}

/* The lowest hash that has the cursor. */
static inline uint64_t hash_of_cursor(uint64_t cursor)
{
    return cursor << (32 - HASH_CURSOR_BITS);
}
