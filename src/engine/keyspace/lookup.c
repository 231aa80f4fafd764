/* Finding keys as a transaction must see them, with nothing that has expired. */
#include "engine/changes/edit.h"
#include "engine/engine_internal.h"
#include "engine/expiry/due.h"
#include "engine/expiry/masked_members.h"
#include "engine/keyspace/frozen.h"

enum {
    FREEZING_WORK = 30,
    KEYS_PASSED_A_TRY = 16 /* in about the same time */
};

/* Whether what has expired must be removed in the log too: what a writer logs may depend on it. */
static bool must_log_removal(const struct transaction *transaction, enum access access)
{
    return access == ACCESS_WRITE || (transaction->internal->reserved && !transaction->logs_no_reads);
}

/* Returns whether anything is left of the key. */
NOT_INLINED static bool leave_out_expired(struct transaction *transaction, struct slice key, bool must_log)
{
    key_locks_clear_way(transaction, transaction->database, &key, must_log ? LOCK_NONE : LOCK_READ);
    /* A job that has locked the key to read it may yet log an operation on it as it is. */
    if ((!must_log && transaction_meets_lock(transaction, key)) ||
        !expiry_remove(transaction, key, must_log)) {
        struct hashed_key hashed = transaction_hash_key(transaction, transaction->database, key);
        key_locks_note_change(transaction->engine, hashed.database, &hashed);
        return masked_members_mask(transaction, key);
    }
    masked_members_restore(transaction, key);
    return true;
}

/* For an entry that is due, or has member deadlines. */
NOT_INLINED static bool settle_expiry(struct transaction *transaction, struct slice key, enum access access,
                                      struct entry *entry)
{
    enum transaction_role role = transaction->internal->role;
    bool due = role == ROLE_COMMAND && entry_due_ms(entry) <= transaction->now_ms;
    bool masked =
        entry->info.has_member_deadlines && masked_members_exist(transaction_database(transaction), key);
    bool stays_masked =
        role == ROLE_COMMAND ? transaction->engine->following : transaction->internal->keeps_masked;
    if (!due && (!masked || stays_masked))
        return true;
    if (!due) {
        key_locks_clear_way(transaction, transaction->database, &key, LOCK_READ);
        masked_members_restore(transaction, key);
    } else if (!leave_out_expired(transaction, key, must_log_removal(transaction, access))) {
        return false;
    }
    return transaction_find_in_place(transaction, key, entry);
}

NOT_INLINED static void clear_way(struct transaction *transaction, struct slice key, enum access access)
{
    key_locks_clear_way(transaction, transaction->database, &key,
                        access == ACCESS_WRITE ? LOCK_NONE : LOCK_WRITE);
}

/* The flat bytes may lie in the table. */
FLATTENED static bool find_live(struct transaction *transaction, struct slice key, enum access access,
                                struct entry *entry)
{
    if (transaction->engine->locks.holders.count > 0)
        clear_way(transaction, key, access);
    if (!transaction_find_in_place(transaction, key, entry))
        return false;
    bool is_plain = !entry->info.has_member_deadlines && entry_due_ms(entry) > transaction->now_ms;
    return is_plain || settle_expiry(transaction, key, access, entry);
}

/* What a reader needs of a value. */
enum need {
    NEED_TYPE,
    NEED_BRIEFLY,
    NEED_VALUE,
};

static inline bool find_to_read(struct transaction *transaction, struct slice key, enum need need,
                                struct entry *entry)
{
    enum frozen_answer answer = transaction->internal->frozen
                                    ? frozen_find(transaction, key, need == NEED_BRIEFLY, entry)
                                    : NOT_FROZEN;
    if (answer == NOT_FROZEN ? !find_live(transaction, key, ACCESS_READ, entry) : answer != FROZEN_FOUND)
        return false;
    if (need != NEED_TYPE && !entry_make_readable(entry, &transaction->arena) && answer == NOT_FROZEN)
        entry_detach(entry, &transaction->arena);
    return true;
}

void transaction_freeze(struct transaction *transaction, struct slice key, bool logs_reads)
{
    struct entry entry;
    transaction->logs_no_reads = !logs_reads;
    transaction->internal->is_freezing = true;
    bool found = find_live(transaction, key, ACCESS_READ, &entry);
    if (found)
        entry_detach(&entry, &transaction->arena);
    frozen_add_key(transaction, key, found ? &entry : NULL);
    transaction->internal->is_freezing = false;
    transaction_next_command(transaction);
    job_spend(transaction->job, FREEZING_WORK);
}

enum status edit_open(struct edit *edit, struct transaction *transaction, struct slice key,
                      enum value_type type, uint8_t op)
{
    struct entry entry;
    bool found = find_live(transaction, key, ACCESS_WRITE, &entry);
    if (found && (type == VALUE_NONE || !entry_make_readable(&entry, &transaction->arena)))
        entry_detach(&entry, &transaction->arena);
    return edit_open_found(edit, transaction, key, found ? &entry : NULL, type, op);
}

static inline bool find_counted(struct transaction *transaction, struct slice key, enum need need,
                                struct entry *entry)
{
    bool found = find_to_read(transaction, key, need, entry);
    transaction->keys_found += found;
    transaction->keys_missed += !found;
    return found;
}

bool transaction_find(struct transaction *transaction, struct slice key, struct key_info *info)
{
    struct entry entry;
    if (!find_counted(transaction, key, NEED_VALUE, &entry))
        return false;
    value_borrow(&info->value, &entry.info.value);
    info->deadline_ms = entry.info.deadline_ms;
    info->has_member_deadlines = entry.info.has_member_deadlines;
    return true;
}

struct key_outline transaction_outline(struct transaction *transaction, struct slice key)
{
    struct entry entry;
    if (!find_counted(transaction, key, NEED_TYPE, &entry))
        return (struct key_outline){VALUE_NONE, NO_DEADLINE};
    return (struct key_outline){entry.info.value.type, entry.info.deadline_ms};
}

static inline enum status read_value(struct transaction *transaction, struct slice key, enum value_type type,
                                     enum need need, struct value *value)
{
    struct entry entry;
    bool found = find_to_read(transaction, key, need, &entry);
    if (found && entry.info.value.type == type) {
        transaction->keys_found++;
        value_borrow(value, &entry.info.value);
        return STATUS_OK;
    }
    transaction->keys_missed += !found;
    *value = value_empty(transaction->space, type);
    return found ? STATUS_WRONG_TYPE : STATUS_NOT_FOUND;
}

enum status transaction_read(struct transaction *transaction, struct slice key, enum value_type type,
                             struct value *value)
{
    return read_value(transaction, key, type, NEED_VALUE, value);
}

enum status transaction_glance(struct transaction *transaction, struct slice key, enum value_type type,
                               struct value *value)
{
    return read_value(transaction, key, type, NEED_BRIEFLY, value);
}

static const struct hashtable *frozen_keys_of(const struct transaction *transaction)
{
    return transaction->internal->frozen ? frozen_table(transaction) : NULL;
}

static const struct hashtable *all_keys(struct transaction *transaction)
{
    if (frozen_keys_of(transaction))
        return frozen_keys_of(transaction);
    key_locks_clear_way(transaction, transaction->database, NULL, LOCK_WRITE);
    transaction_await(transaction, transaction->engine->recent.any_key[transaction->database]);
    return &transaction_database(transaction)->tables[TABLE_KEYS];
}

uint64_t transaction_key_count(struct transaction *transaction)
{
    return hashtable_count(all_keys(transaction));
}

struct key_scan {
    struct transaction *transaction;
    key_visitor *visit;
    void *context;
};

static void visit_if_alive(void *context, const struct hashtable_entry *stored)
{
    const struct key_scan *scan = context;
    struct entry entry;
    entry_decode(scan->transaction->space, stored->value, &entry);
    if (entry_due_ms(&entry) > scan->transaction->now_ms ||
        !(frozen_keys_of(scan->transaction) ? frozen_has_ended : expiry_ends_key)(scan->transaction,
                                                                                  stored->key, &entry))
        scan->visit(scan->context, stored->key, &entry.info);
}

uint64_t transaction_scan(struct transaction *transaction, uint64_t cursor, size_t count,
                          struct key_filter filter, key_visitor *visit, void *context)
{
    struct key_scan scan = {transaction, visit, context};
    return hashtable_scan_some(all_keys(transaction), cursor, count, entry_filter(filter), visit_if_alive,
                               &scan);
}

struct key_pick {
    struct random *random;
    struct buffer key;
    uint64_t candidates;
};

/* Each candidate so far has the same chance of being the one that is kept. */
static void consider_key(void *context, struct slice key, const struct key_info *info)
{
    struct key_pick *pick = context;
    (void)info;
    if (random_below(pick->random, ++pick->candidates) == 0) {
        pick->key.size = 0;
        buffer_append(&pick->key, key);
    }
}

bool transaction_random_key(struct transaction *transaction, struct slice *key)
{
    struct key_pick pick = {.random = &transaction->space->random};
    struct key_scan scan = {transaction, consider_key, &pick};
    const struct hashtable *table = all_keys(transaction);
    uint64_t count = hashtable_count(table);
    for (uint64_t tries = howmany(count, KEYS_PASSED_A_TRY); tries && !pick.candidates; tries--) {
        struct hashtable_entry stored;
        hashtable_at(table, random_below(pick.random, count), &stored);
        visit_if_alive(&scan, &stored);
    }
    /* Nearly every key has expired. */
    if (!pick.candidates)
        hashtable_scan(table, 0, SIZE_MAX, visit_if_alive, &scan);
    *key = arena_copy(&transaction->arena, buffer_slice(&pick.key));
    buffer_free(&pick.key);
    return pick.candidates > 0;
}
