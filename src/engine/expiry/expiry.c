#include "engine/expiry/expiry.h"

#include "base/require.h"
#include "engine/changes/removals.h"
#include "engine/engine_internal.h"
#include "engine/expiry/due.h"
#include "engine/expiry/masked_members.h"
#include "engine/keyspace/member_deadlines.h"
#include "types/zset/zset.h"

enum {
    BYTES_A_STEP = 256 * 1024,
    LARGE_RECORD = 16 * 1024 * 1024,
    HEAVY_MEMBERS = 512,
    CHANGE_OVERHEAD = 32,
};

bool expiry_is_heavy(struct transaction *transaction, unsigned database, struct slice key)
{
    const struct hashtable_place *place = engine_seek(transaction->engine, database, key);
    if (!place->found || stored_entry_due_ms(place->value) > transaction->now_ms)
        return false;
    unsigned selected = transaction->database;
    transaction->database = database;
    bool heavy = expiry_due_count(transaction, key) >= HEAVY_MEMBERS + expiry_masked_count(transaction, key);
    transaction->database = selected;
    return heavy;
}

/* For the transaction that meets the key; the sweep has neither need. */
struct needs {
    bool regardless_of_space;
    bool brevity; /* its record is large already, and has a limit */
};

/* The key is there. */
static void open_removal(struct edit *edit, struct transaction *remover, struct slice key, uint8_t op)
{
    struct entry entry;

    REQUIRE(transaction_find_stored(remover, key, &entry));
    REQUIRE(edit_open_found(edit, remover, key, &entry, VALUE_NONE, op) == STATUS_OK);
}

/* Removes a step's worth, and logs their names. Returns how many, or -1 if the log has no room for that. */
static ptrdiff_t remove_by_name(struct transaction *remover, struct slice key)
{
    struct value deadlines = transaction_member_deadlines(remover, key);
    size_t most = MIN(expiry_step_size(key), zset_count(&deadlines));
    struct slice *members = arena_allocate(&remover->arena, most * sizeof *members);
    size_t count = 0;
    size_t size = 0;
    struct zset_iterator iterator;
    struct zset_entry entry;
    zset_iterate(&iterator, &deadlines, 0, ZSET_ASCENDING);
    while (count < most && size < MAX(key.size, BYTES_A_STEP) && zset_next(&iterator, &entry) &&
           entry.score <= (double)remover->now_ms) {
        members[count++] = arena_copy(&remover->arena, entry.member);
        size += VARINT_MAX_SIZE + entry.member.size;
    }
    if (transaction_reserve(remover, CHANGE_OVERHEAD + key.size + size, true) != STATUS_OK)
        return -1;
    masked_members_forget(remover, key, members, count);
    struct edit edit;
    open_removal(&edit, remover, key, OP_EXPIRED_MEMBERS);
    edit_close_removing(&edit, members, count);
    return (ptrdiff_t)count;
}

static bool reserve_for_key(struct transaction *remover, struct slice key, struct needs needs)
{
    return transaction_reserve(remover, CHANGE_OVERHEAD + key.size, true) == STATUS_OK ||
           needs.regardless_of_space;
}

static enum step remove_members(struct transaction *remover, struct slice key, struct needs needs)
{
    ptrdiff_t count = needs.brevity ? -1 : remove_by_name(remover, key);
    if (count < 0) {
        if (!(needs.brevity || needs.regardless_of_space) || !reserve_for_key(remover, key, needs))
            return STEP_NO_SPACE;
        count = (ptrdiff_t)expiry_due_count(remover, key);
        struct edit edit;
        open_removal(&edit, remover, key, OP_EXPIRED_UNTIL);
        edit_close_removing_until(&edit, remover->now_ms);
    }
    remover->engine->expiry.expired_members += (uint64_t)count;
    return STEP_DONE;
}

/* Removes the key, or some of its members. */
static enum step remove_step(struct transaction *remover, struct slice key, struct needs needs)
{
    const struct hashtable_place *place = engine_seek(remover->engine, remover->database, key);
    if (!place->found || stored_entry_due_ms(place->value) > remover->now_ms)
        return STEP_NOTHING_DUE;
    struct entry entry;
    entry_decode(remover->space, place->value, &entry);
    if (!expiry_ends_key(remover, key, &entry))
        return remove_members(remover, key, needs);
    if (!reserve_for_key(remover, key, needs))
        return STEP_NO_SPACE;
    if (deadline_has_passed(entry.info.deadline_ms, remover->now_ms))
        remover->engine->expiry.expired_keys++;
    else
        remover->engine->expiry.expired_members += value_count(&entry.info.value);
    struct edit edit;
    open_removal(&edit, remover, key, OP_EXPIRED);
    edit_close_deleting(&edit);
    return STEP_DONE;
}

/* A removal is a record of its own, so that others may build on it at once. But after a transaction's
 * first change (a SWAPDB, say) it only makes sense in that transaction's record, before the open change. A
 * key that is being frozen has had no such change. */
static void log_removal(struct transaction *remover, struct transaction *cause)
{
    struct transaction_state *internal = cause->internal;
    struct slice removal = buffer_slice(&remover->internal->record);
    size_t at = internal->fields_start ? internal->change_start : internal->record.size;
    if (at == 0 || removal.size == 0 || internal->is_freezing) {
        transaction_commit(remover);
        return;
    }
    size_t moved = internal->record.size - at;
    buffer_extend(&internal->record, removal.size);
    memmove(internal->record.data + at + removal.size, internal->record.data + at, moved);
    slice_copy(internal->record.data + at, removal);
    if (internal->fields_start) {
        internal->change_start += removal.size;
        internal->fields_start += removal.size;
    }
    buffer_append(&internal->events, buffer_slice(&remover->internal->events));
    remover->internal->events.size = 0;
    internal->reserved += remover->internal->reserved;
    remover->internal->reserved = 0;
    transaction_settle(remover, 0);
}

bool expiry_remove(struct transaction *transaction, struct slice key, bool must_log)
{
    const struct engine *engine = transaction->engine;
    struct transaction *remover = engine->expiry.remover;
    while (!engine->following && (must_log || !engine->paused)) {
        transaction_begin(remover, transaction->database, transaction->now_ms);
        enum step step = remove_step(
            remover, key, (struct needs){must_log, transaction->internal->record.size > LARGE_RECORD});
        log_removal(remover, transaction);
        if (step != STEP_DONE)
            return step == STEP_NOTHING_DUE;
        job_spend(transaction->job, MEMBERS_A_STEP * DEADLINE_WORK);
    }
    return false;
}

enum step expiry_remove_some(struct transaction *remover, struct slice key)
{
    return remove_step(remover, key, (struct needs){0});
}
