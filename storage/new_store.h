/* Writes a store that begins with data: one snapshot, an empty log and an id of its own.
 * Its making counts as the record with LSN 1. */
#pragma once

#include "base/threads/side_task.h"
#include "storage/store_builder.h"

enum {
    NEW_STORE_LOT_CHUNKS = 32,
    NEW_STORE_LOTS = 4,
};

/* Chunks that a thread of their own compresses, and writes once those before them are written. */
struct chunk_lot {
    struct new_store *store;
    uint64_t number;
    struct buffer bytes[NEW_STORE_LOT_CHUNKS]; /* raw, and then packed */
    struct blob blobs[NEW_STORE_LOT_CHUNKS];
    size_t count;
    size_t raw_size;
    struct codec codec;
    struct side_task task;
};

/* It points into itself, so it must not move. */
struct new_store {
    struct store_builder builder;
    int64_t created_us;
    uint64_t chunk_count;
    struct chunk_lot lots[NEW_STORE_LOTS];
    uint64_t filling; /* the number of the lot that takes chunks */

    /* The builder and these are for the lot whose turn it is. */
    pthread_mutex_t mutex;
    pthread_cond_t turn_has_passed;
    uint64_t turn;
    _Atomic enum status status; /* the first failure, which finishing returns */
    struct error error;
};

/* `directory` is empty and the caller's alone, and is borrowed until the store is finished. `disk` and `seed`
 * are as for store_builder_begin. */
void new_store_begin(struct new_store *store, struct disk *disk, const char *directory, int64_t now_us,
                     uint64_t seed);

/* Takes the buffer and leaves it empty. Returns the chunk's id, which is above all earlier ones. */
uint64_t new_store_put(struct new_store *store, struct buffer *chunk);

/* `chunks` are all that were put, in any order. On success the store is durable. */
MUST_USE enum status new_store_finish(struct new_store *store, struct slice root,
                                      const struct chunk_use *chunks, size_t count, struct error *error);
