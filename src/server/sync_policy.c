#include "server/sync_policy.h"

#include "engine/persistence/store_access.h"
#include "server/clients/connection.h"
#include "server/replication/replication.h"

#define QUIET_CLIENTS_NS (10 * NS_PER_MS)
#define GATHERING_NS (2 * NS_PER_MS)

enum {
    RECORDS_PER_WAITING_CLIENT = 2,
    /* The loop syncs only while few clients need no sync, as they would wait for it too. */
    WAITING_CLIENTS_PER_ANSWERED = 4,
    COUNTED_CLIENTS = 256,
    CALM_INPUTS_NEEDED = 4,
};

void sync_policy_note_input(struct sync_policy *policy, const struct server *server, bool beside_sync)
{
    if (beside_sync || (server->engine && engine_durable_lsn(server->engine) < policy->flushed_lsn))
        policy->calm_inputs = 0;
    else if (server->held.count == 0)
        policy->calm_inputs = MIN(policy->calm_inputs + 1, CALM_INPUTS_NEEDED);
}

void sync_policy_note_client(struct sync_policy *policy, const struct server *server, bool waits)
{
    policy->served_at_ns = server->now_ns;
    policy->waiting_count += waits;
    policy->answered_count += !waits;
    if (policy->waiting_count + policy->answered_count >= COUNTED_CLIENTS) {
        policy->waiting_count /= 2;
        policy->answered_count /= 2;
    }
}

void sync_policy_note_flush(struct sync_policy *policy, const struct server *server)
{
    policy->flushed_lsn = engine_last_lsn(server->engine);
    policy->flushed_at_ns = server->now_ns;
}

/* Nobody waits but one client, and the rest of its pipeline is here already. */
bool sync_policy_gathers(const struct sync_policy *policy, const struct server *server)
{
    if (server->held.count != 1 || server->busy || server->now_ns - policy->flushed_at_ns > GATHERING_NS)
        return false;
    const struct client *client = CONTAINER_OF(server->held.items[0], struct client, held);
    return client->state == CLIENT_ACTIVE && client->input.ready.linked_list;
}

bool sync_policy_sees_pipeline(const struct server *server)
{
    return engine_last_lsn(server->engine) - engine_durable_lsn(server->engine) >
           RECORDS_PER_WAITING_CLIENT * server->held.count;
}

bool sync_policy_syncs_here(const struct sync_policy *policy, const struct server *server)
{
    if (!server->engine || server->syncing || server->busy || engine_is_busy(server->engine) ||
        !engine_write_is_quick(server->engine))
        return false;
    /* On a replica it is the primary that waits. */
    if (replication_is_replica(server->replication))
        return server->now_ns - policy->served_at_ns > QUIET_CLIENTS_NS &&
               !replication_is_busy(server->replication);
    /* A pipeline can be worked on during the sync, unless its client sends no more until it has the replies.
     */
    if (sync_policy_sees_pipeline(server) &&
        (server->held.count != 1 || policy->calm_inputs < CALM_INPUTS_NEEDED))
        return false;
    return policy->answered_count * WAITING_CLIENTS_PER_ANSWERED <= policy->waiting_count;
}
