/* A primary's connection to one replica, or a fenced member's to the candidate that catches up from it. It
 * sends from the log's tail in memory while the replica keeps up, and from the disk otherwise, so a replica
 * costs a few megabytes however far behind it is. */
#pragma once

#include "base/threads/background.h"
#include "server/replication/state/replication_state.h"
#include "server/replication/stream/wire.h"
#include "storage/replica_reader.h"

enum replica_link_stage {
    REPLICA_LINK_GREETED,
    REPLICA_LINK_SEEKING,
    REPLICA_LINK_AWAITING_SNAPSHOT,
    REPLICA_LINK_COPYING,
    REPLICA_LINK_SHIPPING,
};

/* quorum.h */
struct replica_link_pace {
    bool reported; /* until then its data is not this store's */
    struct progress progress;
    int64_t stalled_ns; /* counted by pulses, so that a stall of the primary's own is not held against it */
    uint64_t goal_lsn;  /* what it must reach soon after `goal_set_at_ns` to be awaited */
    int64_t goal_set_at_ns;
    bool awaited;   /* under `auto`, replies wait for it */
    bool in_step;   /* it is awaited, and has every write that was acknowledged before */
    bool caught_up; /* it has been in step at some time, and in the group if it belongs there */
};

struct replica_link {
    struct link link;
    struct replication *replication;
    struct wire wire;
    struct introduction introduction;
    struct endpoint address; /* where clients reach it */
    enum replica_link_stage stage;
    struct replica_link_pace pace;
    struct standing told;
    uint64_t told_group_id;
    uint32_t told_group_version;
    bool finds_no_room; /* membership.h: in the group */
    uint64_t taken_id;  /* membership.h */
    bool takes_over;    /* switchover.h */
    bool owes_greeting; /* which the replica answers at once */
    bool owes_pulse;
    bool has_more; /* in the log's tail */

    struct capacity capacity; /* a copy is sent only if it fits */
    uint64_t snapshot_number; /* that it awaits */
    bool pins_history;
    uint64_t pin_limit; /* of the log's written bytes */

    /* The background task's, while it is out. */
    struct background_task task;
    struct replica_reader reader;
    uint64_t resume_lsn;
    struct log_cursor log_end;
    struct buffer frames;
};

/* The body may close or free the replica link. */
#define FOR_EACH_REPLICA_LINK(name, list)                                                                    \
    for (struct replica_link * (name) = replica_link_of((list)->first), *after_##name;                       \
         (name) && (after_##name = replica_link_of((name)->link.next), 1); (name) = after_##name)

static inline struct replica_link *replica_link_of(struct link *link)
{
    return link ? CONTAINER_OF(link, struct replica_link, link) : NULL;
}

/* Closes the connections that this replica has left behind. False if there are too many others. */
MUST_USE bool replica_links_make_room(struct replication *replication,
                                      const struct introduction *introduction);
/* Takes over the connection of a replica that there is room for, and answers it. */
void replica_link_start(struct replication *replication, struct transport transport,
                        const struct introduction *introduction);

/* Returns how many there were. */
size_t replica_links_close_all(struct replication *replication, const char *why);
/* Waits for their background tasks. */
void replica_links_destroy(struct replication *replication);

/* As replication_receive, replication_send and replication_is_busy. */
void replica_links_receive(struct replication *replication, bool stirred, bool pulse);
void replica_links_send(struct replication *replication);
bool replica_links_are_busy(const struct replication *replication);
