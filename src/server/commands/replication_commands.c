/* REPLICAOF, ROLE, WAIT and their kin. */
#include "commands/call.h"
#include "engine/persistence/store_access.h"
#include "server/clients/deferred_reply.h"
#include "server/commands/families_internal.h"
#include "server/replication/primary_link.h"
#include "server/replication/quorum.h"

static struct replication *replication_of(const struct call *call)
{
    return call->client->server->replication;
}

static bool parse_primary(struct call *call, struct endpoint *primary)
{
    struct slice host = call->args[0];
    *primary = (struct endpoint){0};
    if (slice_is(host, "no") && slice_is(call->args[1], "one"))
        return true;
    if (!call_integer_between(call, call->args[1], 1, UINT16_MAX, "Invalid master port", &primary->port))
        return false;
    if (host.size == 0 || !host_is_plain(host))
        return call_refuse(call, "Invalid master host");
    slice_copy(primary->host, host);
    return true;
}

/* The role changes after the transaction, and before its reply is sent. */
static void replicaof(struct call *call)
{
    struct replication *replication = replication_of(call);
    struct endpoint primary, *setting = &call->client->server->settings.replicaof;
    if (!parse_primary(call, &primary))
        return;
    if (endpoint_equal(&primary, setting)) {
        reply_simple(call->reply, primary.host[0] ? "OK Already connected to specified master" : "OK");
        return;
    }
    *setting = primary;
    replication->forced = false;
    replication->role_is_due = true;
    reply_ok(call->reply);
}

static void resync(struct call *call)
{
    struct replication *replication = replication_of(call);
    if (!call->client->server->settings.replicaof.host[0]) {
        call_refuse(call, "this server is not a replica");
        return;
    }
    replication->forced = replication->role_is_due = true;
    reply_ok(call->reply);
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
        reply_bulk_text(reply, replica->host);
        reply_bulk_integer(reply, replica->port);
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
                            engine_last_lsn(call->client->server->engine)};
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

static void replicate(struct call *call)
{
    struct introduction introduction;
    if (!introduction_parse(call, &introduction))
        return;
    if (replication_is_replica(replication_of(call)))
        call_refuse(call, "this server is a replica itself, and feeds no others");
    else if (output_unsent(&call->client->output) > 0)
        call_refuse(call, "REPLICATE must wait for the replies before it");
    else if (!replica_link_start(replication_of(call), call->client, &introduction))
        call_refuse(call, "this primary already has %d replicas, which is the most", REPLICA_LIMIT);
}

static const struct command commands[] = {
    {"replicaof", "host port", "Follows a primary, or with NO ONE becomes one.", EXACTLY(2),
     ADMIN | NO_SCRIPT | WHILE_STALE, .run = replicaof},
    {"slaveof", "host port", "The older name of REPLICAOF.", EXACTLY(2), ADMIN | NO_SCRIPT | WHILE_STALE,
     .run = replicaof},
    {"resync", "", "Makes a replica take a full copy, and set aside any data that its primary lacks.",
     EXACTLY(0), ADMIN | NO_SCRIPT | WHILE_STALE, .run = resync},
    {"role", "", "Tells whether this is a primary or a replica, and how far the others are.", EXACTLY(0),
     FAST | NO_SCRIPT | WHILE_LOADING, .run = role},
    {"wait", "numreplicas timeout", "Waits until that many replicas have all earlier writes on disk.",
     EXACTLY(2), BLOCKS, .run = wait_command},
    {"waitaof", "numlocal numreplicas timeout", "Like WAIT, and also waits for this server's disk.",
     EXACTLY(3), BLOCKS, .run = waitaof},
    {"replicate", "version port [id run-id announced-host announced-port]",
     "Sent by a replica: turns the connection into a replication stream.", AT_LEAST(2),
     ADMIN | NO_SCRIPT | NO_MULTI | WHILE_STALE | WHILE_PAUSED, .run = replicate},
    {0},
};

const struct command_family replication_commands = {"server", commands};
