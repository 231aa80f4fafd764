#include "server/session/dispatch.h"

#include "server/info/admin.h"
#include "server/replication/replication.h"
#include "server/session/blocking.h"
#include "server/session/jobs.h"
#include "server/session/multi.h"

#include <ctype.h>

enum {
    QUOTED_SIZE = 128, /* of a client's own words in an error */
    LOG_SIZE_PER_WORD = 16,
    LOG_SIZE_PER_REQUEST = 32,
    MEMORY_PER_WORD = 16,
    TRIVIAL_SIZE = 512, /* of a request and its reply together */
    COARSE_THRESHOLD_US = 1000,
};

static struct slice written_since(const struct reply *reply, size_t mark)
{
    size_t size = reply->out->size - mark;
    return slice_of(size ? reply->out->data + mark : NULL, size);
}

static bool count_if_error(struct server *server, struct slice reply)
{
    if (reply.size == 0 || reply.data[0] != '-')
        return false;
    server->counters.error_replies++;
    admin_count_error(server->admin, reply);
    return true;
}

static inline void account(struct client *client, const struct request *request, struct slice reply,
                           int64_t duration_ns, bool from_script)
{
    struct server *server = client->server;
    struct command_counters *counters = &server->command_counters[request->entry->index];
    server->counters.commands++;
    counters->calls++;
    counters->duration_ns += (uint64_t)duration_ns;
    counters->failed += count_if_error(server, reply);
    int64_t threshold_us = server->settings.slowlog_threshold_us;
    if (server->monitors.count > 0 || (threshold_us >= 0 && duration_ns / NS_PER_US >= threshold_us))
        admin_observe(server->admin, client, request, duration_ns, from_script);
}

void dispatch_account(struct client *client, const struct request *request, struct slice reply,
                      int64_t duration_ns)
{
    account(client, request, reply, duration_ns, false);
}

/* Running a handler. */

const char *dispatch_write_refusal(struct server *server, bool grows)
{
    if (grows && memory_guard_is_full(server))
        return "OOM command not allowed when used memory > 'maxmemory'.";
    return replication_write_refusal(server->replication);
}

/* A key may be logged by several changes, a member with its deadline, and a short number in eight bytes.
 * Of a huge request only the first key is counted again: a handler that repeats more reserves for it. */
size_t dispatch_log_size(const struct request *request)
{
    if (request->entry->command->flags & EMPTIES)
        return 0;
    size_t key_size = request->count > 1 ? request->words[1].size : 0;
    return request->size + key_size + 2 * MIN(request->size, MIB) + request->count * LOG_SIZE_PER_WORD +
           LOG_SIZE_PER_REQUEST;
}

size_t dispatch_memory_size(const struct request *request)
{
    return request->size + request->count * MEMORY_PER_WORD;
}

static inline void run_handler(struct call *call, const struct request *request)
{
    call->command = request->entry->command;
    call->args = request_args(request);
    call->count = request_arg_count(request);
    struct transaction *transaction = call->transaction;
    if (transaction) {
        transaction->keys_found = transaction->keys_missed = 0;
        transaction->logs_no_reads = !(call->command->flags & WRITES);
    }
    call->command->run(call);
    /* Only reads count. Those of a script or a MULTI block are counted command by command. */
    if (transaction && call->outcome == CALL_REPLIED &&
        !(call->command->flags & (WRITES | NO_SCRIPT | NOT_QUEUED))) {
        call->client->server->counters.keyspace_hits += transaction->keys_found;
        call->client->server->counters.keyspace_misses += transaction->keys_missed;
    }
}

static bool admit_write(struct call *call, const struct request *request)
{
    bool only_removes = request->entry->command->flags & ONLY_REMOVES;
    struct server *server = call->client->server;
    /* A script that has begun to write is not stopped halfway for maxmemory, only to save the process. */
    bool grows = !only_removes && !call->ignores_maxmemory && !transaction_has_written(call->transaction);
    const char *refusal = dispatch_write_refusal(server, grows);
    if (!refusal && !grows && !only_removes && memory_guard_room(server, MEMORY_FOR_DATA) < 0)
        refusal = OUT_OF_MEMORY;
    if (refusal) {
        reply_error(call->reply, "%s", refusal);
        return false;
    }
    if (!only_removes && request->size > TRIVIAL_SIZE &&
        !call_has_memory(call, dispatch_memory_size(request), request->size)) {
        reply_error(call->reply, OUT_OF_MEMORY);
        return false;
    }
    enum status status = transaction_reserve(call->transaction, dispatch_log_size(request), only_removes);
    return status == STATUS_OK || call_check(call, status);
}

void dispatch_call(struct call *call, const struct request *request)
{
    if (!(request->entry->command->flags & WRITES) || admit_write(call, request))
        run_handler(call, request);
}

static void run_nested(struct call *outer, const struct request *request, struct reply *reply,
                       bool from_script)
{
    struct call call = {.transaction = outer->transaction,
                        .reply = reply,
                        .client = outer->client,
                        .memory_left = memory_guard_left,
                        .ignores_maxmemory = outer->ignores_maxmemory};
    size_t mark = reply->out->size;
    int64_t started_ns = clock_steady_ns();
    if (from_script)
        dispatch_call(&call, request);
    else
        run_handler(&call, request);
    account(call.client, request, written_since(reply, mark), clock_steady_ns() - started_ns, from_script);
    transaction_next_command(call.transaction);
}

void dispatch_from_script(struct call *outer, const struct request *request, struct reply *reply)
{
    outer->transaction->roams = true;
    struct reservation_mark mark = transaction_mark_reservation(outer->transaction);
    run_nested(outer, request, reply, true);
    transaction_release_unused(outer->transaction, mark);
}

void dispatch_from_multi(struct call *outer, const struct request *request, bool follows_read)
{
    size_t mark = reply_mark(outer->reply);
    bool fitted = !outer->reply->overflowed;
    unsigned flags = request->entry->command->flags;
    /* EXEC went by the size of the arguments, which says nothing of what many small copies add up to. A
     * block that it judged rightly never gets this far into the margin. */
    if ((flags & (WRITES | ONLY_REMOVES)) == WRITES &&
        memory_guard_room(outer->client->server, MEMORY_FOR_BUFFERS) < 0)
        reply_error(outer->reply, OUT_OF_MEMORY);
    else if (handover_admit(outer->client, flags, follows_read))
        run_nested(outer, request, outer->reply, false);
    if (fitted)
        handover_contain(outer->client, mark);
}

/* Runs the request in a transaction of its own, and returns the LSN that its reply waits for. */
static inline uint64_t run_alone(struct call *call, const struct request *request)
{
    struct client *client = call->client;
    struct server *server = client->server;
    struct client *interrupted = server->running;
    server->running = client;
    if (call->transaction)
        transaction_begin(call->transaction, client->database, server_wall_ms(server));
    dispatch_call(call, request);
    server->running = interrupted;
    return call->transaction ? transaction_commit(call->transaction) : 0;
}

/* Reading the clock is a tenth of a trivial command's cost, so a run of one such command is timed as a
 * whole and charged to the last. The totals stay exact. */
static inline bool needs_timing(const struct server *server, const struct request *request, size_t reply_size)
{
    return !(request->entry->command->flags & FAST) || request->size + reply_size > TRIVIAL_SIZE ||
           (uint64_t)server->settings.slowlog_threshold_us < COARSE_THRESHOLD_US;
}

static void attempt(struct client *client, const struct request *request, bool repeats)
{
    struct server *server = client->server;
    struct call call = server->ordinary_call;
    call.transaction = server->busy ? NULL : server->transaction;
    call.reply = &client->reply;
    call.client = client;
    if (call.transaction && jobs_intercept(client, request))
        return;
    if (client->backlog && ((request->entry->command->flags | client->multi.flags) & UNSUBSCRIBES))
        push_queue_flush(client);
    uint64_t position = client_reply_begin(client);
    size_t mark = client->output.tail.size;
    int64_t started_ns = server->now_ns;
    uint64_t lsn = run_alone(&call, request);
    if (!repeats || needs_timing(server, request, client->output.tail.size - mark))
        server_read_clock(server);

    if (call.outcome == CALL_WANTS_JOB) {
        jobs_start(client, request);
    } else if (call.outcome == CALL_BLOCKED) {
        /* The reply to a timeout tells that the keys were empty. */
        client_reply_end(client, position, lsn);
        blocking_enter(client, request, &call.wait);
    } else {
        account(client, request, written_since(call.reply, mark), server->now_ns - started_ns, false);
        if (client->state == CLIENT_PARKED) {
            client_reply_end(client, position, lsn);
            push_queue_deliver(server, lsn);
        } else {
            client_answer(client, position, lsn);
        }
        if (client->suspended) {
            blocking_leave(client);
            if (client->state != CLIENT_PARKED)
                client_resume(client);
        }
    }
}

void dispatch_follow_up(struct server *server)
{
    if (server->replication->role_is_due)
        replication_change_role(server->replication);
    if (server->blocking.ready.count > 0)
        blocking_serve(server);
}

void dispatch_retry(struct client *client)
{
    linked_list_remove(&client->waiting.link);
    server_read_clock(client->server);
    attempt(client, client->suspended, false);
}

/* The checks before a command runs or is queued, in Redis's order. */

static void describe_unknown(const struct server *server, const struct request *request, struct buffer *why)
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
    bool reads = flags & RUNS_QUEUE ? client->multi.needs_fresh_data && !(client->multi.flags & WRITES)
                                    : !runs_while_stale(flags) && !(flags & WRITES);
    return reads ? replication_read_refusal(server->replication) : NULL;
}

static const char *refusal_for_state(const struct client *client, unsigned flags)
{
    struct server *server = client->server;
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
    if (client->multi.open && (flags & WRITES))
        return dispatch_write_refusal(server, !(flags & ONLY_REMOVES));
    return NULL;
}

/* Leaves `why` empty if the request may go on. */
static inline void check_request(const struct client *client, const struct request *request,
                                 struct buffer *why)
{
    const struct command_entry *entry = request->entry;
    if (!entry) {
        describe_unknown(client->server, request, why);
        return;
    }
    unsigned flags = entry->command->flags;
    const char *refusal = refusal_for_state(client, flags);
    if (!command_arity_fits(entry->command, request_arg_count(request)))
        buffer_printf(why, "ERR wrong number of arguments for '%s' command", entry->full_name);
    else if (refusal)
        buffer_printf(why, "%s", refusal);
    else if (client_is_subscribed(client) && !client->reply.resp3 && !(flags & WHILE_SUBSCRIBED))
        buffer_printf(why,
                      "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET "
                      "are allowed in this context",
                      entry->full_name);
}

static void refuse(struct client *client, const struct command_entry *entry, const char *why)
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
    count_if_error(client->server, written_since(&client->reply, mark));
    client_answer(client, position, 0);
}

static void queue(struct client *client, const struct request *request)
{
    if (!multi_queue(client, request)) {
        refuse(client, request->entry, "ERR the transaction is larger than client-query-buffer-limit");
        return;
    }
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
    } else if (client->multi.open && !(request->entry->command->flags & NOT_QUEUED)) {
        queue(client, request);
    } else {
        attempt(client, request, repeats);
        if (!client->server->busy)
            dispatch_follow_up(client->server);
    }
}
