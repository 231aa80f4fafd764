#include "server/session/dispatch_internal.h"

#include "server/clients/answer.h"
#include "server/clients/push_queue.h"
#include "server/replication/replication.h"
#include "server/session/execute.h"
#include "server/session/jobs.h"
#include "server/session/pause.h"
#include "server/state/multi.h"
#include "server/state/waiters.h"

#include "server/session/submit_internal.h"
#include <ctype.h>

enum {
    TRIVIAL_SIZE = 512, /* of a request and its reply together */
    TRIVIAL_WORK = HEAVY_WORK / 40,
    QUOTED_SIZE = 128, /* of a client's own words in an error */

    COARSE_THRESHOLD_US = 1000,
};

NOT_INLINED static void refuse_write(struct call *call, const struct request *request)
{
    const struct refusal *refusal = &jobs_work_for(call->client)->work.refusal;
    bool is_block = request->entry->command->flags & RUNS_QUEUE;
    if (is_block && refusal->text) {
        multi_abort(call->client, refusal->text);
        return;
    }
    execute_refusal(call, refusal);
    if (is_block)
        multi_discard(call->client);
}

static inline void run_now(struct call *call, const struct request *request, enum verdict verdict)
{
    struct server *server = call->client->server;
    struct client *interrupted = server->running;
    server->running = call->client;
    if (verdict == VERDICT_RUN)
        execute_call(call, request);
    else
        refuse_write(call, request);
    server->running = interrupted;
}

/* A block that has run some of its commands goes on as a job at once. Anything else has done nothing, and
 * takes its turn. */
NOT_INLINED static void run_as_job(struct client *client, const struct request *request, size_t mark)
{
    if (client->multi.next > 0) {
        jobs_start(client, request, mark);
        return;
    }
    transaction_commit(client->server->transaction);
    jobs_keep_work(client)->is_heavy = true;
}

/* Reading the clock is a tenth of a trivial command's cost, so a run of one such command is timed as a
 * whole and charged to the last. The totals stay exact. */
static inline bool needs_timing(const struct server *server, const struct command *command, uint64_t work,
                                size_t size)
{
    /* One that has keys and may pause tells its work, if that can be much. */
    bool is_bounded = (command->flags & FAST) ||
                      (command_may_pause(command->flags) && (command->keys.step || command->keys.counted));
    return !is_bounded || work > TRIVIAL_WORK || size > TRIVIAL_SIZE ||
           (uint64_t)server->settings.slowlog_threshold_us < COARSE_THRESHOLD_US;
}

NOT_INLINED static void block(struct client *client, const struct request *request, const struct wait *wait)
{
    if (client->transport.hung_up) {
        client_leave(client);
        return;
    }
    waiters_add(client, request->entry->command, wait);
    client_suspend(client, request, CLIENT_BLOCKED);
}

/* Returns false if the request has turned out to be heavy, and must be attempted again. */
static bool attempt(struct client *client, const struct request *request, bool repeats)
{
    struct server *server = client->server;
    struct call call = server->ordinary_call;
    call.transaction = server->busy ? NULL : server->transaction;
    call.reply = &client->reply;
    call.client = client;
    enum verdict verdict = call.transaction ? submit_request(client, request) : VERDICT_RUN;
    if (verdict == VERDICT_WAIT || verdict == VERDICT_JOB)
        return true;
    if (client->backlog && ((request->entry->command->flags | client->multi.block.flags) & UNSUBSCRIBES))
        push_queue_flush(client);
    uint64_t position = client_reply_begin(client);
    size_t mark = client->output.tail.size;
    int64_t started_ns = server->now_ns;
    run_now(&call, request, verdict);
    if (call.outcome == CALL_WANTS_JOB) {
        run_as_job(client, request, mark);
        return client->state == CLIENT_IN_JOB;
    }
    uint64_t lsn = call.transaction ? transaction_commit(call.transaction) : 0;
    if (!repeats || needs_timing(server, request->entry->command, call.estimated_work,
                                 request->size + client->output.tail.size - mark))
        server_read_clock(server);

    if (call.outcome == CALL_BLOCKED) {
        /* The reply to a timeout tells that the keys were empty. */
        client_reply_end(client, position, lsn);
        client_forget_work(client);
        block(client, request, &call.wait);
    } else {
        client_forget_work(client);
        execute_account(client, request, written_since(call.reply, mark), server->now_ns - started_ns);
        if (client->state == CLIENT_DEFERRED) {
            client_reply_end(client, position, lsn);
            push_queue_deliver(server, lsn);
        } else {
            client_answer(client, position, lsn);
        }
        if (client->suspended) {
            waiters_remove(client);
            if (client->state != CLIENT_DEFERRED)
                client_resume(client);
        }
    }
    return true;
}

static inline void run_or_suspend(struct client *client, const struct request *request, bool repeats)
{
    while (!attempt(client, request, repeats))
        continue;
}

void dispatch_retry(struct client *client)
{
    if (client->work)
        linked_list_remove(&client->work->postponed);
    server_read_clock(client->server);
    if (pause_holds(client, client->suspended))
        pause_hold(client, client->suspended);
    else
        run_or_suspend(client, client->suspended, false);
}

/* The checks before a command runs or is queued, in Redis's order. */

NOT_INLINED static void describe_unknown(const struct server *server, const struct request *request,
                                         struct buffer *why)
{
    const struct slice *words = request->words;
    const struct command_entry *parent = command_table_find(server->commands, words, 1);
    if (parent) {
        buffer_printf(why, "ERR unknown subcommand '%.*s'. Try ", (int)MIN(words[1].size, QUOTED_SIZE),
                      words[1].data);
        for (const char *letter = parent->full_name; *letter; letter++)
            buffer_append_byte(why, (uint8_t)toupper(*letter));
        buffer_printf(why, " HELP.");
        return;
    }
    buffer_printf(why, "ERR unknown command '%.*s', with args beginning with: ",
                  (int)MIN(words[0].size, QUOTED_SIZE), words[0].data);
    size_t end = why->size + QUOTED_SIZE;
    for (size_t i = 1; i < request->count && why->size < end; i++)
        buffer_printf(why, "'%.*s' ", (int)MIN(words[i].size, end - why->size), words[i].data);
}

/* A write is refused as on any replica. */
static const char *refusal_for_staleness(const struct client *client, unsigned flags)
{
    const struct server *server = client->server;
    if (!role_is_replica(&server->replication->role))
        return NULL;
    bool reads = flags & RUNS_QUEUE ? client->multi.needs_fresh_data && !(client->multi.block.flags & WRITES)
                                    : !runs_while_stale(flags) && !(flags & WRITES);
    return reads ? replication_read_refusal(server->replication) : NULL;
}

static const char *refusal_for_state(struct client *client, const struct request *request)
{
    struct server *server = client->server;
    unsigned flags = request->entry->command->flags;
    if (!client->authenticated && !(flags & BEFORE_LOGIN) && client_needs_login(client))
        return "NOAUTH Authentication required.";
    if (client->multi.open && (flags & NO_MULTI))
        return "ERR Command not allowed inside a transaction";
    const char *stale = refusal_for_staleness(client, flags);
    if (stale)
        return stale;
    if (!server->engine && !(flags & WHILE_LOADING))
        return "LOADING Redis is loading the dataset in memory";
    if (server->busy && !(flags & WHILE_BUSY))
        return "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.";
    if (client->multi.open && (flags & WRITES) && !pause_holds(client, request))
        return execute_refuse_write(
            server, &(struct cost){.intent = flags & ONLY_REMOVES ? INTENT_REMOVE : INTENT_ADD});
    return NULL;
}

/* Leaves `why` empty if the request may go on. */
static inline void check_request(struct client *client, const struct request *request, struct buffer *why)
{
    const struct command_entry *entry = request->entry;
    if (!entry) {
        describe_unknown(client->server, request, why);
        return;
    }
    unsigned flags = entry->command->flags;
    if (!command_arity_fits(entry->command, request_arg_count(request))) {
        buffer_printf(why, "ERR wrong number of arguments for '%s' command", entry->full_name);
        return;
    }
    const char *refusal = refusal_for_state(client, request);
    if (refusal)
        buffer_printf(why, "%s", refusal);
    else if (client_is_subscribed(client) && !client->reply.resp3 && !(flags & WHILE_SUBSCRIBED))
        buffer_printf(why,
                      "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET "
                      "are allowed in this context",
                      entry->full_name);
}

NOT_INLINED static void refuse(struct client *client, const struct command_entry *entry, const char *why)
{
    uint64_t position = client_reply_begin(client);
    size_t mark = client->output.tail.size;
    if (entry && (entry->command->flags & RUNS_QUEUE)) {
        multi_abort(client, why);
    } else {
        reply_error(&client->reply, "%s", why);
        client->multi.refused = client->multi.open;
    }
    if (entry)
        client->server->command_counters[entry->index].rejected++;
    execute_count_if_error(client->server, written_since(&client->reply, mark));
    client_answer(client, position, 0);
}

NOT_INLINED static void queue(struct client *client, const struct request *request)
{
    if (!multi_queue(client, request)) {
        refuse(client, request->entry, "ERR the transaction is larger than client-query-buffer-limit");
        return;
    }
    const struct block *block = &client->multi.block;
    if (client->server->engine && !client->multi.refused)
        engine_prefetch_follow(client->server->engine, request->words,
                               block->requests[block->count - 1]->words, request->count);
    uint64_t position = client_reply_begin(client);
    reply_simple(&client->reply, "QUEUED");
    client_answer(client, position, 0);
}

void dispatch_request(struct client *client, const struct request *request, bool repeats)
{
    client->last_command = request->entry;
    struct buffer why = {0};
    check_request(client, request, &why);
    if (why.size > 0) {
        refuse(client, request->entry, (const char *)why.data);
        buffer_free(&why);
    } else if (pause_holds(client, request)) {
        pause_hold(client, request);
    } else if (client->multi.open && !(request->entry->command->flags & NOT_QUEUED)) {
        queue(client, request);
    } else {
        run_or_suspend(client, request, repeats);
    }
}

NOT_INLINED void dispatch_after_pause(struct client *client)
{
    server_read_clock(client->server);
    dispatch_request(client, client->suspended, false);
    /* It was refused or queued. */
    if (client->state == CLIENT_PAUSED && !client->paused.linked_list)
        client_resume(client);
}
