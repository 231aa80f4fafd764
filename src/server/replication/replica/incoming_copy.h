/* A full copy on its way into a replica's data directory. Blobs gather in memory while a background task
 * writes the ones before them, and the old data serves until all are durable. */
#pragma once

#include "base/threads/background.h"
#include "server/replication/state/replication_state.h"
#include "storage/full_copy_writer.h"

struct copy {
    struct buffer gathered; /* sized blobs */
    bool ended;             /* the last is among them */
    bool whole;             /* and all are durable */
    uint64_t received_bytes;
    const struct notifier *wakeup;

    /* The background task's while it is out, and at last the store opener's. */
    struct background_task task;
    struct full_copy_writer writer;
    struct buffer in_hand;
    bool finishing;
    bool set_aside;
    bool is_empty; /* it is no copy, but an empty store that makes room for one */
    uint64_t seed; /* for that */
    struct buffer note;
};

struct copy *copy_create(struct replication *replication, struct identity identity);
/* Waits for its background task. */
void copy_destroy(struct copy *copy);

bool copy_has_room(const struct copy *copy);
void copy_add(struct copy *copy, struct slice blob);
/* Passes what has gathered to a background task. After a failure, abandon the copy. */
MUST_USE enum status copy_work(struct copy *copy, struct error *error);

/* Call until it returns true, when the copy's files are gone and it may be destroyed. */
MUST_USE bool copy_abandon(struct copy *copy);

/* For a whole copy whose `note` is filled in: what the store opener does before it opens the store again. */
struct replacement copy_replacement(struct copy *copy);
