/* Reads the four forms in which Redis packs a small collection into one string. */
#pragma once

#include "base/bytes.h"
#include "base/number.h"

enum rdb_packing {
    RDB_UNPACKED,
    RDB_ZIPMAP,
    RDB_ZIPLIST,
    RDB_LISTPACK,
    RDB_INTSET,
};

struct rdb_packed {
    enum rdb_packing packing;
    struct reader reader;
    uint64_t declared; /* entries, or UINT64_MAX if the header does not say */
    uint64_t seen;
    size_t integer_size; /* of an intset */
};

struct rdb_packed rdb_packed_open(enum rdb_packing packing, struct slice bytes);
/* False at the end, and after damage. */
bool rdb_packed_has_more(const struct rdb_packed *packed);
/* The entry lies in the packed bytes or, if it is an integer, in `room`. */
struct slice rdb_packed_next(struct rdb_packed *packed, uint8_t room[INTEGER_TEXT_SIZE]);
/* Once there are no more: whether all was well. */
MUST_USE bool rdb_packed_finish(struct rdb_packed *packed);

static inline int64_t rdb_extend_sign(uint64_t bits, unsigned width)
{
    unsigned unused = (64 - width) % 64;
    return (int64_t)(bits << unused) >> unused;
}
