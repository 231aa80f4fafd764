/* Sets of byte strings.
 *
 * Every call takes a value of type VALUE_SET in any encoding, the empty one included. A member that is
 * the canonical spelling of a 64-bit integer may be stored as that integer, so members are handed out
 * in a `struct set_entry`, which has room for their text. Ranks and iteration follow one order, which
 * is ascending for an intset and otherwise means nothing. */
#pragma once

#include "structures/hashtable/hashtable.h"
#include "structures/integers/integers.h"
#include "types/value.h"

/* Stored on disk. */
enum set_encoding {
    SET_INTSET = 0,
    SET_PACKED = 1, /* a few short members; reported as a hashtable */
    SET_TABLE = 2,
};

/* `member` lasts until the set changes or the entry is filled again. It may point into the entry. */
struct set_entry {
    struct slice member;
    struct hashtable_entry room;
};

/* In job_spend's units: finding or changing one member, and passing one. */
enum {
    SET_LOOKUP_WORK = 16,
    SET_PASS_WORK = 3
};

/* About the work of reading that many members, which may be long. */
uint64_t set_work(const struct value *set, uint64_t count);

uint64_t set_count(const struct value *set);
MUST_USE bool set_contains(const struct value *set, struct slice member);

/* Returns whether the member is new. It must not be borrowed from this value. */
bool set_add(struct value *set, struct slice member);
/* Returns whether the member was there. It may be borrowed from this value. An emptied value is still
 * its owner's to destroy. */
bool set_remove(struct value *set, struct slice member);

/* Call before looking up the member at `index`, for each in turn, so that their cache misses overlap. */
static inline void set_prefetch_ahead(const struct value *set, const struct slice *members, size_t count,
                                      size_t index)
{
    if (set->object && index % VALUE_PREFETCH_BATCH == 0 && count - index > 1)
        value_prefetch(set, members + index, MIN(count - index, VALUE_PREFETCH_BATCH));
}

/* The rank must exist. */
void set_at(const struct value *set, uint64_t rank, struct set_entry *entry);

/* Needs no cleanup, and lasts until the set changes. */
struct set_iterator {
    uint8_t encoding;
    struct slice flat;
    size_t position;
    struct integers_iterator integers;
    struct hashtable_iterator strings;
};

void set_iterate(struct set_iterator *iterator, const struct value *set);
/* The same from a rank that exists, or from 0. */
void set_iterate_from(struct set_iterator *iterator, const struct value *set, uint64_t rank);
MUST_USE bool set_next(struct set_iterator *iterator, struct set_entry *entry);

/* It must not change the set. The member lasts for the call. */
typedef void set_visitor(void *context, struct slice member);

/* Visits about `count` members from `cursor` (0 to start), or all of a flat set. Returns the next cursor,
 * which is below 2^31, or 0 at the end. A whole scan meets every member that was there throughout. `name`
 * is the set's key. */
uint64_t set_scan(const struct value *set, struct slice name, uint64_t cursor, size_t count,
                  set_visitor *visit, void *context);
/* About the work of that call. */
uint64_t set_scan_work(const struct value *set, uint64_t cursor, size_t count);
