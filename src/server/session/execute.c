#include "server/session/execute.h"

#include "server/clients/handover.h"
#include "server/replication/replication.h"
#include "server/stats/stats.h"

bool execute_count_if_error(struct server *server, struct slice reply)
{
    if (reply.size == 0 || reply.data[0] != '-')
        return false;
    server->counters.error_replies++;
    stats_count_error(server->stats, reply);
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
    counters->failed += execute_count_if_error(server, reply);
    int64_t threshold_us = server->settings.slowlog_threshold_us;
    if (server->monitors.count > 0 || (threshold_us >= 0 && duration_ns / NS_PER_US >= threshold_us))
        stats_observe(server->stats, client, request, duration_ns, from_script);
}

void execute_account(struct client *client, const struct request *request, struct slice reply,
                     int64_t duration_ns)
{
    account(client, request, reply, duration_ns, false);
}

const char *execute_write_refusal(struct server *server, bool grows)
{
    if (grows && memory_guard_is_full(server))
        return "OOM command not allowed when used memory > 'maxmemory'.";
    return replication_write_refusal(server->replication);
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
    const char *refusal = execute_write_refusal(server, grows);
    if (!refusal && !grows && !only_removes && memory_guard_room(server, MEMORY_FOR_DATA) < 0)
        refusal = OUT_OF_MEMORY;
    if (refusal) {
        reply_error(call->reply, "%s", refusal);
        return false;
    }
    if (!only_removes && request->size > TRIVIAL_SIZE &&
        !call_has_memory(call, request_memory_size(request), request->size)) {
        reply_error(call->reply, OUT_OF_MEMORY);
        return false;
    }
    enum status status = transaction_reserve(call->transaction, request_log_size(request), only_removes);
    return status == STATUS_OK || call_check(call, status);
}

void execute_call(struct call *call, const struct request *request)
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
        execute_call(&call, request);
    else
        run_handler(&call, request);
    account(call.client, request, written_since(reply, mark), clock_steady_ns() - started_ns, from_script);
    transaction_next_command(call.transaction);
}

void execute_from_script(struct call *outer, const struct request *request, struct reply *reply)
{
    outer->transaction->roams = true;
    struct reservation_mark mark = transaction_mark_reservation(outer->transaction);
    run_nested(outer, request, reply, true);
    transaction_release_unused(outer->transaction, mark);
}

void execute_from_multi(struct call *outer, const struct request *request, bool follows_read)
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
