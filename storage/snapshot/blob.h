/* What the snapshot file holds: chunks, and the manifests that make snapshots of them. Each is a blob,
 * compressed and checksummed together with its kind and id, and can be copied elsewhere as it is. No I/O. */
#pragma once

#include "storage/common/control.h"
#include "storage/io/codec.h"

enum blob_kind {
    BLOB_MANIFEST = 1, /* its id is the snapshot's number */
    BLOB_CHUNK = 2,
};

enum {
    BLOB_HEADER_SIZE = 32,
    /* A chunk's id is the number of the snapshot that first held it, and then a count. */
    CHUNK_ID_SNAPSHOT_SHIFT = 32,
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

void manifest_encode(const struct snapshot *snapshot, const struct identity *identity, struct buffer *raw);
/* STATUS_DAMAGED if it is malformed or of another store. On success, release it with snapshot_free. */
MUST_USE enum status manifest_decode(struct slice raw, const struct identity *identity,
                                     struct snapshot *snapshot, struct error *error);

/* Snapshot 0, which no manifest describes. A store that begins from a copy, and so has no such past,
 * numbers its first segment above 1. */
struct snapshot snapshot_first(const struct control *control);
/* Gives the snapshot a root of its own. */
void snapshot_set_root(struct snapshot *snapshot, struct slice root);
void snapshot_sort_chunks(struct snapshot *snapshot);
bool snapshot_uses(const struct snapshot *snapshot, uint64_t chunk_id);
/* For qsort and bsearch, on any struct that begins with a chunk's id. */
int chunk_id_compare(const void *left, const void *right);
void snapshot_free(struct snapshot *snapshot);

/* Oldest first. All zeros is an empty list, and it owns its snapshots. */
struct snapshot_list {
    struct snapshot *items;
    size_t count;
    size_t capacity;
};

void snapshot_list_add(struct snapshot_list *list, struct snapshot snapshot);
void snapshot_list_drop(struct snapshot_list *list, size_t index);
void snapshot_list_free(struct snapshot_list *list);
