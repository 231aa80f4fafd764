#include "engine/changes/member_deadlines.h"

#include "base/require.h"
#include "engine/changes/edit.h"
#include "engine/engine_internal.h"
#include "types/zset/zset.h"

enum {
    MEMBER_WORK = 40
};

struct value transaction_member_deadlines(struct transaction *transaction, struct slice key)
{
    return database_side_value(transaction_database(transaction), TABLE_MEMBER_DEADLINES, key, VALUE_ZSET,
                               &transaction->arena);
}

int64_t transaction_member_deadline(struct transaction *transaction, struct slice key, struct slice member)
{
    if (!transaction->engine->has_member_deadlines)
        return NO_DEADLINE;
    struct value deadlines = transaction_member_deadlines(transaction, key);
    return member_deadline_in(&deadlines, member);
}

int64_t member_deadline_in(const struct value *deadlines, struct slice member)
{
    double score;
    return zset_score(deadlines, member, &score) ? (int64_t)score : NO_DEADLINE;
}

static bool are_deadlines(const struct value *deadlines)
{
    struct zset_iterator iterator;
    struct zset_entry entry;
    double indexed;
    zset_iterate(&iterator, deadlines, 0, ZSET_ASCENDING);
    for (double previous = 1; zset_next(&iterator, &entry); previous = entry.score)
        if (!(entry.score >= previous && entry.score <= (double)MEMBER_DEADLINE_MAX_MS) ||
            !zset_score(deadlines, entry.member, &indexed) || indexed != entry.score ||
            entry.score != (double)(int64_t)entry.score)
            return false;
    return true;
}

bool member_deadlines_valid(struct database *database)
{
    struct hashtable_iterator iterator;
    struct hashtable_entry stored;
    hashtable_iterate(&database->tables[TABLE_MEMBER_DEADLINES], 0, &iterator);
    while (hashtable_next(&iterator, &stored)) {
        struct entry entry;
        entry_decode(database->space, stored.value, &entry);
        if (!are_deadlines(&entry.view.value))
            return false;
    }
    return true;
}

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
        job_spend(transaction->job, MEMBER_WORK);
        if (member_deadline_in(deadlines, members[i]) == deadline_ms ||
            !collection_contains(&edit.value, members[i]))
            continue;
        if (persists) {
            zset_remove(deadlines, members[i]);
        } else {
            if (!edit.changed)
                edit_log_integer(&edit, deadline_ms);
            zset_set(deadlines, members[i], (double)deadline_ms);
        }
        edit_log_bytes(&edit, members[i]);
    }
    edit_close(&edit);
}

static void remove_as(struct transaction *transaction, struct slice key, const struct slice *members,
                      size_t count, uint8_t op)
{
    struct edit edit;
    if (!open_collection(&edit, transaction, key, op))
        return;
    for (size_t i = 0; i < count; i++) {
        job_spend(transaction->job, MEMBER_WORK);
        collection_remove(&edit.value, members[i]);
        edit_forget_member(&edit, members[i]);
        edit_log_bytes(&edit, members[i]);
    }
    /* Even with no members, so that an expiry always ends with the key's next deadline up to date. */
    edit_log_nothing(&edit);
    edit_member_deadlines(&edit);
    edit_close(&edit);
}

void engine_remove_members(struct transaction *transaction, struct slice key, const struct slice *members,
                           size_t count)
{
    if (count)
        remove_as(transaction, key, members, count, OP_REMOVE_MEMBERS);
}

void engine_expire_members(struct transaction *transaction, struct slice key, const struct slice *members,
                           size_t count)
{
    remove_as(transaction, key, members, count, OP_EXPIRED_MEMBERS);
}

void engine_expire_members_until(struct transaction *transaction, struct slice key, int64_t moment_ms)
{
    struct edit edit;
    if (!open_collection(&edit, transaction, key, OP_EXPIRED_UNTIL))
        return;
    struct buffer member = {0};
    struct value *deadlines = edit_member_deadlines(&edit);
    for (uint64_t count = zset_count_below(deadlines, (double)moment_ms, true); count > 0; count--) {
        member.size = 0;
        buffer_append(&member, zset_at(deadlines, 0).member);
        collection_remove(&edit.value, buffer_slice(&member));
        zset_remove(deadlines, buffer_slice(&member));
        transaction_add_replay_cost(transaction, MEMBER_WORK);
    }
    buffer_free(&member);
    edit_log_integer(&edit, moment_ms);
    edit_close(&edit);
}

static enum status replay_expired_until(struct transaction *transaction, struct change *change)
{
    engine_expire_members_until(transaction, change->key, change_integer(change));
    return STATUS_OK;
}

static enum status replay_deadlines(struct transaction *transaction, struct change *change)
{
    int64_t deadline_ms = *change->kind->head ? change_integer(change) : NO_DEADLINE;
    if (deadline_ms < 0 || deadline_ms > MEMBER_DEADLINE_MAX_MS)
        return STATUS_INVALID;
    size_t count;
    const struct slice *members = change_all_bytes(transaction, change, &count);
    engine_set_member_deadlines(transaction, change->key, deadline_ms, members, count);
    return STATUS_OK;
}

static enum status replay_remove(struct transaction *transaction, struct change *change)
{
    size_t count;
    const struct slice *members = change_all_bytes(transaction, change, &count);
    engine_expire_members(transaction, change->key, members, count);
    return STATUS_OK;
}

const struct change_family member_deadline_changes = {{
    OP_ROW(OP_EXPIRE_MEMBERS) = {"expire-members", "t", "b", .values = VALUES_UNSEEN,
                                 .replay = replay_deadlines},
    OP_ROW(OP_PERSIST_MEMBERS) = {"persist-members", "", "b", .values = VALUES_UNSEEN,
                                  .replay = replay_deadlines},
    OP_ROW(OP_REMOVE_MEMBERS) = {"remove-members", "", "b", .values = VALUES_UNSEEN, .replay = replay_remove},
    OP_ROW(OP_EXPIRED_MEMBERS) = {"expired-members", "", "b", .values = VALUES_UNSEEN,
                                  .replay = replay_remove},
    OP_ROW(OP_EXPIRED_UNTIL) = {"expired-until", "t", "", .values = VALUES_UNSEEN,
                                .replay = replay_expired_until},
}};
