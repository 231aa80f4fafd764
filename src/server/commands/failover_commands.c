/* The commands that change a server's role or its group. Each change is made after the transaction, and
 * before its reply is sent. */
#include "commands/call.h"
#include "server/clients/deferred_reply.h"
#include "server/commands/families_internal.h"
#include "server/replication/failover/switchover.h"
#include "server/replication/failover/write_gate.h"
#include "server/replication/replication.h"

static bool parse_endpoint(struct call *call, size_t at, const char *port_error, struct endpoint *endpoint)
{
    struct slice host = call->args[at];
    *endpoint = (struct endpoint){0};
    if (!call_integer_between(call, call->args[at + 1], 1, UINT16_MAX, port_error, &endpoint->port))
        return false;
    if (host.size == 0 || !host_is_plain(host))
        return call_refuse(call, "Invalid master host");
    slice_copy(endpoint->host, host);
    return true;
}

static bool finish_promotion(struct client *client, const struct deferral *deferral, bool timed_out)
{
    (void)deferral, (void)timed_out;
    const struct replication *replication = client->server->replication;
    const struct promotion *promotion = &replication->promotion;
    if (replication->role_is_due || (promotion->stage != PROMOTION_NONE && !promotion->failure.text[0]))
        return false;
    if (promotion->failure.text[0])
        reply_error(&client->reply, "NOREPLICAS %s", promotion->failure.text);
    else
        reply_ok(&client->reply);
    return true;
}

static bool may_change_role(struct call *call)
{
    return call->client->server->replication->switchover.stage == SWITCHOVER_NONE ||
           call_refuse(call, "REPLICAOF not allowed while failing over.");
}

/* Sentinel asks inside MULTI, and learns the outcome from INFO. */
static void promote(struct call *call, bool is_forced)
{
    struct replication *replication = call->client->server->replication;
    bool takes_time = replication->role.group.id &&
                      (!replication->serves || (is_forced && write_gate_lacks_group(replication)));
    replication_ask_for_promotion(replication, is_forced);
    if (takes_time && call->may_block)
        deferred_reply_begin(call, (struct deferral){.finish = finish_promotion, .outlasts_engine = true}, 0);
    else
        reply_ok(call->reply);
}

static void follow(struct call *call, const struct endpoint *primary)
{
    struct server *server = call->client->server;
    if (endpoint_equal(primary, &server->settings.replicaof) &&
        server->replication->promotion.stage == PROMOTION_NONE) {
        reply_simple(call->reply, "OK Already connected to specified master");
        return;
    }
    replication_ask_to_follow(server->replication, primary);
    reply_ok(call->reply);
}

static void replicaof(struct call *call)
{
    struct endpoint primary;
    if (!may_change_role(call))
        return;
    if (slice_is(call->args[0], "no") && slice_is(call->args[1], "one"))
        promote(call, false);
    else if (parse_endpoint(call, 0, "Invalid master port", &primary))
        follow(call, &primary);
}

static void resync(struct call *call)
{
    struct replication *replication = call->client->server->replication;
    if (!call->client->server->settings.replicaof.host[0]) {
        call_refuse(call, "this server is not a replica");
        return;
    }
    replication->forced = replication->role_is_due = true;
    reply_ok(call->reply);
}

struct failover_options {
    struct endpoint target;
    int64_t timeout_ms;
    bool is_forced;
};

static bool parse_failover(struct call *call, struct failover_options *options)
{
    for (size_t at = 0; at < call->count; at++) {
        struct slice word = call->args[at];
        size_t left = call->count - at - 1;
        if (slice_is(word, "timeout") && left >= 1 && !options->timeout_ms) {
            if (!call_integer(call, call->args[++at], &options->timeout_ms))
                return false;
            if (options->timeout_ms <= 0)
                return call_refuse(call, "FAILOVER timeout must be greater than 0");
        } else if (slice_is(word, "to") && left >= 2 && !options->target.host[0]) {
            if (!parse_endpoint(call, at + 1, NULL, &options->target))
                return false;
            at += 2;
        } else if (slice_is(word, "force") && !options->is_forced) {
            options->is_forced = true;
        } else {
            return call_syntax_error(call);
        }
    }
    return true;
}

static const char *failover_refusal(const struct replication *replication,
                                    const struct failover_options *options)
{
    if (replication->switchover.stage != SWITCHOVER_NONE)
        return "FAILOVER already in progress.";
    if (!replication->serves)
        return "FAILOVER is not valid when server is a replica.";
    if (replication->replica_links.count == 0)
        return "FAILOVER requires connected replicas.";
    if (options->is_forced && (!options->timeout_ms || !options->target.host[0]))
        return "FAILOVER with force option requires both a timeout and target HOST and IP.";
    if (!options->target.host[0])
        return switchover_has_choice(replication, &options->target)
                   ? NULL
                   : "FAILOVER requires a promotable replica, or TO with a host and a port.";
    const struct replica_link *replica = switchover_find(replication, &options->target);
    if (!replica)
        return "FAILOVER target HOST and PORT is not a replica.";
    return replica->pace.caught_up ? NULL : "FAILOVER target replica is not online.";
}

static void failover(struct call *call)
{
    struct replication *replication = call->client->server->replication;
    struct failover_options options = {0};
    bool aborts = call->count == 1 && slice_is(call->args[0], "abort");
    if (!aborts && !parse_failover(call, &options))
        return;
    const char *refusal = !aborts ? failover_refusal(replication, &options)
                          : replication->switchover.stage == SWITCHOVER_NONE ? "No failover in progress."
                                                                             : NULL;
    if (refusal) {
        call_refuse(call, "%s", refusal);
        return;
    }
    if (aborts)
        switchover_abort(replication, "it was aborted");
    else
        switchover_begin(replication, &options.target, options.timeout_ms, options.is_forced);
    write_gate_update(replication);
    reply_ok(call->reply);
}

static void group_forget(struct call *call)
{
    struct replication *replication = call->client->server->replication;
    if (replication_is_replica(replication) || call->client->server->settings.replicaof.host[0])
        call_refuse(call, "this server is a replica: only a primary changes its group");
    else
        reply_count(call->reply, replication_ask_to_forget(replication));
}

static void group_takeover(struct call *call)
{
    if (may_change_role(call))
        promote(call, true);
}

static void group_meet(struct call *call)
{
    accept_server(call, true);
}

#define FLAGS (ADMIN | NO_SCRIPT | WHILE_STALE)

static const struct command subcommands[] = {
    {"forget", "", "Makes a primary go on without the members that are away, and returns their number.",
     EXACTLY(0), FLAGS, .run = group_forget},
    {"takeover", "", "Promotes this server even without a majority of its group, which may lose writes.",
     EXACTLY(0), FLAGS, .run = group_takeover},
    {"meet", "version port id run-id announced-host announced-port",
     "Sent by another member: turns the connection into an exchange of greetings.", AT_LEAST(2),
     FLAGS | NO_MULTI | WHILE_PAUSED, .run = group_meet},
    HELP_SUBCOMMAND,
    {0},
};

static const struct command commands[] = {
    {"replicaof", "host port", "Follows a primary, or with NO ONE takes over from it.", EXACTLY(2), FLAGS,
     .run = replicaof},
    {"slaveof", "host port", "The older name of REPLICAOF.", EXACTLY(2), FLAGS, .run = replicaof},
    {"resync", "", "Makes a replica take a full copy, and set aside any data that its primary lacks.",
     EXACTLY(0), FLAGS, .run = resync},
    {"failover", "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
     "Makes a primary pause its writers and change places with a replica.", AT_LEAST(0), FLAGS,
     .run = failover},
    {"group", "subcommand [argument ...]", "Manages the group of a primary and its promotable replicas.",
     AT_LEAST(1), .subcommands = subcommands},
    {0},
};

const struct command_family failover_commands = {"server", commands};
