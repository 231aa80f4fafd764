/* ROLE, WAIT and WAITAOF, and the request of a replica for its stream. */
#include "commands/call.h"
#include "engine/persistence/store_access.h"
#include "server/clients/connection.h"
#include "server/clients/deferred_reply.h"
#include "server/commands/families_internal.h"
#include "server/replication/primary/quorum.h"
#include "server/replication/replica/primary_link.h"
#include "server/replication/replication.h"

static struct replication *replication_of(const struct call *call)
{
    return call->client->server->replication;
}

static const char *link_state(const struct primary_link *link)
{
    if (link->stage <= PRIMARY_LINK_CONNECTING)
        return link->stage == PRIMARY_LINK_IDLE ? "connect" : "connecting";
    return primary_link_is_up(link) ? "connected" : "sync";
}

static void role(struct call *call)
{
    const struct replication *replication = replication_of(call);
    struct engine *engine = call->client->server->engine;
    uint64_t lsn = engine ? engine_received_lsn(engine) : 0;
    struct reply *reply = call->reply;
    if (replication_is_replica(replication)) {
        reply_array(reply, 5);
        reply_bulk_text(reply, "slave");
        reply_bulk_text(reply, replication->role.primary.host);
        reply_integer(reply, replication->role.primary.port);
        reply_bulk_text(reply, link_state(replication->primary_link));
        reply_count(reply, lsn);
        return;
    }
    reply_array(reply, 3);
    reply_bulk_text(reply, "master");
    reply_count(reply, lsn);
    size_t mark = reply_mark(reply), count = 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        if (!replica->pace.caught_up)
            continue;
        reply_array(reply, 3);
        reply_bulk_text(reply, replica->address.host);
        reply_bulk_integer(reply, replica->address.port);
        reply_bulk_integer(reply, (int64_t)replica->pace.progress.durable_lsn);
        count++;
    }
    reply_array_at(reply, mark, count);
}

/* The target is an LSN, and the variant the number of replicas that are wanted. A client that has closed its
 * side can't be told from one that has gone, so it gets the count as it is. */
static bool answer_wait(struct client *client, struct reply *reply, const struct deferral *wait, bool must,
                        bool with_local)
{
    const struct replication *replication = client->server->replication;
    uint64_t lsn = wait->target;
    if (replication_is_replica(replication) && !with_local) {
        reply_error(reply, UNBLOCKED_BY_DEMOTION);
        return true;
    }
    size_t count = quorum_count(replication, lsn);
    bool local = engine_synced_lsn(client->server->engine) >= lsn;
    bool enough = count >= wait->variant && (local || !with_local);
    if (!enough && !must && !client->transport.hung_up && !replication_is_replica(replication))
        return false;
    if (with_local) {
        reply_array(reply, 2);
        reply_integer(reply, local);
    }
    reply_count(reply, count);
    return true;
}

static bool finish_wait(struct client *client, const struct deferral *wait, bool timed_out)
{
    return answer_wait(client, &client->reply, wait, timed_out, false);
}

static bool finish_wait_for_disks(struct client *client, const struct deferral *wait, bool timed_out)
{
    return answer_wait(client, &client->reply, wait, timed_out, true);
}

/* The last two arguments are the number of replicas and the timeout. */
static void wait_for(struct call *call, bool with_local)
{
    int64_t wanted, timeout_ms;
    if (!call_integer(call, call->args[call->count - 2], &wanted) ||
        !call_integer_between(call, call->args[call->count - 1], INT64_MIN, INT64_MAX,
                              "timeout is not an integer or out of range", &timeout_ms))
        return;
    if (timeout_ms < 0) {
        call_refuse(call, "timeout is negative");
        return;
    }
    struct deferral wait = {with_local ? finish_wait_for_disks : finish_wait,
                            (uint64_t)MIN(MAX(wanted, 0), REPLICA_LIMIT + 1),
                            .target = engine_last_lsn(call->client->server->engine)};
    if (!answer_wait(call->client, call->reply, &wait, !call->may_block, with_local))
        deferred_reply_begin(call, wait, timeout_ms);
}

static void wait_command(struct call *call)
{
    if (replication_is_replica(replication_of(call)))
        call_refuse(call,
                    "WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if "
                    "a replica is configured to be writable (which is not the default) writes to "
                    "replicas are just local and are not propagated.");
    else
        wait_for(call, false);
}

static void waitaof(struct call *call)
{
    int64_t local;
    if (!call_integer_between(call, call->args[0], 0, 1, NULL, &local))
        return;
    if (replication_is_replica(replication_of(call)))
        call_refuse(call, "WAITAOF cannot be used with replica instances. Please also note that writes to "
                          "replicas are just local and are not propagated.");
    else
        wait_for(call, true);
}

void accept_server(struct call *call, bool is_peer)
{
    struct introduction introduction;
    if (!introduction_parse(call, call->client->address, &introduction))
        return;
    const char *refusal = output_unsent(&call->client->output) > 0
                              ? "this command must wait for the replies before it"
                              : replication_admit(replication_of(call), &introduction, is_peer);
    if (refusal)
        call_refuse(call, "%s", refusal);
    else
        replication_accept(replication_of(call), client_surrender(call->client), &introduction, is_peer);
}

static void replicate(struct call *call)
{
    accept_server(call, false);
}

static const struct command commands[] = {
    {"role", "", "Tells whether this is a primary or a replica, and how far the others are.", EXACTLY(0),
     FAST | NO_SCRIPT | WHILE_LOADING, .run = role},
    {"wait", "numreplicas timeout", "Waits until that many replicas have all earlier writes on disk.",
     EXACTLY(2), BLOCKS, .run = wait_command},
    {"waitaof", "numlocal numreplicas timeout", "Like WAIT, and also waits for this server's disk.",
     EXACTLY(3), BLOCKS, .run = waitaof},
    {"replicate", "version port id run-id announced-host announced-port",
     "Sent by a replica: turns the connection into a replication stream.", AT_LEAST(2),
     ADMIN | NO_SCRIPT | NO_MULTI | WHILE_STALE | WHILE_PAUSED, .run = replicate},
    {0},
};

const struct command_family replication_commands = {"server", commands};
