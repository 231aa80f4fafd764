#include "engine/expiry/expiry.h"

#include "base/time_units.h"
#include "engine/changes/member_deadlines.h"
#include "engine/engine_internal.h"
#include "engine/expiry/masked_members.h"
#include "types/zset/zset.h"

enum {
    MEMBERS_A_STEP = 128,
    BYTES_A_STEP = 256 * 1024,
    KEY_BYTES_A_MEMBER = 16,
    LARGE_RECORD = 16 * 1024 * 1024,
    MEMBER_WORK = 40,
    KEYS_A_STEP = 32,
    HEAVY_MEMBERS = 512,
    CHANGE_OVERHEAD = 32,

    /* After a sweep comes a rest of twenty times what passing its entries took, or the least rest. */
    REST_NS_AN_ENTRY = 100,
    LEAST_REST_NS = 10 * NS_PER_MS,
    /* The wall clock may jump toward a deadline. */
    LONGEST_SLEEP_MS = 1000,
    LONG_AGO = 0,
};

static bool has_passed(int64_t deadline_ms, int64_t now_ms)
{
    return deadline_ms != NO_DEADLINE && deadline_ms <= now_ms;
}

static uint64_t count_due_members(struct transaction *transaction, struct slice key)
{
    struct value deadlines = transaction_member_deadlines(transaction, key);
    return zset_count_below(&deadlines, (double)transaction->now_ms, true);
}

bool expiry_ends_key(struct transaction *transaction, struct slice key, const struct entry *entry)
{
    if (has_passed(entry->view.deadline_ms, transaction->now_ms))
        return true;
    return has_passed(entry->member_due_ms, transaction->now_ms) &&
           count_due_members(transaction, key) >=
               value_count(&entry->view.value) + masked_members_count(transaction, key);
}

bool engine_has_member_deadlines(const struct engine *engine)
{
    return engine->has_member_deadlines;
}

bool engine_expiry_is_heavy(struct engine *engine, unsigned database, struct slice key)
{
    const struct hashtable_place *place = engine_seek(engine, database, key);
    if (!place->found || stored_entry_due_ms(place->value) == NEVER)
        return false;
    int64_t now_ms = clock_wall_ms(engine->clock);
    if (stored_entry_due_ms(place->value) > now_ms)
        return false;
    /* A job may be in the middle of changing a held key. Whoever comes next waits for it anyway. */
    if (holds_cover(engine, database, key))
        return true;
    struct transaction *remover = engine->expiry.remover;
    transaction_begin(remover, database, now_ms);
    bool heavy = count_due_members(remover, key) >= HEAVY_MEMBERS + masked_members_count(remover, key);
    transaction_commit(remover);
    return heavy;
}

enum step {
    STEP_NOTHING_DUE,
    STEP_DONE,
    STEP_NO_SPACE,
};

/* For the transaction that meets the key; the sweep has neither need. */
struct needs {
    bool regardless_of_space;
    bool brevity; /* its record is large already, and has a limit */
};

size_t expiry_step_size(struct slice key)
{
    return MAX(MEMBERS_A_STEP, key.size / KEY_BYTES_A_MEMBER);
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
    engine_expire_members(remover, key, members, count);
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
        count = (ptrdiff_t)count_due_members(remover, key);
        engine_expire_members_until(remover, key, remover->now_ms);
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
    if (has_passed(entry.view.deadline_ms, remover->now_ms))
        remover->engine->expiry.expired_keys++;
    else
        remover->engine->expiry.expired_members += value_count(&entry.view.value);
    engine_expire_key(remover, key);
    return STEP_DONE;
}

/* A removal is a record of its own, so that others may build on it at once. But after a transaction's
 * first change (a SWAPDB, say) it only makes sense in that transaction's record, before the open change. */
static void log_removal(struct transaction *remover, struct transaction *cause)
{
    struct transaction_state *internal = cause->internal;
    struct slice removal = buffer_slice(&remover->internal->record);
    size_t at = internal->fields_start ? internal->change_start : internal->record.size;
    if (at == 0 || removal.size == 0) {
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
    internal->reserved += remover->internal->reserved;
    remover->internal->reserved = 0;
    transaction_settle(remover, 0);
}

bool expiry_remove(struct transaction *transaction, struct slice key, enum access access)
{
    struct transaction *remover = transaction->engine->expiry.remover;
    if (transaction->engine->following)
        return false;
    /* What a writer logs may depend on the removal, so masking will not do. It has reserved for its keys. */
    bool writes = access == ACCESS_WRITE || (transaction->internal->reserved && !transaction->logs_no_reads);
    for (;;) {
        transaction_begin(remover, transaction->database, transaction->now_ms);
        enum step step = remove_step(
            remover, key, (struct needs){writes, transaction->internal->record.size > LARGE_RECORD});
        log_removal(remover, transaction);
        if (step != STEP_DONE)
            return step == STEP_NOTHING_DUE;
        job_spend(transaction->job, MEMBERS_A_STEP * MEMBER_WORK);
    }
}

/* Takes a step on some of the due keys in the sweep's range. Returns whether that changed anything. */
static bool sweep_range(struct transaction *remover, struct database *database, struct expiry *expiry)
{
    struct slice due[KEYS_A_STEP];
    size_t count = 0;
    int64_t earliest_ms = NEVER;
    struct hashtable_iterator iterator;
    struct hashtable_entry stored;
    hashtable_iterate(&database->tables[TABLE_KEYS], (uint32_t)expiry->range << DUE_RANGE_SHIFT, &iterator);
    while (count < KEYS_A_STEP && hashtable_next(&iterator, &stored) &&
           stored.hash >> DUE_RANGE_SHIFT == expiry->range) {
        int64_t due_ms = stored_entry_due_ms(stored.value);
        if (due_ms <= remover->now_ms && !holds_cover(remover->engine, remover->database, stored.key))
            due[count++] = arena_copy(&remover->arena, stored.key);
        else
            earliest_ms = MIN(earliest_ms, due_ms);
        expiry->entries_passed++;
    }
    database->range_due_ms[expiry->range] = earliest_ms;
    bool changed = false;
    bool more = count == KEYS_A_STEP;
    for (size_t i = 0; i < count; i++) {
        uint64_t members_before = expiry->expired_members;
        enum step step = remove_step(remover, due[i], (struct needs){0});
        changed |= step == STEP_DONE;
        /* A key that lost members has put its next deadline in the range by itself. */
        more |= step == STEP_NO_SPACE;
        if (expiry->expired_members - members_before >= MEMBERS_A_STEP) {
            more = true;
            break;
        }
    }
    if (more)
        database->range_due_ms[expiry->range] = LONG_AGO;
    return changed;
}

/* Sweeps on in one database. Returns whether it got to the end. */
static bool sweep_database(struct engine *engine, int64_t now_ms, int64_t stop_ns)
{
    struct expiry *expiry = &engine->expiry;
    struct database *database = engine->databases[expiry->database];
    if (database->due_ms > now_ms)
        return true;
    while (expiry->range < DUE_RANGES) {
        if (database->range_due_ms[expiry->range] > now_ms) {
            expiry->range++;
            continue;
        }
        transaction_begin(expiry->remover, expiry->database, now_ms);
        expiry->range += !sweep_range(expiry->remover, database, expiry);
        transaction_commit(expiry->remover);
        if (clock_steady_ns() >= stop_ns)
            return false;
    }
    database->due_ms = NEVER;
    for (size_t i = 0; i < DUE_RANGES; i++)
        database->due_ms = MIN(database->due_ms, database->range_due_ms[i]);
    return true;
}

static int64_t earliest_due_ms(const struct engine *engine)
{
    int64_t due_ms = NEVER;
    for (size_t i = 0; i < DATABASE_COUNT; i++)
        due_ms = MIN(due_ms, engine->databases[i]->due_ms);
    return due_ms;
}

int64_t expiry_work(struct engine *engine)
{
    struct expiry *expiry = &engine->expiry;
    int64_t due_ms = earliest_due_ms(engine);
    if (due_ms == NEVER || engine->following)
        return NEVER;
    int64_t now_ms = clock_wall_ms(engine->clock);
    if (due_ms > now_ms)
        return MIN(due_ms - now_ms, LONGEST_SLEEP_MS);
    int64_t now_ns = clock_steady_ns();
    if (now_ns < expiry->rest_until_ns)
        return (expiry->rest_until_ns - now_ns) / NS_PER_MS + 1;
    if (engine_write_must_wait(engine, 0, true))
        return LEAST_REST_NS / NS_PER_MS;

    for (; expiry->database < DATABASE_COUNT; expiry->database++, expiry->range = 0)
        if (!sweep_database(engine, now_ms, now_ns + JOB_SLICE_NS))
            return 0;
    expiry->rest_until_ns = now_ns + MAX((int64_t)expiry->entries_passed * REST_NS_AN_ENTRY, LEAST_REST_NS);
    expiry->database = 0;
    expiry->entries_passed = 0;
    return 0;
}
