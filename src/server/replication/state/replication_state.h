/* What the parts of replication share. Each part of the struct belongs to the module that it names. */
#pragma once

#include "base/random.h"
#include "base/threads/notifier.h"
#include "server/replication/stream/introduction.h"
#include "server/replication/stream/protocol.h"
#include "server/state/server_state.h"
#include "storage/common/set_aside.h"

/* Each side sends something at least this often. */
#define PULSE_NS (200 * NS_PER_MS)

enum {
    REPLICA_LIMIT = 16,
    KNOWN_RUN_LIMIT = 4 * REPLICA_LIMIT,
};

/* membership.h */
struct membership {
    uint64_t change_lsn;    /* the log's end when the last change began */
    int64_t complete_at_ns; /* when every member was last connected */
    bool forgets;           /* the operator has given up those that are not */
};

/* peers.h */
struct peers {
    struct linked_list links;
    int64_t dial_until_ns;
    struct buffer greeting; /* this server's last, as a frame */
    bool has_news;          /* for a new one */
};

enum promotion_stage {
    PROMOTION_NONE,
    PROMOTION_SURVEYING, /* finds out whether a majority is there, and disturbs nobody */
    PROMOTION_FENCING,   /* collects its promises, and catches up */
};

/* How a promotion was asked for. */
struct promotion_request {
    bool is_forced;
    int64_t timeout_ms; /* while no majority has promised. 0 for one that a primary begins by itself */
};

/* promotion.h */
struct promotion {
    enum promotion_stage stage;
    struct promotion_request request;
    int64_t began_at_ns;
    int64_t stage_began_at_ns;
    int64_t fence_at_ns;     /* at the earliest */
    uint32_t known_timeline; /* of the group, when it began */
    uint32_t timeline;       /* that it fences for */
    bool awaits_handover;    /* from its primary, before it fences */
    uint64_t donor_id;
    uint64_t received_lsn;
    uint64_t most_copied_bytes;
    int64_t received_at_ns;
    struct error failure; /* why it waits, or why the last one was given up; else empty */
};

enum switchover_stage {
    SWITCHOVER_NONE,
    SWITCHOVER_SYNCING,
    SWITCHOVER_DRAINING, /* light writes go on, until both servers are done with the heavy ones */
    SWITCHOVER_HANDING_OVER,
};

/* switchover.h */
struct switchover {
    enum switchover_stage stage;
    struct endpoint target; /* no host: any replica */
    bool is_forced;
    int64_t end_at_ns;
    int64_t began_at_ns;
    bool is_asked_for; /* by the target */
    bool has_drained;
    uint64_t heavy_lsn; /* while it drains: where the heavy writes end, or all ones while one runs */
};

struct replication {
    struct server *server;
    char *directory;
    struct disk *disk;
    struct random random;
    struct notifier wakeup; /* for background tasks */
    bool stirred;           /* a socket or a background task may be ready */
    bool started;           /* the store has been opened */
    int64_t pulse_at_ns;
    struct introduction introduction; /* this server's own */
    struct endpoint configured;       /* the `replicaof` setting as it was given */
    uint64_t setting_digest;          /* of that setting as the next start should find it */
    struct role role;
    bool serves;           /* it is a primary that may write. If not, its engine follows */
    bool is_held;          /* a candidate that has its promise is at work, so its log must stand still */
    struct endpoint donor; /* the member that a candidate catches up from; no host if there is none */
    int64_t stop_at_ns;    /* at the latest, once it has been told to stop; else 0 */

    /* Left by commands for replication_change_role. */
    bool role_is_due;
    bool promotion_is_due;
    struct promotion_request due_promotion;
    bool forgetting_is_due;
    bool forced; /* the operator has asked for a copy, even in the place of data that is not shared */

    /* Left for the loop, which then gives up the engine and opens the store again. */
    struct replacement replacement;
    /* Left for the session, which answers the blocked clients. */
    bool was_demoted;

    /* own_log.h */
    struct set_aside set_aside;
    bool strict; /* `confirmed_lsn` stands even with nobody to ask */
    uint64_t confirmed_lsn;

    /* write_gate.h */
    bool pauses_writes; /* requests that may write wait, and nothing expires: session/pause.h */
    const char *write_refusal;
    bool has_told_of_lack;  /* of a majority, in the log */
    int64_t pause_until_ns; /* for writes that the group would have to refuse */

    /* replica_link.h */
    struct linked_list replica_links;
    struct linked_list ending_replica_links; /* closed, with a background task still out */
    int64_t known_runs[KNOWN_RUN_LIMIT];     /* of the replicas that have connected, as a ring */
    size_t known_run_count;
    uint64_t full_copies;
    uint64_t resumptions;
    uint64_t drops; /* of replicas that replies were waiting for */
    struct error last_drop;

    struct linked_list abandoned_dials; /* dial.h */
    struct primary_link *primary_link;
    struct membership membership;
    struct peers peers;
    struct promotion promotion;
    struct switchover switchover;
};

static inline bool replication_is_replica(const struct replication *replication)
{
    return role_is_replica(&replication->role);
}

/* `replica-timeout`. */
static inline int64_t replication_timeout_ns(const struct replication *replication)
{
    return replication->server->settings.replica_timeout_ms * NS_PER_MS;
}

/* Never 0. */
static inline uint64_t replication_new_id(struct replication *replication)
{
    return random_next(&replication->random) | 1;
}
