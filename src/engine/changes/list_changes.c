#include "engine/changes/list_changes.h"

#include "base/work.h"
#include "engine/changes/edit.h"
#include "engine/changes/replays_internal.h"

/* Opens a list that has `count` elements from `index` on. */
static enum status open_range(struct edit *edit, struct transaction *transaction, struct slice key,
                              uint8_t op, uint64_t index, uint64_t count)
{
    enum status status = edit_open(edit, transaction, key, VALUE_LIST, op);
    if (status != STATUS_OK)
        return status;
    uint64_t length = list_count(&edit->value);
    if (index <= length && count <= length - index)
        return STATUS_OK;
    edit_close(edit);
    return STATUS_INVALID;
}

enum status engine_list_push(struct transaction *transaction, struct slice key, enum list_end end,
                             const struct slice *elements, size_t count, uint64_t *length)
{
    struct edit edit;
    enum status status =
        edit_open(&edit, transaction, key, VALUE_LIST, end == LIST_HEAD ? OP_LPUSH : OP_RPUSH);
    if (status != STATUS_OK)
        return status;
    for (size_t i = 0; i < count; i++) {
        list_push(&edit.value, end, elements[i]);
        edit_log_bytes(&edit, elements[i]);
        job_spend(transaction->job, LIST_PUSH_WORK + work_of_bytes(elements[i].size));
    }
    *length = list_count(&edit.value);
    edit_close(&edit);
    return STATUS_OK;
}

enum status engine_list_pop(struct transaction *transaction, struct slice key, enum list_end end,
                            uint64_t count)
{
    struct edit edit;
    enum status status = open_range(&edit, transaction, key, end == LIST_HEAD ? OP_LPOP : OP_RPOP, 0, count);
    if (status != STATUS_OK)
        return status;
    if (count > 0) {
        uint64_t index = end == LIST_HEAD ? 0 : list_count(&edit.value) - count;
        list_remove_range(&edit.value, index, count, transaction->job);
        edit_log_integer(&edit, (int64_t)count);
    }
    edit_close(&edit);
    return STATUS_OK;
}

static enum status put_element(struct transaction *transaction, struct slice key, uint8_t op, uint64_t index,
                               struct slice element)
{
    struct edit edit;
    bool replaces = op == OP_LSET;
    enum status status = open_range(&edit, transaction, key, op, index, replaces);
    if (status != STATUS_OK)
        return status;
    (replaces ? list_set : list_insert)(&edit.value, index, element);
    edit_log_integer(&edit, (int64_t)index);
    edit_log_bytes(&edit, element);
    edit_close(&edit);
    return STATUS_OK;
}

enum status engine_list_insert(struct transaction *transaction, struct slice key, uint64_t index,
                               struct slice element)
{
    return put_element(transaction, key, OP_LINSERT, index, element);
}

enum status engine_list_set(struct transaction *transaction, struct slice key, uint64_t index,
                            struct slice element)
{
    return put_element(transaction, key, OP_LSET, index, element);
}

enum status engine_list_trim(struct transaction *transaction, struct slice key, uint64_t index,
                             uint64_t count)
{
    struct edit edit;
    enum status status = open_range(&edit, transaction, key, OP_LTRIM, index, count);
    if (status != STATUS_OK)
        return status;
    uint64_t length = list_count(&edit.value);
    if (count < length) {
        list_remove_range(&edit.value, index + count, length - index - count, transaction->job);
        list_remove_range(&edit.value, 0, index, transaction->job);
        edit_log_integer(&edit, (int64_t)index);
        edit_log_integer(&edit, (int64_t)count);
    }
    edit_close(&edit);
    return STATUS_OK;
}

enum status engine_list_remove(struct transaction *transaction, struct slice key, int64_t limit,
                               struct slice element, uint64_t *removed)
{
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_LIST, OP_LREM);
    if (status != STATUS_OK)
        return status;
    uint64_t most = limit < 0 ? -(uint64_t)limit : (uint64_t)limit;
    uint64_t searched;
    *removed = list_remove_equal(&edit.value, limit < 0 ? LIST_TAIL : LIST_HEAD, element,
                                 most ? most : UINT64_MAX, &searched, transaction->job);
    if (*removed > 0) {
        edit_log_integer(&edit, limit < 0 ? -(int64_t)*removed : (int64_t)*removed);
        edit_log_bytes(&edit, element);
        transaction_add_replay_cost(transaction, searched * (1 + work_of_bytes(element.size)));
    }
    edit_close(&edit);
    return STATUS_OK;
}

enum status replay_list_push(struct transaction *transaction, struct change *change)
{
    size_t count;
    uint64_t length;
    const struct slice *elements = change_all_bytes(transaction, change, &count);
    return engine_list_push(transaction, change->key, change->op == OP_LPUSH ? LIST_HEAD : LIST_TAIL,
                            elements, count, &length);
}

/* A negative position becomes a huge one, which no list has. */
static uint64_t next_position(struct change *change)
{
    return (uint64_t)change_integer(change);
}

enum status replay_list_pop(struct transaction *transaction, struct change *change)
{
    return engine_list_pop(transaction, change->key, change->op == OP_LPOP ? LIST_HEAD : LIST_TAIL,
                           next_position(change));
}

enum status replay_list_put(struct transaction *transaction, struct change *change)
{
    uint64_t index = next_position(change);
    return put_element(transaction, change->key, change->op, index, change_bytes(change));
}

enum status replay_list_trim(struct transaction *transaction, struct change *change)
{
    uint64_t index = next_position(change);
    return engine_list_trim(transaction, change->key, index, next_position(change));
}

enum status replay_list_remove(struct transaction *transaction, struct change *change)
{
    int64_t limit = change_integer(change);
    uint64_t removed;
    return engine_list_remove(transaction, change->key, limit, change_bytes(change), &removed);
}
