/* SAVE, BGSAVE, LASTSAVE and SHUTDOWN. */
#include "server/clients/deferred_reply.h"
#include "server/commands/families_internal.h"
#include "server/stats/stats.h"

static bool finish_save(struct client *client, const struct deferral *deferral, bool timed_out)
{
    (void)timed_out;
    struct engine_stats stats;
    engine_stats(client->server->engine, &stats);
    if (stats.snapshots_ended < deferral->target)
        return false;
    if (stats.snapshot_error)
        reply_error(&client->reply, "ERR The snapshot failed: %s", stats.snapshot_error);
    else
        reply_ok(&client->reply);
    return true;
}

static void save(struct call *call)
{
    uint64_t snapshot_number = engine_request_snapshot(call->client->server->engine);
    deferred_reply_begin(call, (struct deferral){finish_save, .target = snapshot_number}, 0);
}

/* One that is asked for while another runs follows it, so there is never a reason to refuse. */
static void bgsave(struct call *call)
{
    if (call->count > 1 || (call->count == 1 && !slice_is(call->args[0], "schedule"))) {
        call_syntax_error(call);
        return;
    }
    engine_request_snapshot(call->client->server->engine);
    reply_simple(call->reply, call->may_block ? "Background saving started" : "Background saving scheduled");
}

static void lastsave(struct call *call)
{
    reply_integer(call->reply, stats_last_save_s(call->client->server));
}

static void shut_down(struct call *call)
{
    bool with_save = false, without_save = false, aborts = false, valid = true;
    for (size_t i = 0; i < call->count; i++) {
        struct slice word = call->args[i];
        if (slice_is(word, "save"))
            with_save = true;
        else if (slice_is(word, "nosave"))
            without_save = true;
        else if (slice_is(word, "abort") && call->count == 1)
            aborts = true;
        else
            valid &= slice_is(word, "now") || slice_is(word, "force");
    }
    struct server *server = call->client->server;
    if (!valid || (with_save && without_save))
        call_syntax_error(call);
    else if (aborts)
        reply_error(call->reply, "ERR No shutdown in progress.");
    else if (server->busy && !without_save)
        reply_error(call->reply,
                    "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.");
    else
        server->stop = without_save ? STOP_WITHOUT_SNAPSHOT : STOP_WITH_SNAPSHOT;
}

static const struct command commands[] = {
    {"save", .usage = "", .summary = "Takes a snapshot and replies when it is on disk. Other clients go on.",
     .arity = EXACTLY(0), .flags = ADMIN | NO_SCRIPT | NO_MULTI, .run = save},
    {"bgsave", .usage = "[SCHEDULE]", .summary = "Asks for a snapshot and replies at once.",
     .arity = AT_LEAST(0), .flags = ADMIN | NO_SCRIPT, .run = bgsave},
    {"lastsave", .usage = "", .summary = "Returns the Unix time of the last snapshot.", .arity = EXACTLY(0),
     .flags = FAST | WHILE_STALE, .run = lastsave},
    {"shutdown", .usage = "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]",
     .summary = "Stops the server. NOSAVE skips the last snapshot; the log still holds every write.",
     .arity = AT_LEAST(0), .flags = ADMIN | NO_SCRIPT | NO_MULTI | WHILE_LOADING | WHILE_BUSY,
     .run = shut_down},
    {0},
};

const struct command_family persistence_commands = {"server", commands};
