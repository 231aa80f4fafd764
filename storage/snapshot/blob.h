/* What the snapshot file holds: chunks, and the manifests that make generations of them. Each is a blob,
 * compressed and checksummed together with its kind and id, and can be copied elsewhere as it is. No I/O. */
#pragma once

#include "storage/control.h"
#include "storage/io/codec.h"

enum blob_kind {
    BLOB_MANIFEST = 1, /* its id is the generation's number */
    BLOB_CHUNK = 2,
};

enum {
    BLOB_HEADER_SIZE = 32,
    /* A chunk's id is the number of the generation that first held it, and then a count. */
    CHUNK_ID_GENERATION_SHIFT = 32,
};

struct blob_key {
    enum blob_kind kind;
    uint64_t id;
};

struct blob {
    struct blob_key key;
    uint64_t checksum;
    size_t raw_size;
    struct slice whole; /* with its header */
};

/* Replaces what `target` holds; the result points into it. */
struct blob blob_pack(struct codec *codec, struct blob_key key, struct slice raw, struct buffer *target);

/* Checks the blob that `bytes` begin with. STATUS_DAMAGED or STATUS_TOO_NEW; the caller adds the place. */
MUST_USE enum status blob_parse(struct slice bytes, struct blob *blob, struct error *error);
/* Points `raw` into the blob or into `scratch`. */
MUST_USE enum status blob_unpack(struct codec *codec, const struct blob *blob, struct buffer *scratch,
                                 struct slice *raw, struct error *error);

void manifest_encode(const struct generation *generation, const struct identity *identity,
                     struct buffer *raw);
/* STATUS_DAMAGED if it is malformed or of another store. On success, release it with generation_free. */
MUST_USE enum status manifest_decode(struct slice raw, const struct identity *identity,
                                     struct generation *generation, struct error *error);

/* Generation 0, which no manifest describes. A store that begins from a copy, and so has no such past,
 * numbers its first segment above 1. */
struct generation generation_first(const struct control *control);
/* Gives the generation a root of its own. */
void generation_set_root(struct generation *generation, struct slice root);
bool generation_uses(const struct generation *generation, uint64_t chunk_id);
/* For qsort and bsearch, on any struct that begins with a chunk's id. */
int chunk_id_compare(const void *left, const void *right);
void generation_free(struct generation *generation);

/* Oldest first. All zeros is an empty list, and it owns its generations. */
struct generations {
    struct generation *items;
    size_t count;
    size_t capacity;
};

void generations_add(struct generations *list, struct generation generation);
void generations_drop(struct generations *list, size_t index);
void generations_free(struct generations *list);
