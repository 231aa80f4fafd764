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
    if (server->monitors.count > 0 || (uint64_t)duration_ns / NS_PER_US >= (uint64_t)threshold_us)
        stats_observe(server->stats, client, request, duration_ns, from_script);
}

void execute_account(struct client *client, const struct request *request, struct slice reply,
                     int64_t duration_ns)
{
    account(client, request, reply, duration_ns, false);
}

static bool has_memory(struct server *server, size_t size)
{
    struct growth left = memory_guard_growth(server);
    return size <= left.kept && 2 * size <= left.total;
}

/* Whoever has just deleted something to make room expects the next write to go on. */
static bool stays_full(struct server *server)
{
    return memory_guard_is_full(server) &&
           (!engine_hurry_collector(server->engine) || memory_guard_is_full(server));
}

const char *execute_refuse_write(void *context, const struct cost *cost)
{
    struct server *server = context;
    if (cost->intent == INTENT_ADD && stays_full(server))
        return "OOM command not allowed when used memory > 'maxmemory'.";
    const char *refusal = replication_write_refusal(server->replication);
    if (!refusal && ((cost->intent == INTENT_FINISH && memory_guard_room(server, MEMORY_FOR_DATA) < 0) ||
                     (2 * cost->memory_size > SMALL_GROWTH && !has_memory(server, cost->memory_size))))
        return OUT_OF_MEMORY;
    return refusal;
}

void execute_refusal(struct call *call, const struct refusal *refusal)
{
    if (refusal->text)
        reply_error(call->reply, "%s", refusal->text);
    else
        REQUIRE(!call_check(call, refusal->status));
}

inline void execute_call(struct call *call, const struct request *request)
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

static bool admit_from_script(struct call *call, const struct request *request)
{
    struct cost cost = request_cost(request);
    struct refusal refusal;
    if (cost.intent == INTENT_ADD && (call->ignores_maxmemory || transaction_has_written(call->transaction)))
        cost.intent = INTENT_FINISH;
    if (cost.intent == INTENT_READ || transaction_admit(call->transaction, &cost, &refusal))
        return true;
    execute_refusal(call, &refusal);
    return false;
}

/* False if it takes a job. */
static bool run_nested(struct call *outer, const struct request *request, struct reply *reply,
                       bool from_script)
{
    struct call call = {.transaction = outer->transaction,
                        .reply = reply,
                        .job = outer->job,
                        .client = outer->client,
                        .is_nested = true,
                        .may_become_job = outer->may_become_job && !from_script,
                        .memory_left = memory_guard_left,
                        .ignores_maxmemory = outer->ignores_maxmemory};
    size_t mark = reply->out->size;
    /* In a block that is no job, each command starts as the one before has ended. */
    struct server *server = call.client->server;
    int64_t started_ns = from_script || call.job ? clock_steady_ns() : server->now_ns;
    if (from_script ? admit_from_script(&call, request) : !call_defer(&call, request_work(request)))
        execute_call(&call, request);
    int64_t ended_ns = clock_steady_ns();
    if (!from_script && !call.job)
        server->now_ns = ended_ns;
    if (call.outcome == CALL_REPLIED)
        account(call.client, request, written_since(reply, mark), ended_ns - started_ns, from_script);
    transaction_next_command(call.transaction);
    return call.outcome == CALL_REPLIED;
}

void execute_from_script(struct call *outer, const struct request *request, struct reply *reply)
{
    outer->transaction->roams = true;
    struct reservation_mark mark = transaction_mark_reservation(outer->transaction);
    run_nested(outer, request, reply, true);
    transaction_release_unused(outer->transaction, mark);
}

bool execute_from_multi(struct call *outer, const struct request *request, bool follows_read)
{
    struct reply *reply = outer->reply;
    size_t mark = reply_mark(reply);
    bool fitted = !reply->overflowed;
    unsigned flags = request->entry->command->flags;
    /* What the record says must be done, whatever has become of the replies. */
    unsigned excused = outer->job && transaction_is_logged(outer->transaction) ? ONLY_REMOVES : 0;
    /* Admission went by the size of the arguments, which says nothing of what many small copies add up to. A
     * block that it judged rightly never gets this far into the margin. */
    if ((flags & (WRITES | ONLY_REMOVES)) == WRITES &&
        memory_guard_room(outer->client->server, MEMORY_FOR_BUFFERS) < 0)
        reply_error(reply, OUT_OF_MEMORY);
    else if (handover_admit(outer->client, reply, flags & ~excused, follows_read) &&
             !run_nested(outer, request, reply, false))
        return false;
    if (fitted)
        handover_contain(outer->client, reply, mark);
    return true;
}
