/* A replica's connection to its primary, or a candidate's to its donor: made again whenever it is lost.
 * Otherwise it lies idle. */
#pragma once

#include "engine/replica/replication.h"
#include "server/replication/replica/incoming_copy.h"
#include "server/replication/replica/shortage.h"
#include "server/replication/state/dial.h"
#include "server/replication/stream/wire.h"
#include "storage/rewind.h"

enum primary_link_stage {
    PRIMARY_LINK_IDLE,
    PRIMARY_LINK_CONNECTING,
    PRIMARY_LINK_AWAITING_GREETING,
    PRIMARY_LINK_LEAVING, /* the group, which must not wait for a copy */
    PRIMARY_LINK_COPYING,
    PRIMARY_LINK_REWINDING,
    PRIMARY_LINK_LOADING, /* the server has no engine meanwhile */
    PRIMARY_LINK_FOLLOWING,
};

/* The store opener's while the server has no engine. */
struct rewinding {
    struct rewind rewind;
    struct buffer note;
    enum status status;
    struct error error;
    bool has_failed; /* so a full copy is next */
};

struct primary_link {
    struct replication *replication;
    enum primary_link_stage stage;
    struct endpoint target; /* of the last connection */
    struct wire wire;
    struct dial *dial;
    int64_t retry_at_ns;
    int64_t down_since_ns;
    int64_t greeted_at_ns; /* by a server that it could follow, last */
    struct error trouble;  /* why it is not following, or empty */

    struct greeting primary;
    struct standing standing;
    int64_t leave_until_ns;
    bool diverged; /* the data is to be set aside */
    uint64_t shared_lsn;
    struct copy *copy;
    struct rewinding rewinding;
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
/* Waits for its copy's background task. */
void primary_link_destroy(struct primary_link *link);

/* Hangs up and, if there is a server to follow, connects again at once. Not while the server has no engine.
 */
void primary_link_restart(struct primary_link *link);
/* After the store was opened again for a copy or a rewind. */
void primary_link_take_engine(struct primary_link *link);

/* As replication_receive, replication_send and replication_is_busy. */
MUST_USE enum status primary_link_receive(struct primary_link *link, bool stirred, bool pulse,
                                          struct error *error);
void primary_link_send(struct primary_link *link);
bool primary_link_is_busy(const struct primary_link *link);

/* The server to take records from, or NULL. */
static inline const struct endpoint *primary_link_target(const struct primary_link *link)
{
    const struct replication *replication = link->replication;
    if (replication->promotion.stage == PROMOTION_FENCING)
        return replication->donor.host[0] ? &replication->donor : NULL;
    return replication_is_replica(replication) && !replication->is_held ? &replication->role.primary : NULL;
}

/* Whether it is following, and its primary counts it as having caught up. */
static inline bool primary_link_is_up(const struct primary_link *link)
{
    return link->stage == PRIMARY_LINK_FOLLOWING && link->standing.caught_up;
}
