/* A primary's connection to one replica. It sends from the log's tail in memory while the replica keeps up,
 * and from the disk otherwise, so a replica costs a few megabytes however far behind it is. */
#pragma once

#include "server/replication/background_task.h"
#include "server/replication/replication.h"
#include "server/replication/wire.h"
#include "storage/replica_reader.h"

#define UNBLOCKED_BY_DEMOTION                                                                                \
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

enum feed_stage {
    FEED_GREETED,
    FEED_SEEKING,
    FEED_AWAITING_SNAPSHOT,
    FEED_COPYING,
    FEED_SHIPPING,
};

/* quorum.h */
struct feed_pace {
    bool reported; /* until then its data is not this store's */
    struct progress progress;
    int64_t stalled_ns; /* counted by pulses, so that a stall of the primary's own is not held against it */
    uint64_t goal_lsn;  /* what it must reach soon after `goal_set_at_ns` to be awaited */
    int64_t goal_set_at_ns;
    bool awaited;   /* under `auto`, replies wait for it */
    bool in_step;   /* it is awaited, and has every write that was acknowledged before */
    bool caught_up; /* it has been in step at some time */
};

struct feed {
    struct link link;
    struct replication *replication;
    struct wire wire;
    struct introduction introduction;
    char peer[ADDRESS_SIZE]; /* the host that it connects from */
    const char *host;        /* these two are where clients reach it */
    int64_t port;
    enum feed_stage stage;
    struct feed_pace pace;
    struct standing told;
    bool owes_pulse;
    bool has_more; /* in the log's tail */

    struct capacity capacity; /* a copy is sent only if it fits */
    uint64_t snapshot_number; /* that it awaits */
    bool pins_history;
    uint64_t pin_limit; /* of the log's written bytes */

    /* The errand's, while it is out. */
    struct errand errand;
    struct shipment shipment;
    uint64_t resume_lsn;
    struct log_cursor log_end;
    struct buffer frames;
};

/* The body may close or free the feed. */
#define FOR_EACH_FEED(name, chain)                                                                           \
    for (struct feed * (name) = feed_of((chain)->first), *after_##name;                                      \
         (name) && (after_##name = feed_of((name)->link.next), 1); (name) = after_##name)

static inline struct feed *feed_of(struct link *link)
{
    return link ? CONTAINER_OF(link, struct feed, link) : NULL;
}

/* Takes over the connection of a client that has no unsent output, and answers it. False, with nothing
 * changed, if there are too many. */
MUST_USE bool feed_start(struct replication *replication, struct client *client,
                         const struct introduction *introduction);

/* Returns how many there were. */
size_t feeds_close_all(struct replication *replication, const char *why);
/* Waits for their errands. */
void feeds_destroy(struct replication *replication);

/* As replication_receive, replication_send and replication_is_busy. */
MUST_USE enum status feeds_receive(struct replication *replication, bool stirred, bool pulse,
                                   struct error *error);
void feeds_send(struct replication *replication);
bool feeds_are_busy(const struct replication *replication);
