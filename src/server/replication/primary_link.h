/* A replica's connection to its primary: made again whenever it is lost. On a primary it lies idle. */
#pragma once

#include "engine/replica/replication.h"
#include "server/replication/connect.h"
#include "server/replication/incoming_copy.h"
#include "server/replication/replication.h"
#include "server/replication/shortage.h"
#include "server/replication/wire.h"

enum upstream_stage {
    UPSTREAM_IDLE,
    UPSTREAM_DIALING,
    UPSTREAM_AWAITING_GREETING,
    UPSTREAM_COPYING,
    UPSTREAM_LOADING, /* the server has no engine meanwhile */
    UPSTREAM_FOLLOWING,
};

struct upstream {
    struct replication *replication;
    enum upstream_stage stage;
    struct wire wire;
    struct dialing *dialing;
    struct chain old_dialings; /* no longer wanted, and not yet back */
    int64_t retry_at_ns;
    int64_t down_since_ns;
    struct error trouble; /* why it is not following, or empty */

    struct pedigree primary;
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
    enum applying applying;
    struct progress reported;
    bool owes_pulse;
};

struct upstream *upstream_create(struct replication *replication);
/* Waits for its errands. */
void upstream_destroy(struct upstream *upstream);

/* Hangs up and, if this is a replica, dials again at once. Not while the server has no engine. */
void upstream_restart(struct upstream *upstream);
/* After the store was opened again for a copy. */
void upstream_take_engine(struct upstream *upstream);

/* As replication_receive, replication_send and replication_is_busy. */
MUST_USE enum status upstream_receive(struct upstream *upstream, bool stirred, bool pulse,
                                      struct error *error);
void upstream_send(struct upstream *upstream);
bool upstream_is_busy(const struct upstream *upstream);

/* Whether it is following, and its primary counts it as having caught up. */
static inline bool upstream_is_up(const struct upstream *upstream)
{
    return upstream->stage == UPSTREAM_FOLLOWING && upstream->standing.caught_up;
}
