/* Sets of byte strings.
 *
 * Every call takes a value of type VALUE_SET in any encoding, the empty one included. Members are stored as
 * integers, packed, or in the dictionary, so they are handed out in a `struct set_entry`, which has room for
 * their text. Ranks and iteration follow one order, which is ascending for an intset and otherwise means
 * nothing. */
#pragma once

#include "base/arena.h"
#include "structures/dictionary/collector.h"
#include "structures/text/column.h"
#include "types/value.h"

/* Stored on disk. */
enum set_encoding {
    SET_INTSET = 0,
    SET_PACKED = 1, /* a few short members; reported as a hashtable */
    SET_TABLE = 2,
};

/* `member` lies in the entry, unless it is longer than TEXT_MAX_SIZE. It then lasts while the set has it. */
struct set_entry {
    struct slice member;
    struct text_room room;
};

/* In job_spend's units: finding or changing one member, and passing one. */
enum {
    SET_LOOKUP_WORK = 16,
    SET_PASS_WORK = 3
};

/* About the work of reading that many members, which may be long. */
uint64_t set_work(const struct value *set, uint64_t count);

/* Of its texts in bytes, from a sample. */
uint64_t set_mean_member_size(const struct value *set);
/* Whether reading its members reads the dictionary. */
bool set_uses_dictionary(const struct value *set);

uint64_t set_count(const struct value *set);
MUST_USE bool set_contains(const struct value *set, struct slice member);

/* Returns whether the member is new. It must not be borrowed from this value. */
bool set_add(struct value *set, struct slice member);
/* Returns whether the member was there. It may be borrowed from this value. An emptied value is still
 * its owner's to destroy. */
bool set_remove(struct value *set, struct slice member);

/* The rank must exist. */
void set_at(const struct value *set, uint64_t rank, struct set_entry *entry);
/* The same for up to TEXT_BATCH ranks, in their order. */
void set_read_at(const struct value *set, const uint64_t *ranks, size_t count, struct text_batch *batch);
/* The same as copies, which are then quick to remove. */
void set_copy_at(const struct value *set, const uint64_t *ranks, size_t count, struct slice *members,
                 struct arena *arena, struct job *job);

/* Needs no cleanup, and lasts until the set changes. */
struct set_iterator {
    uint8_t encoding;
    struct slice flat;
    struct column_position at;         /* in a packed set */
    struct integers_iterator integers; /* in the others */

    /* Of a paged set, whose keys are read ahead so that the misses of their texts overlap. */
    const struct dictionary *dictionary;
    size_t next_key, key_count;
    uint64_t keys[DICTIONARY_BATCH];
};

void set_iterate(struct set_iterator *iterator, const struct value *set);
/* The same from a rank that exists, or from 0. */
void set_iterate_from(struct set_iterator *iterator, const struct value *set, uint64_t rank);
MUST_USE bool set_next(struct set_iterator *iterator, struct set_entry *entry);
/* Replaces the batch with the next few members, which last until the set changes. False if there are none. An
 * iterator is read either by this or by set_next. */
MUST_USE bool set_read(struct set_iterator *iterator, struct text_batch *batch);

/* It must not change the set. The member lasts for the call. */
typedef void set_visitor(void *context, struct slice member);
/* The same for a few at a time. It may change the batch. */
typedef void set_batch_visitor(void *context, struct text_batch *batch);

/* Visits about `count` members from `cursor` (0 to start), or all of a small set. Returns the next cursor,
 * which is below 2^31, or 0 at the end. A whole scan meets every member that was there throughout. `name`
 * is the set's key. */
uint64_t set_scan(const struct value *set, struct slice name, uint64_t cursor, size_t count,
                  set_batch_visitor *visit, void *context);
/* About the work of that call. */
uint64_t set_scan_work(const struct value *set, uint64_t cursor, size_t count);
