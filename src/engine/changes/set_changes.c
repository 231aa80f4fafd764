#include "engine/changes/set_changes.h"

#include "base/require.h"
#include "base/work.h"
#include "engine/changes/edit.h"
#include "engine/changes/key_changes.h"
#include "engine/changes/replays_internal.h"
#include "types/elements.h"
#include "types/set/algebra/set_algebra.h"

_Static_assert(OP_SINTERSTORE + SET_UNION == OP_SUNIONSTORE &&
                   OP_SINTERSTORE + SET_DIFFERENCE == OP_SDIFFSTORE,
               "the ops follow the operators");

static enum status change_members(struct transaction *transaction, struct slice key, uint8_t op,
                                  const struct slice *members, size_t count, uint64_t *changed)
{
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_SET, op);
    if (status != STATUS_OK)
        return status;
    *changed = 0;
    for (size_t i = 0; i < count; i++) {
        collection_prefetch_ahead(&edit.value, members, count, i);
        if (op == OP_SADD ? set_add(&edit.value, members[i]) : set_remove(&edit.value, members[i])) {
            edit_log_bytes(&edit, members[i]);
            if (op == OP_SREM)
                edit_forget_member(&edit, members[i]);
            ++*changed;
        }
        job_spend(transaction->job, SET_LOOKUP_WORK + work_of_bytes(members[i].size));
    }
    edit_close(&edit);
    return STATUS_OK;
}

enum status engine_set_add(struct transaction *transaction, struct slice key, const struct slice *members,
                           size_t count, uint64_t *added)
{
    return change_members(transaction, key, OP_SADD, members, count, added);
}

enum status engine_set_remove(struct transaction *transaction, struct slice key, const struct slice *members,
                              size_t count, uint64_t *removed)
{
    return change_members(transaction, key, OP_SREM, members, count, removed);
}

enum status transaction_read_query(struct transaction *transaction, const struct set_query *query,
                                   struct value **inputs)
{
    const struct slice *keys = query->keys;
    size_t count = query->key_count;
    bool or_sorted = query->text;
    *inputs = arena_allocate(&transaction->arena, count * sizeof **inputs);
    for (size_t i = 0; i < count; i++) {
        enum status status = transaction_read(transaction, keys[i], VALUE_SET, &(*inputs)[i]);
        if (status == STATUS_WRONG_TYPE && or_sorted)
            status = transaction_read(transaction, keys[i], VALUE_ZSET, &(*inputs)[i]);
        if (status == STATUS_WRONG_TYPE)
            return status;
        job_spend(transaction->job, SET_LOOKUP_WORK);
    }
    return STATUS_OK;
}

static void open_and_log(struct edit *edit, struct transaction *transaction, struct slice destination,
                         const struct set_query *query)
{
    REQUIRE(query->text || query->operation != SET_SYMMETRIC_DIFFERENCE);
    uint8_t op = query->text ? OP_SQUERYSTORE : (uint8_t)(OP_SINTERSTORE + query->operation);
    REQUIRE(edit_open(edit, transaction, destination, VALUE_NONE, op) == STATUS_OK);
    if (query->text)
        edit_log_bytes(edit, *query->text);
    for (size_t i = 0; i < query->key_count; i++)
        edit_log_bytes(edit, query->keys[i]);
}

uint64_t engine_set_store(struct transaction *transaction, struct slice destination,
                          const struct set_query *query, int64_t deadline_ms, struct set_algebra *algebra)
{
    struct edit edit;
    bool is_empty = false;
    if (deadline_ms != NO_DEADLINE) {
        /* What a later command does to a key that has a deadline was not foreseen. */
        transaction->is_last_write &= transaction->result_deadline_ms == NO_DEADLINE;
        transaction->result_deadline_ms = deadline_ms;
    }
    if (transaction_logs_ahead(transaction)) {
        is_empty = transaction->result_deadline_ms != NO_DEADLINE && set_algebra_count(algebra, 1) == 0;
        open_and_log(&edit, transaction, destination, query);
        edit_close_ahead(&edit, is_empty);
    }
    struct value result = is_empty ? value_empty(transaction->space, VALUE_SET) : set_algebra_build(algebra);
    transaction_add_replay_cost(transaction, set_algebra_spent(algebra));
    set_algebra_free(algebra);
    uint64_t size = set_count(&result);
    if (!size) {
        transaction_discard(transaction, &result);
        engine_delete(transaction, destination);
        return 0;
    }
    open_and_log(&edit, transaction, destination, query);
    edit_replace(&edit, &result);
    edit_close(&edit);
    if (deadline_ms != NO_DEADLINE)
        engine_set_deadline(transaction, destination, deadline_ms);
    return size;
}

static enum status replay_store(struct transaction *transaction, struct slice destination,
                                const struct set_query *query)
{
    struct set_expression expression;
    struct set_syntax_error error;
    if (!query->text)
        expression = set_expression_chain(query->operation, query->key_count, &transaction->arena);
    else if (!set_expression_parse(*query->text, query->key_count, &transaction->arena, &expression, &error))
        return STATUS_INVALID;
    struct value *inputs;
    enum status status = transaction_read_query(transaction, query, &inputs);
    if (status == STATUS_OK && set_algebra_range_of_plain_set(inputs, expression))
        return STATUS_WRONG_TYPE;
    if (status == STATUS_OK)
        engine_set_store(transaction, destination, query, NO_DEADLINE,
                         set_algebra_plan(transaction->space, inputs, expression, transaction->job));
    return status;
}

enum status replay_set_change(struct transaction *transaction, struct change *change)
{
    size_t count;
    uint64_t outcome;
    const struct slice *fields = change_all_bytes(transaction, change, &count);
    if (change->op == OP_SADD || change->op == OP_SREM)
        return change_members(transaction, change->key, change->op, fields, count, &outcome);
    if (!count)
        return STATUS_INVALID;
    struct slice text = fields[0];
    struct set_query query =
        change->op == OP_SQUERYSTORE
            ? (struct set_query){fields + 1, count - 1, .text = &text}
            : (struct set_query){fields, count, .operation = change->op - OP_SINTERSTORE};
    return replay_store(transaction, change->key, &query);
}
