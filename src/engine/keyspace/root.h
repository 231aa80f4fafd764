/* A snapshot's root: what is needed to find everything else among its pages. Inside the engine only.
 * docs/format/pages.md gives the bytes. */
#pragma once

#include "engine/keyspace/database.h"

struct root {
    struct hash_key hash_key;
    uint32_t id_limit;
    uint32_t table_ids[DATABASE_COUNT][TABLE_COUNT]; /* all 0 in a new store */
};

struct root root_of(const struct engine *engine);
void root_encode(const struct root *root, struct buffer *bytes);
MUST_USE enum status root_decode(struct slice bytes, struct root *root, struct error *error);
