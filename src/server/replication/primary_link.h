/* A replica's connection to its primary: made again whenever it is lost. On a primary it lies idle. */
#pragma once

#include "engine/replica/replication.h"
#include "server/replication/handshake.h"
#include "server/replication/incoming_copy.h"
#include "server/replication/replication.h"
#include "server/replication/shortage.h"
#include "server/replication/wire.h"

enum primary_link_stage {
    PRIMARY_LINK_IDLE,
    PRIMARY_LINK_CONNECTING,
    PRIMARY_LINK_AWAITING_GREETING,
    PRIMARY_LINK_COPYING,
    PRIMARY_LINK_LOADING, /* the server has no engine meanwhile */
    PRIMARY_LINK_FOLLOWING,
};

struct primary_link {
    struct replication *replication;
    enum primary_link_stage stage;
    struct wire wire;
    struct attempt *attempt;
    struct linked_list old_attempts; /* no longer wanted, and not yet back */
    int64_t retry_at_ns;
    int64_t down_since_ns;
    struct error trouble; /* why it is not following, or empty */

    struct log_identity primary;
    struct standing standing;
    bool diverged; /* the data is to be set aside */
    uint64_t shared_lsn;
    struct copy *copy;
    uint64_t copy_raw_size; /* so far */
    bool abandons_copy;
    struct shortage shortage;

    struct unpacker unpacker;
    struct log_run run; /* in the wire's input */
    bool in_run;
    bool has_more; /* input that the last turn left for lack of time */

    struct progress reported;
    bool owes_pulse;
};

struct primary_link *primary_link_create(struct replication *replication);
/* Waits for its background tasks. */
void primary_link_destroy(struct primary_link *link);

/* Hangs up and, if this is a replica, connects again at once. Not while the server has no engine. */
void primary_link_restart(struct primary_link *link);
/* After the store was opened again for a copy. */
void primary_link_take_engine(struct primary_link *link);

/* As replication_receive, replication_send and replication_is_busy. */
MUST_USE enum status primary_link_receive(struct primary_link *link, bool stirred, bool pulse,
                                          struct error *error);
void primary_link_send(struct primary_link *link);
bool primary_link_is_busy(const struct primary_link *link);

/* Whether it is following, and its primary counts it as having caught up. */
static inline bool primary_link_is_up(const struct primary_link *link)
{
    return link->stage == PRIMARY_LINK_FOLLOWING && link->standing.caught_up;
}
