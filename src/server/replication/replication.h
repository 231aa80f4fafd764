/* The server's part in replication: its role, its replicas or its primary, and how far replies may be
 * released. docs/replication.md has the guarantees.
 *
 * The data thread owns every connection and never waits on one. Whatever waits for the disk is a background
 * task. */
#pragma once

#include "base/notifier.h"
#include "engine/replica/role.h"
#include "server/replication/introduction.h"
#include "server/replication/protocol.h"
#include "server/state/server_state.h"

/* Each side sends something at least this often. */
#define PULSE_NS (200 * NS_PER_MS)

#define UNBLOCKED_BY_DEMOTION                                                                                \
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

enum {
    REPLICA_LIMIT = 16,
    KNOWN_RUN_LIMIT = 4 * REPLICA_LIMIT,
};

struct replication {
    struct server *server;
    char *directory;
    struct notifier wakeup; /* for background tasks */
    bool stirred;           /* a socket or a background task may be ready */
    bool started;           /* the store has been opened */
    int64_t pulse_at_ns;
    struct endpoint configured; /* the `replicaof` setting as it was given */
    struct role role;
    bool role_is_due;   /* `settings.replicaof` was changed by a command */
    bool pauses_writes; /* requests that may write wait, and nothing expires: session/pause.h */
    bool forced;        /* the operator has asked for a copy, even in the place of data that is not shared */
    /* Left by replication_receive for the loop, which then gives up the engine and opens the store again. */
    struct replacement replacement;
    bool strict; /* `confirmed_lsn` stands even with nobody to ask */
    uint64_t confirmed_lsn;

    /* replica_link.h */
    struct linked_list replica_links;
    struct linked_list ending_replica_links; /* closed, with a background task still out */
    int64_t known_runs[KNOWN_RUN_LIMIT];     /* of the replicas that have connected, as a ring */
    size_t known_run_count;
    uint64_t full_copies;
    uint64_t resumptions;
    uint64_t drops; /* of replicas that replies were waiting for */
    struct error last_drop;

    /* primary_link.h */
    struct introduction introduction; /* this server's own */
    struct primary_link *primary_link;
};

struct replication *replication_create(struct server *server);
/* Before the engine goes. */
void replication_destroy(struct replication *replication);

/* Each time that the server has taken an engine into service. */
MUST_USE enum status replication_take_engine(struct replication *replication, struct error *error);

/* After the settings have changed, and before any write under them. It configures the engine too, because the
 * log is synced at once, whatever `sync` says, while another machine waits for it. */
void replication_apply_settings(struct replication *replication);

/* The loop's side. The failure of a call is the store's, and final. */

/* Takes what has come in: records, or the progress of replicas. Call before replies are sent. */
MUST_USE enum status replication_receive(struct replication *replication, struct error *error);
/* Ships what has become durable, or tells the primary of it. */
void replication_send(struct replication *replication);
/* Whether the loop must not sleep. */
bool replication_is_busy(const struct replication *replication);
/* Call before the engine is stopped. */
void replication_stop(struct replication *replication);

/* Between transactions, once `role_is_due`. Blocked clients are the caller's to answer. Ends the process if
 * the store fails. */
void replication_change_role(struct replication *replication);

/* Closes the connections to all replicas, or the one to the primary. Returns how many there were. */
size_t replication_hang_up(struct replication *replication, bool on_primary);

/* The error for any write in this role and with these replicas, or NULL. */
const char *replication_write_refusal(const struct replication *replication);
/* The error for a read, or NULL. A replica has one if it has dropped its data, or if its link is down and
 * `replica-serve-stale-data` is off. */
const char *replication_read_refusal(const struct replication *replication);

static inline bool replication_is_replica(const struct replication *replication)
{
    return role_is_replica(&replication->role);
}
