/* Finding keys as a transaction must see them, with nothing that has expired. */
#include "engine/changes/edit.h"
#include "engine/engine_internal.h"
#include "engine/expiry/due.h"
#include "engine/expiry/masked_members.h"

enum {
    KEYS_PASSED_A_TRY = 16 /* in about the same time */
};

/* Finds the key as the transaction must see it. */
static bool lookup(struct transaction *transaction, struct slice key, enum access access, struct entry *entry)
{
    struct engine *engine = transaction->engine;
    enum transaction_role role = transaction->internal->role;
    if (engine->holds.count)
        holds_clear_way(transaction, transaction->database, &key, access);
    if (!transaction_find_stored(transaction, key, entry))
        return false;
    bool due = role == ROLE_COMMAND && entry_due_ms(entry) <= transaction->now_ms;
    bool masked =
        entry->view.has_member_deadlines && masked_members_exist(transaction_database(transaction), key);
    bool stays_masked = role == ROLE_COMMAND ? engine->following : transaction->internal->keeps_masked;
    if (!due && (!masked || stays_masked))
        return true;

    holds_clear_way(transaction, transaction->database, &key, ACCESS_WRITE);
    if (!due || expiry_remove(transaction, key, access))
        masked_members_restore(transaction, key);
    else if (!masked_members_mask(transaction, key))
        return false;
    return transaction_find_stored(transaction, key, entry);
}

enum status edit_open(struct edit *edit, struct transaction *transaction, struct slice key,
                      enum value_type type, uint8_t op)
{
    struct entry entry;
    bool found = lookup(transaction, key, ACCESS_WRITE, &entry);
    return edit_open_found(edit, transaction, key, found ? &entry : NULL, type, op);
}

bool transaction_find(struct transaction *transaction, struct slice key, struct key_view *view)
{
    struct entry entry;
    bool found = lookup(transaction, key, ACCESS_READ, &entry);
    transaction->keys_found += found;
    transaction->keys_missed += !found;
    if (found)
        *view = entry.view;
    return found;
}

enum status transaction_read(struct transaction *transaction, struct slice key, enum value_type type,
                             struct value *value)
{
    struct entry entry;
    bool found = lookup(transaction, key, ACCESS_READ, &entry);
    bool fits = found && entry.view.value.type == type;
    transaction->keys_found += fits;
    transaction->keys_missed += !found;
    *value = fits ? entry.view.value : value_empty(transaction->space, type);
    return fits ? STATUS_OK : found ? STATUS_WRONG_TYPE : STATUS_NOT_FOUND;
}

static const struct hashtable *all_keys(struct transaction *transaction)
{
    holds_clear_way(transaction, transaction->database, NULL, ACCESS_READ);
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
    if (!expiry_ends_key(scan->transaction, stored->key, &entry))
        scan->visit(scan->context, stored->key, &entry.view);
}

uint64_t transaction_scan(struct transaction *transaction, uint64_t cursor, size_t count, key_visitor *visit,
                          void *context)
{
    struct key_scan scan = {transaction, visit, context};
    return hashtable_scan(all_keys(transaction), cursor, count, visit_if_alive, &scan);
}

struct key_pick {
    struct random *random;
    struct buffer key;
    uint64_t candidates;
};

/* Each candidate so far has the same chance of being the one that is kept. */
static void consider_key(void *context, struct slice key, const struct key_view *view)
{
    struct key_pick *pick = context;
    (void)view;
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
