/* The hash type: fields with values. Flat while it is small, then a hashtable.
 *
 * What a hash lends lasts until it next changes. Arguments must not lie in the hash that they change. */
#pragma once

#include "structures/hashtable/hashtable.h"
#include "types/value.h"

/* Stored on disk. */
enum hash_encoding {
    HASH_FLAT = 0,
    HASH_TABLE = 1,
};

/* In job_spend's units, apart from the bytes: passing an entry, and looking up or changing a field. */
enum {
    HASH_ENTRY_WORK = 4,
    HASH_FIELD_WORK = 30
};

uint64_t hash_count(const struct value *hash);
/* Roughly what reading `count` of its entries takes, in job_spend's units. */
uint64_t hash_work(const struct value *hash, uint64_t count);
/* `value` may be NULL. */
bool hash_get(const struct value *hash, struct slice field, struct slice *value);
/* True if the field is new. */
bool hash_set(struct value *hash, struct slice field, struct slice value);
bool hash_remove(struct value *hash, struct slice field);

/* In the entries below, `key` is the field, and lasts as long as the entry; `hash` is not set. */

/* A flat hash keeps the order in which its fields were added. */
struct hash_iterator {
    struct slice flat; /* what is left */
    bool paged;
    struct hashtable_iterator table;
};

void hash_iterate(const struct value *hash, struct hash_iterator *iterator);
bool hash_next(struct hash_iterator *iterator, struct hashtable_entry *entry);

/* The entry of a rank below the count, in the iterator's order. */
void hash_at(const struct value *hash, uint64_t rank, struct hashtable_entry *entry);

/* As hashtable_scan. A flat hash is visited whole. */
uint64_t hash_scan(const struct value *hash, uint64_t cursor, size_t count, hashtable_visitor *visit,
                   void *context);
