#include "engine/changes/member_deadline_changes.h"

#include "base/require.h"
#include "engine/changes/removals.h"
#include "engine/changes/replays_internal.h"
#include "engine/engine_internal.h"
#include "types/zset/zset.h"

/* False, with nothing open, unless the key holds a collection. */
static bool open_collection(struct edit *edit, struct transaction *transaction, struct slice key, uint8_t op)
{
    REQUIRE(edit_open(edit, transaction, key, VALUE_NONE, op) == STATUS_OK);
    if (type_is_collection(edit->value.type))
        return true;
    edit_close(edit);
    return false;
}

void engine_set_member_deadlines(struct transaction *transaction, struct slice key, int64_t deadline_ms,
                                 const struct slice *members, size_t count)
{
    struct edit edit;
    bool persists = deadline_ms == NO_DEADLINE;
    if (!open_collection(&edit, transaction, key, persists ? OP_PERSIST_MEMBERS : OP_EXPIRE_MEMBERS))
        return;
    struct value *deadlines = edit_member_deadlines(&edit);
    for (size_t i = 0; i < count; i++) {
        job_spend(transaction->job, DEADLINE_WORK);
        if (!collection_contains(&edit.value, members[i]))
            continue;
        if (persists) {
            if (!zset_remove(deadlines, members[i]))
                continue;
        } else {
            struct zset_spot spot = zset_find(deadlines, members[i]);
            if (spot.found && spot.score == (double)deadline_ms)
                continue;
            if (!edit.changed)
                edit_log_integer(&edit, deadline_ms);
            zset_put(deadlines, &spot, members[i], (double)deadline_ms);
        }
        edit_log_bytes(&edit, members[i]);
    }
    edit_close(&edit);
}

void engine_remove_members(struct transaction *transaction, struct slice key, const struct slice *members,
                           size_t count)
{
    struct edit edit;
    if (count && open_collection(&edit, transaction, key, OP_REMOVE_MEMBERS))
        edit_close_removing(&edit, members, count);
}

enum status replay_member_expired_until(struct transaction *transaction, struct change *change)
{
    struct edit edit;
    if (open_collection(&edit, transaction, change->key, change->op))
        edit_close_removing_until(&edit, change_integer(change));
    return STATUS_OK;
}

enum status replay_member_deadlines(struct transaction *transaction, struct change *change)
{
    int64_t deadline_ms = *change->kind->head ? change_integer(change) : NO_DEADLINE;
    if (deadline_ms < 0 || deadline_ms > MEMBER_DEADLINE_MAX_MS)
        return STATUS_INVALID;
    size_t count;
    const struct slice *members = change_all_bytes(transaction, change, &count);
    engine_set_member_deadlines(transaction, change->key, deadline_ms, members, count);
    return STATUS_OK;
}

enum status replay_member_remove(struct transaction *transaction, struct change *change)
{
    size_t count;
    const struct slice *members = change_all_bytes(transaction, change, &count);
    struct edit edit;
    if (open_collection(&edit, transaction, change->key, change->op))
        edit_close_removing(&edit, members, count);
    return STATUS_OK;
}
