/* A flat hash: a count, a run of names and a run of values, in the order in which the fields were added. An
 * empty one has no bytes. In the compact form the number of a shared list stands for the count and the names.
 * These calls take either form. */
#pragma once

#include "types/compact.h"
#include "types/hash/hash.h"

size_t flat_hash_count(const struct value *hash);
bool flat_hash_get(const struct value *hash, struct slice field, struct slice *value, struct text_room *room);

enum flat_outcome {
    FLAT_ADDED,
    FLAT_REPLACED,
    /* These leave it unchanged. */
    FLAT_FULL,
    FLAT_TEXT_TOO_LONG,
};

enum flat_outcome flat_hash_set(struct value *hash, struct slice field, struct slice value);
bool flat_hash_remove(struct value *hash, struct slice field);

/* Stands before the field of that index, which may be the count. */
void flat_hash_iterate(const struct value *hash, size_t index, struct flat_iterator *iterator);
bool flat_hash_next(struct flat_iterator *iterator, struct hashtable_entry *entry, struct text_room *room);
/* Adds the parts of as many entries as fit to the batch. */
void flat_hash_read(struct flat_iterator *iterator, unsigned parts, struct text_batch *batch);

/* For the ordinary form. */
bool flat_hash_valid(struct slice flat);
const char *flat_hash_check(const struct value *hash);

extern const struct compact_class shared_hash_class;
