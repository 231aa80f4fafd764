/* The 64-bit key of each member of a paged set.
 *
 * A string has a text key from the dictionary, and those are the lowest keys. An integer's key keeps its
 * order. That leaves too few keys, so the integers of one *gap* are kept as strings. It lies where no program
 * is likely to have any, unlike the two ends of the range. The integers below it move up, to make room for
 * the text keys. */
#pragma once

#include "base/number.h"
#include "types/set/set.h"

/* Both as integers_key gives them. */
#define GAP_KEYS UINT64_C(0x01c7a39d00000000)
#define OWN_KEYS (GAP_KEYS + TEXT_KEYS_END) /* from here on, that is also the member's key */

/* False for a member that needs a text key. */
static inline bool member_is_integer(struct slice member, uint64_t *key)
{
    int64_t integer;
    if (!integer_parse(member, &integer))
        return false;
    uint64_t own = integers_key(integer);
    *key = own < GAP_KEYS ? own + TEXT_KEYS_END : own;
    return own < GAP_KEYS || own >= OWN_KEYS;
}

/* Of a key from TEXT_KEYS_END on. */
static inline int64_t set_key_integer(uint64_t key)
{
    return integers_value(key < OWN_KEYS ? key - TEXT_KEYS_END : key);
}

static inline void set_key_member(const struct dictionary *dictionary, uint64_t key, struct set_entry *entry)
{
    entry->member = key < TEXT_KEYS_END ? dictionary_text(dictionary, key, &entry->room)
                                        : integer_format(set_key_integer(key), entry->room.bytes);
}
