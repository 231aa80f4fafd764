/* Delivering a store as it was at some moment, wherever its bytes lie: the newest sound snapshot that is not
 * after the moment, and then the records up to it. */
#pragma once

#include "storage/log/log_reader.h"
#include "storage/snapshot/snapshot_reader.h"

/* Records up to and including this LSN, and with times up to and including this one. */
struct moment {
    uint64_t lsn;
    int64_t time_us;
};

#define MOMENT_LATEST ((struct moment){UINT64_MAX, INT64_MAX})

bool moment_excludes(struct moment moment, uint64_t lsn, int64_t time_us);

/* The newest snapshot that is not after the moment; NULL if history does not reach that far back. */
const struct snapshot *snapshot_at(const struct snapshot_list *list, struct moment moment);

struct replay {
    const struct snapshot *snapshot; /* that was loaded */
    struct chunk_fact *facts;        /* of its chunks; the caller frees them, even after a failure */
    struct moment reached;
    struct log_end end; /* if the moment was not met before */
    bool healed;        /* a newer snapshot was damaged or missing, as `damage` tells */
    struct error damage;
};

/* Loads `replay->snapshot`, which is in the list, or if that is damaged the newest sound one before it. */
MUST_USE enum status replay_snapshot(struct replay *replay, const struct snapshot_list *list,
                                     struct blob_source blobs, const struct store_consumer *consumer,
                                     unsigned thread_limit, struct error *error);

/* The records after a snapshot. */
struct record_source {
    void *context;
    /* STATUS_NOT_FOUND at the end. */
    enum status (*next)(void *context, struct log_record *record, struct error *error);
    /* Puts the record's place before the message in `error`, and returns `status`. */
    enum status (*blame)(void *context, const struct log_record *record, enum status status,
                         struct error *error);
    /* For the consumer's progress. */
    const char *stage;
    uint64_t last_lsn;
};

/* Goes on from `replay->snapshot` until the moment, or until there are no more. */
MUST_USE enum status replay_records(struct replay *replay, struct record_source records, struct moment until,
                                    const struct store_consumer *consumer, struct error *error);
