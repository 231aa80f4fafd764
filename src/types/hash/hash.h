/* The hash type: fields with values. Flat while it is small, then flat in sections, then a hashtable.
 *
 * What a hash lends lasts until it next changes. Arguments must not lie in the hash that they change. */
#pragma once

#include "structures/hashtable/hashtable.h"
#include "structures/text/batch.h"
#include "types/hash/cell_cursor.h"
#include "types/value.h"

/* Stored on disk. The table of keys also has flat hashes that share their names (types/compact.h). */
enum hash_encoding {
    HASH_FLAT = 0,
    HASH_TABLE = 1,
    HASH_SECTIONED = 2, /* flat too, but reported as a hashtable */
};

/* In job_spend's units, apart from the bytes: passing an entry, and looking up or changing a field. */
enum {
    HASH_ENTRY_WORK = 4,
    HASH_FIELD_WORK = 30
};

uint64_t hash_count(const struct value *hash);
/* Roughly what reading `count` of its entries takes, in job_spend's units. */
uint64_t hash_work(const struct value *hash, uint64_t count);
bool hash_contains(const struct value *hash, struct slice field);
/* The value lies in the hash or in `room`. */
bool hash_get(const struct value *hash, struct slice field, struct slice *value, struct text_room *room);
/* True if the field is new. */
bool hash_set(struct value *hash, struct slice field, struct slice value);
bool hash_remove(struct value *hash, struct slice field);

/* In the entries below, `key` is the field, and lasts as long as the entry; `hash` is not set. */

struct flat_iterator {
    size_t left;
    struct cell_cursor name;
    struct cell_cursor value;
};

/* A small flat hash keeps the order in which its fields were added. A value lasts until the next step. */
struct hash_iterator {
    bool paged;
    struct flat_iterator flat;
    struct slice sections; /* the flat bytes, if it has those */
    size_t next_section;
    struct hashtable_iterator table;
    struct text_room room;
};

void hash_iterate(const struct value *hash, struct hash_iterator *iterator);
bool hash_next(struct hash_iterator *iterator, struct hashtable_entry *entry);

enum hash_parts {
    HASH_FIELDS = 1 << 0,
    HASH_VALUES = 1 << 1,
};

/* Replaces the batch with those parts of the next few entries. False if there are none. */
MUST_USE bool hash_read(struct hash_iterator *iterator, unsigned parts, struct text_batch *batch);

/* The entry of a rank below the count, in the iterator's order. Its value may lie in `room`. */
void hash_at(const struct value *hash, uint64_t rank, struct hashtable_entry *entry, struct text_room *room);

/* As hashtable_scan. A flat hash is visited whole. */
uint64_t hash_scan(const struct value *hash, uint64_t cursor, size_t count, hashtable_visitor *visit,
                   void *context);

/* For salvage: whether a stored flat hash refers to a list of names that is lost. */
bool hash_lacks_names(const struct value *hash);
/* Visits the values of such a hash in their order, with no fields. */
void hash_visit_nameless(const struct value *hash, element_visitor *visit, void *context);
