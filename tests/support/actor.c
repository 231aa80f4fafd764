#include "tests/support/actor.h"

#include "base/require.h"
#include "commands/call.h"
#include "engine/changes/temporary_keys.h"

enum {
    COMMAND_WORK = 500 /* so that a job often pauses between commands */
};

void actor_add(struct actor *actor, const struct command_table *table, const struct phrase *request)
{
    struct request parsed = {command_table_find(table, request->items, request->count), request->items,
                             request->count, 0};
    REQUIRE(parsed.entry && command_arity_fits(parsed.entry->command, request_arg_count(&parsed)));
    for (size_t i = 0; i < request->count; i++)
        parsed.size += request->items[i].size;
    block_add(&actor->block, &parsed);
}

static void visit_keys(struct work *work, access_visitor *visit, void *context)
{
    const struct actor *actor = actor_of(work);
    if (actor->act == ACT_COMMAND)
        request_visit_keys(actor->block.requests[0], actor->database, visit, context);
    else if (actor->act == ACT_BLOCK)
        block_visit_keys(&actor->block, actor->database, visit, context);
}

static void run_request(const struct request *request, struct transaction *transaction,
                        struct buffer *replies)
{
    const struct command *command = request->entry->command;
    transaction->logs_no_reads = !(command->flags & WRITES);
    command->run(&(struct call){command, request_args(request), request_arg_count(request), transaction,
                                &(struct reply){.out = replies, .limit = GIB}, .job = transaction->job});
    transaction_next_command(transaction);
    job_spend(transaction->job, COMMAND_WORK);
}

static void run_until(struct actor *actor, struct transaction *transaction, size_t end)
{
    for (; actor->next < end; actor->next++) {
        block_prepare(&actor->block, actor->next, transaction);
        run_request(actor->block.requests[actor->next], transaction, &actor->replies);
    }
}

static void run(struct work *work)
{
    struct actor *actor = actor_of(work);
    run_until(actor, work->transaction, actor->block.count);
    if (actor->temporary_keys.count > 0)
        transaction_drop_temporary_keys(work->transaction, &actor->temporary_keys);
}

static const struct work_type actor_type = {.visit_keys = visit_keys, .run = run};

enum verdict actor_submit(struct actor *actor, struct engine *engine, int64_t now_ms)
{
    static const enum work_form forms[] = {
        [ACT_COMMAND] = WORK_LIGHT, [ACT_BLOCK] = WORK_BLOCK, [ACT_SCRIPT] = WORK_STRAIGHT};
    struct work *work = &actor->work;
    struct transaction *transaction = transaction_create(engine);
    transaction_begin(transaction, actor->database, actor->now_ms = now_ms);
    transaction->roams = actor->act == ACT_SCRIPT;
    work->type = &actor_type;
    work->cost = actor->block.cost;
    work->form = actor->is_heavy ? WORK_HEAVY : forms[actor->act];
    enum verdict verdict = scheduler_submit(work, transaction);
    if (verdict == VERDICT_RUN)
        run_until(actor, transaction,
                  actor->act == ACT_BLOCK ? MIN(actor->straight_count, actor->block.count)
                                          : actor->block.count);
    if (verdict == VERDICT_JOB || (verdict == VERDICT_RUN && actor->next < actor->block.count)) {
        work->logs_reads =
            actor->act == ACT_COMMAND
                ? work->cost.intent != INTENT_READ
                : !block_leaves_nothing(&actor->block, actor->database, transaction, &actor->temporary_keys);
        scheduler_start(work, transaction);
        return VERDICT_JOB;
    }
    transaction_commit(transaction);
    transaction_destroy(transaction);
    return verdict;
}

void actor_repeat(const struct actor *actor, struct engine *engine, struct buffer *replies)
{
    struct transaction *transaction = transaction_create(engine);
    transaction_begin(transaction, actor->database, actor->now_ms);
    for (size_t i = 0; i < actor->block.count; i++)
        run_request(actor->block.requests[i], transaction, replies);
    transaction_commit(transaction);
    transaction_destroy(transaction);
}

void actor_reset(struct actor *actor)
{
    if (actor->work.transaction)
        transaction_destroy(actor->work.transaction);
    scheduler_forget(&actor->work);
    block_free(&actor->block);
    buffer_free(&actor->replies);
    key_table_free(&actor->temporary_keys);
    *actor = (struct actor){0};
}
