/* Decides when new records go to the log, and whether the loop syncs them itself.
 *
 * Handing a sync to the log thread costs two wakeups, which is much of a small write. It pays only if there
 * is something else to do meanwhile. All zeros is a policy that has seen nothing yet. */
#pragma once

#include "server/state/server_state.h"

struct sync_policy {
    /* Of the clients served lately, those whose replies waited for the log and those whose did not. */
    size_t waiting_count;
    size_t answered_count;
    int64_t served_at_ns; /* a client, last */

    uint64_t flushed_lsn;
    int64_t flushed_at_ns;
    unsigned calm_inputs; /* in a row, that came while no sync was under way */
};

/* Clients have input. `beside_sync` if it came while the loop itself was in a sync. */
void sync_policy_note_input(struct sync_policy *policy, const struct server *server, bool beside_sync);
/* A client was served, and its replies now wait for the log or not. */
void sync_policy_note_client(struct sync_policy *policy, const struct server *server, bool waits);
void sync_policy_note_flush(struct sync_policy *policy, const struct server *server);

/* Whether the new records may stay where they are for one more turn, to share a sync with those that follow.
 */
bool sync_policy_gathers(const struct sync_policy *policy, const struct server *server);
bool sync_policy_syncs_here(const struct sync_policy *policy, const struct server *server);
/* Whether the records that are not durable come from pipelines, whose next requests need not wait for them.
 */
bool sync_policy_sees_pipeline(const struct server *server);
