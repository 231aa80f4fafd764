/* What a store holds, and how it hands that over when it is recovered or read by a tool: the chunks of
 * one snapshot, then the records logged after it. Storage never looks inside either. */
#pragma once

#include "base/chunk_use.h"
#include "base/slice.h"
#include "base/status.h"

enum {
    STORE_ID_SIZE = 16,
    STORE_FIRST_ROOT_LIMIT = 1024, /* of snapshot 0 */
    STORE_LOAD_THREAD_LIMIT = 16,
};

#define STORE_RECORD_LIMIT (4 * GIB)
#define STORE_CHUNK_LIMIT (2 * GIB)
#define STORE_ROOT_LIMIT (16 * MIB)

struct store_id {
    uint8_t bytes[STORE_ID_SIZE];
};

struct log_place {
    uint64_t segment;
    uint64_t offset;
};

struct log_record {
    uint64_t lsn;           /* consecutive, from 1 */
    int64_t time_us;        /* after it was appended and before it was durable; never decreases */
    struct log_place place; /* of its batch */
    struct slice bytes;
};

/* A snapshot: the state after the record `lsn`. Every store begins with snapshot 0, which has LSN 0,
 * no chunks and the root that the store was created with. */
struct snapshot {
    uint64_t number;
    uint64_t timeline;
    uint64_t lsn;
    int64_t time_us;
    struct log_place place; /* where the log goes on */
    struct slice root;
    struct chunk_use *chunks; /* by increasing id */
    size_t chunk_count;
    uint64_t digest; /* the sum of the chunks' checksums */
};

/* Arguments last for the call. All but `chunk` run on the caller's thread. A failure ends the load, and
 * storage puts the file and the place before its message. */
struct store_consumer {
    void *context;
    /* A load begins. If it proves damaged (a STATUS_DAMAGED of `chunk` or `loaded` counts) and an older
     * snapshot can stand in, this is called again: drop all that was delivered so far. */
    enum status (*begin)(void *context, const struct snapshot *snapshot, unsigned thread_count,
                         struct error *error);
    /* Once for each chunk, in no order, on `thread_count` threads at once. `index` is its position in the
     * snapshot's list. */
    enum status (*chunk)(void *context, unsigned thread, size_t index, struct chunk_use use,
                         struct slice bytes, struct error *error);
    /* All chunks were delivered and verified. */
    enum status (*loaded)(void *context, struct error *error);
    enum status (*record)(void *context, const struct log_record *record, struct error *error);
    /* Optional, and called often. */
    void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
};
