/* MULTI, EXEC, DISCARD, WATCH and UNWATCH. */
#include "commands/lookups.h"
#include "server/commands/families_internal.h"
#include "server/session/execute.h"
#include "server/state/multi.h"

enum {
    COMMANDS_A_CLOCK_READING = 8,
    COMMAND_WORK = 50,
};

/* Looking each key up finds those that have expired since, and makes a refusal wait until the write that
 * caused it is durable. */
static bool watches_hold(struct call *call)
{
    struct client *client = call->client;
    for (struct link *link = client->multi.watches.first; link; link = link->next) {
        const struct subscription *subscription = CONTAINER_OF(link, struct subscription, in_client);
        struct key_info info;
        call->transaction->database = subscription->name->database;
        if (transaction_find(call->transaction, subscription->name->text, &info) != subscription->key_existed)
            client->multi.watch_broken = true;
    }
    call->transaction->database = client->database;
    return !client->multi.watch_broken;
}

static void multi_command(struct call *call)
{
    if (call->client->multi.open) {
        reply_error(call->reply, "ERR MULTI calls can not be nested");
        return;
    }
    call->client->multi.open = true;
    reply_ok(call->reply);
}

/* Returns the end of the requests that it has seen to. A short block was prefetched as it was queued. */
static size_t prefetch_from(const struct block *block, size_t index, const struct transaction *transaction)
{
    if (block->count <= LOOKUPS_AT_ONCE)
        return block->count;
    return index + lookups_prefetch(transaction->engine, transaction->database, block->requests + index,
                                    block->count - index);
}

/* False if the rest takes a job. */
static bool run_block(struct call *call)
{
    struct client_multi *multi = &call->client->multi;
    const struct block *block = &multi->block;
    int64_t pause_at_ns = call->client->server->now_ns + JOB_SLICE_NS;

    call->may_become_job &= command_may_pause(block->flags);
    for (size_t prefetched = multi->next; multi->next < block->count; multi->next++) {
        if (multi->next == prefetched)
            prefetched = prefetch_from(block, multi->next, call->transaction);
        const struct request *request = block->requests[multi->next];
        block_prepare(block, multi->next, call->transaction);
        bool has_taken_long = call->may_become_job && (multi->next + 1) % COMMANDS_A_CLOCK_READING == 0 &&
                              clock_steady_ns() > pause_at_ns;
        if (has_taken_long)
            return false;
        if (!execute_from_multi(call, request, multi->has_read)) {
            call->client->server->jobs.is_heavy_shape[block_shape(block)] = true;
            return false;
        }
        multi->has_read |= !(request->entry->command->flags & WRITES);
        job_spend(call->job, COMMAND_WORK);
    }
    return true;
}

/* It is run again as a job if it takes one, and then goes on where it was. */
static void exec_command(struct call *call)
{
    struct client_multi *multi = &call->client->multi;
    size_t mark = reply_mark(call->reply);
    if (!multi->open) {
        reply_error(call->reply, "ERR EXEC without MULTI");
        return;
    }
    if (multi->refused) {
        reply_error(call->reply, "EXECABORT Transaction discarded because of previous errors.");
    } else if (multi->next == 0 && !watches_hold(call)) {
        reply_null_array(call->reply);
    } else {
        if (multi->next == 0)
            reply_array(call->reply, multi->block.count);
        if (!run_block(call)) {
            call->outcome = CALL_WANTS_JOB;
            call->reply->out->size = multi->next == 0 ? mark : call->reply->out->size;
            return;
        }
    }
    multi_discard(call->client);
}

static void discard_command(struct call *call)
{
    if (!call->client->multi.open) {
        reply_error(call->reply, "ERR DISCARD without MULTI");
        return;
    }
    multi_discard(call->client);
    reply_ok(call->reply);
}

static void watch_command(struct call *call)
{
    struct client *client = call->client;
    if (client->multi.open) {
        reply_error(call->reply, "ERR WATCH inside MULTI is not allowed");
        return;
    }
    for (size_t i = 0; i < call->count; i++) {
        struct key_info info;
        bool exists = transaction_find(call->transaction, call->args[i], &info);
        struct subscription *subscription = subscription_table_join(
            &client->server->watches, client->database, call->args[i], client, &client->multi.watches);
        if (subscription) {
            subscription->key_existed = exists;
            linked_list_append(&subscription->name->user_list, &subscription->user_link);
        }
    }
    reply_ok(call->reply);
}

static void unwatch_command(struct call *call)
{
    multi_unwatch(call->client);
    reply_ok(call->reply);
}

enum {
    ANY_TIME = NO_SCRIPT | FAST | WHILE_LOADING | WHILE_BUSY
};

static const struct command commands[] = {
    {"multi", "", "Starts a transaction.", EXACTLY(0), ANY_TIME | NOT_QUEUED, .run = multi_command},
    {"exec", "", "Runs the queued commands as one change, unless a watched key has changed.", EXACTLY(0),
     NO_SCRIPT | NOT_QUEUED | RUNS_QUEUE | WHILE_STALE, .run = exec_command},
    {"discard", "", "Drops the queued commands and the watched keys.", EXACTLY(0), ANY_TIME | NOT_QUEUED,
     .run = discard_command},
    {"watch", "key [key ...]", "Makes the next EXEC run nothing if one of the keys changes first.",
     AT_LEAST(1), NO_SCRIPT | FAST | NOT_QUEUED | WHILE_STALE, ALL_KEYS, .run = watch_command},
    {"unwatch", "", "Forgets the watched keys.", EXACTLY(0), ANY_TIME, .run = unwatch_command},
    {0},
};

const struct command_family multi_commands = {"transactions", commands};
