#include "engine/changes/set_changes.h"

#include "base/require.h"
#include "base/work.h"
#include "engine/changes/edit.h"
#include "engine/changes/key_changes.h"
#include "engine/changes/replays_internal.h"
#include "types/elements.h"
#include "types/set/set_algebra.h"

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

enum status transaction_read_sets(struct transaction *transaction, const struct slice *keys, size_t count,
                                  bool or_sorted, struct value **inputs)
{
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

struct operation {
    uint8_t op;
    struct set_expression expression;
    struct slice text; /* of a query */
    const struct slice *keys;
    size_t key_count;
};

static void open_and_log(struct edit *edit, struct transaction *transaction, struct slice destination,
                         const struct operation *operation)
{
    REQUIRE(edit_open(edit, transaction, destination, VALUE_NONE, operation->op) == STATUS_OK);
    if (operation->op == OP_SQUERYSTORE)
        edit_log_bytes(edit, operation->text);
    for (size_t i = 0; i < operation->key_count; i++)
        edit_log_bytes(edit, operation->keys[i]);
}

static bool comes_to_nothing(struct transaction *transaction, const struct value *inputs,
                             struct set_expression expression)
{
    struct set_algebra *algebra = set_algebra_plan(transaction->space, inputs, expression, transaction->job);
    bool is_empty = set_algebra_count(algebra, 1) == 0;
    transaction_add_replay_cost(transaction, set_algebra_spent(algebra));
    set_algebra_free(algebra);
    return is_empty;
}

static struct value build(struct transaction *transaction, const struct value *inputs,
                          struct set_expression expression)
{
    struct set_algebra *algebra = set_algebra_plan(transaction->space, inputs, expression, transaction->job);
    struct value result = set_algebra_build(algebra);
    transaction_add_replay_cost(transaction, set_algebra_spent(algebra));
    set_algebra_free(algebra);
    return result;
}

static enum status store(struct transaction *transaction, struct slice destination,
                         const struct operation *operation, uint64_t *size)
{
    struct value *inputs;
    bool is_query = operation->op == OP_SQUERYSTORE;
    enum status status =
        transaction_read_sets(transaction, operation->keys, operation->key_count, is_query, &inputs);
    if (status != STATUS_OK)
        return status;
    struct edit edit;
    bool is_empty = false;
    if (transaction_logs_ahead(transaction)) {
        is_empty = transaction->result_deadline_ms != NO_DEADLINE &&
                   comes_to_nothing(transaction, inputs, operation->expression);
        open_and_log(&edit, transaction, destination, operation);
        edit_close_ahead(&edit, is_empty);
    }
    struct value result = is_empty ? value_empty(transaction->space, VALUE_SET)
                                   : build(transaction, inputs, operation->expression);
    *size = set_count(&result);
    if (!*size) {
        transaction_discard(transaction, &result);
        engine_delete(transaction, destination);
        return STATUS_OK;
    }
    open_and_log(&edit, transaction, destination, operation);
    edit_replace(&edit, &result);
    edit_close(&edit);
    return STATUS_OK;
}

enum status engine_set_store(struct transaction *transaction, struct slice destination,
                             enum set_operator operation, const struct slice *keys, size_t count,
                             uint64_t *size)
{
    REQUIRE(operation != SET_SYMMETRIC_DIFFERENCE);
    struct operation chain = {.op = (uint8_t)(OP_SINTERSTORE + operation),
                              .expression = set_expression_chain(operation, count, &transaction->arena),
                              .keys = keys,
                              .key_count = count};
    return store(transaction, destination, &chain, size);
}

enum status engine_set_store_query(struct transaction *transaction, struct slice destination,
                                   struct slice expression, const struct slice *keys, size_t count,
                                   uint64_t *size)
{
    struct operation query = {.op = OP_SQUERYSTORE, .text = expression, .keys = keys, .key_count = count};
    struct set_syntax_error error;
    if (!set_expression_parse(expression, count, &transaction->arena, &query.expression, &error))
        return STATUS_INVALID;
    return store(transaction, destination, &query, size);
}

enum status replay_set_change(struct transaction *transaction, struct change *change)
{
    size_t count;
    uint64_t outcome;
    const struct slice *fields = change_all_bytes(transaction, change, &count);
    if (change->op == OP_SADD || change->op == OP_SREM)
        return change_members(transaction, change->key, change->op, fields, count, &outcome);
    if (change->op == OP_SQUERYSTORE)
        return engine_set_store_query(transaction, change->key, fields[0], fields + 1, count - 1, &outcome);
    if (!count)
        return STATUS_INVALID;
    return engine_set_store(transaction, change->key, change->op - OP_SINTERSTORE, fields, count, &outcome);
}
