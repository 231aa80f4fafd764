/* The server's part in replication: its role, its replicas or its primary, its group, and how far replies may
 * be released. docs/failover.md has the guarantees, and docs/promotion.md how they are kept.
 *
 * The data thread owns every connection and never waits on one. It waits for the disk only to store a change
 * of the role or the group, and all else that waits is a background task. */
#pragma once

#include "server/replication/state/replication_state.h"

#define UNBLOCKED_BY_DEMOTION                                                                                \
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

/* All zeros for a real server. */
struct replication_options {
    struct disk *disk;    /* NULL: the system's */
    uint64_t seed;        /* 0: unpredictable */
    int64_t directory_id; /* 0: from the file system */
};

struct replication *replication_create(struct server *server, struct replication_options options);
/* Before the engine goes. */
void replication_destroy(struct replication *replication);

/* Each time that the server has taken an engine into service. Call replication_apply_settings next. */
MUST_USE enum status replication_take_engine(struct replication *replication, struct error *error);

/* After the settings have changed, and before any write under them. It configures the engine too. */
void replication_apply_settings(struct replication *replication);
/* After CONFIG REWRITE, so that the next start does not take the file's `replicaof` for a new order. */
void replication_note_rewrite(struct replication *replication);

/* The loop's side. The failure of a call is the store's, and final. */

/* Takes what has come in: records, the progress of replicas, and news of the group. Call it between
 * transactions, before replies are sent. */
MUST_USE enum status replication_receive(struct replication *replication, struct error *error);
/* Ships what has become durable, or tells the primary of it. */
void replication_send(struct replication *replication);
/* Whether the loop must not sleep. */
bool replication_is_busy(const struct replication *replication);
/* Once the server has been told to stop, ask before each turn. A replica first leaves its group. */
bool replication_may_stop(struct replication *replication);
/* Call before the engine is stopped. */
void replication_stop(struct replication *replication);

/* What commands ask for. These three set `role_is_due`. */

void replication_ask_to_follow(struct replication *replication, const struct endpoint *primary);
void replication_ask_for_promotion(struct replication *replication, bool is_forced);
/* On a primary: gives up the members that are away. Returns how many they are. */
size_t replication_ask_to_forget(struct replication *replication);
/* Between transactions, once `role_is_due`. Ends the process if the store fails. */
void replication_change_role(struct replication *replication);

/* For another server that has introduced itself, as a replica or as a peer. NULL if there is room for it, and
 * otherwise the reason. */
const char *replication_admit(struct replication *replication, const struct introduction *introduction,
                              bool is_peer);
/* Takes over the connection of one that was admitted, and answers it. */
void replication_accept(struct replication *replication, struct transport transport,
                        const struct introduction *introduction, bool is_peer);

/* Closes the connections to all replicas, or the one to the primary. Returns how many there were. */
size_t replication_hang_up(struct replication *replication, bool on_primary);

/* The error for any write in this role and with these replicas, or NULL. */
static inline const char *replication_write_refusal(const struct replication *replication)
{
    return replication->write_refusal;
}

/* The error for a read, or NULL. A replica has one if it has dropped its data, or if its link is down and
 * `replica-serve-stale-data` is off. */
const char *replication_read_refusal(const struct replication *replication);
