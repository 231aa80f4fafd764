/* A hash of a few hundred short fields. It is flat, so that a field takes no more room than in a small hash,
 * but its fields are dealt out to *sections*, so that a search reads few of them. Each section is an ordinary
 * flat hash. docs/format/hashes-and-lists.md gives the bytes. */
#pragma once

#include "types/hash/flat_hash_internal.h"

enum {
    SECTION_COUNT = 16
};

/* Of no fields. */
struct value sectioned_hash_create(struct value_space *space);
size_t sectioned_hash_count(const struct value *hash);

/* Both borrow from the hash, which need only have its flat bytes. */
struct value section_at(const struct value *hash, size_t index);
struct value section_for(const struct value *hash, struct slice field);

enum flat_outcome sectioned_hash_set(struct value *hash, struct slice field, struct slice value);
bool sectioned_hash_remove(struct value *hash, struct slice field);

bool sectioned_hash_valid(struct slice flat);
const char *sectioned_hash_check(const struct value *hash);
