/* Reads a snapshot in format 1, which Venn 0.1.0 wrote, by building its keys anew in an empty engine.
 *
 * This folder alone knows that format, and it knows no other: it makes values only through the types' public
 * calls. Its input is untrusted. docs/format/format-1.md gives the bytes.
 *
 * Create a reader, add all chunks, convert once, and destroy it. */
#pragma once

#include "base/hash.h"
#include "engine/transaction.h"

struct format1_reader;

bool format1_is_root(struct slice root);

/* STATUS_DAMAGED if the root is malformed. */
MUST_USE enum status format1_create(struct slice root, struct format1_reader **reader, struct error *error);
/* Takes NULL too. */
void format1_destroy(struct format1_reader *reader);

struct hash_key format1_hash_key(const struct format1_reader *reader);

/* Copies the live pages. False if the chunk is malformed. Safe on several threads at once. */
MUST_USE bool format1_add_chunk(struct format1_reader *reader, uint64_t live_mask, struct slice bytes);

/* Of the pages that were added. */
uint64_t format1_size(const struct format1_reader *reader);

/* What has become of a key in a snapshot that has lost chunks. */
enum format1_harm {
    FORMAT1_LOST,
    FORMAT1_PARTIAL,
    FORMAT1_UNSURE, /* its pages fit together, but would without one of them too */
    FORMAT1_MEMBER_DEADLINES_LOST,
};

struct format1_observer {
    void *context;
    /* Optional, and called often. */
    void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    /* With this, the conversion keeps all that it can read, and does not fail. The key is in the
     * transaction's database. */
    void (*harmed)(void *context, struct slice key, enum format1_harm harm);
};

/* The transaction must log nothing, and is left committed. Each old page is freed once it has been read.
 * After STATUS_DAMAGED the engine holds some of the keys. */
MUST_USE enum status format1_convert(struct format1_reader *reader, struct transaction *transaction,
                                     struct format1_observer observer, struct error *error);
