#include "engine/expiry/masked_members.h"

#include "engine/engine_internal.h"
#include "engine/keyspace/member_deadlines.h"
#include "types/hash/hash.h"
#include "types/zset/zset.h"

#include "engine/expiry/due.h"
#include <math.h>

bool masked_members_exist(const struct database *database, struct slice key)
{
    const struct hashtable *table = &database->tables[TABLE_MASKED];
    return hashtable_count(table) && hashtable_find(table, hashtable_hash(table->heap, key), key, NULL);
}

/* A hash of each masked member and what it had: nothing, a score or a field's value. */
static struct value masked_of(struct transaction *transaction, struct slice key)
{
    return database_side_value(transaction_database(transaction), TABLE_MASKED, key, VALUE_HASH,
                               &transaction->arena);
}

static bool load_entry(struct transaction *transaction, struct slice key, struct entry *entry)
{
    const struct hashtable_place *place = engine_seek(transaction->engine, transaction->database, key);
    if (place->found)
        entry_decode(transaction->space, place->value, entry);
    return place->found;
}

static void store_entry(struct transaction *transaction, struct slice key, struct entry *entry)
{
    database_store(transaction_database(transaction),
                   engine_seek(transaction->engine, transaction->database, key), key, entry);
    engine_forget_seek(transaction->engine);
    buffer_free(&entry->view.value.storage);
}

static void mask_member(struct value *value, struct value *masked, struct slice member)
{
    struct element element;
    bool scored = collection_find(value, member, &element) && elements_payload(value->type) == PAYLOAD_SCORE;
    hash_set(masked, member, scored ? slice_of(&element.score, sizeof element.score) : element.value);
    collection_remove(value, member);
}

/* Returns how many it masked. */
static size_t mask_some(struct transaction *transaction, struct slice key, struct entry *entry)
{
    struct value deadlines = transaction_member_deadlines(transaction, key);
    struct value masked = masked_of(transaction, key);
    struct zset_iterator iterator;
    struct zset_entry due;
    size_t count = 0;
    zset_iterate(&iterator, &deadlines, hash_count(&masked), ZSET_ASCENDING);
    for (; count < expiry_step_size(key) && zset_next(&iterator, &due) &&
           due.score <= (double)transaction->now_ms;
         count++)
        mask_member(&entry->view.value, &masked, due.member);
    if (count) {
        database_set_side_value(transaction_database(transaction), TABLE_MASKED, key, &masked);
        buffer_free(&masked.storage);
        store_entry(transaction, key, entry);
    }
    return count;
}

bool masked_members_mask(struct transaction *transaction, struct slice key)
{
    struct entry entry;
    while (load_entry(transaction, key, &entry) && !expiry_ends_key(transaction, key, &entry)) {
        if (mask_some(transaction, key, &entry) < expiry_step_size(key))
            return true;
        job_spend(transaction->job, expiry_step_size(key) * DEADLINE_WORK);
    }
    return false;
}

static void restore_member(struct value *value, struct slice member, struct slice kept)
{
    struct element element = {.bytes = member, .value = kept};
    if (elements_payload(value->type) == PAYLOAD_SCORE)
        element.score = kept.size == sizeof(double) ? load_double(kept.data) : NAN;
    if (type_is_collection(value->type) && !isnan(element.score))
        value_class_of(value->type)->add(value, &element, NULL);
}

void masked_members_restore(struct transaction *transaction, struct slice key)
{
    struct value masked = masked_of(transaction, key);
    struct entry entry;
    if (load_entry(transaction, key, &entry)) {
        struct hash_iterator iterator;
        struct hashtable_entry member;
        for (hash_iterate(&masked, &iterator); hash_next(&iterator, &member);)
            restore_member(&entry.view.value, member.key, member.value);
        store_entry(transaction, key, &entry);
    }
    value_destroy(&masked, NULL);
    database_set_side_value(transaction_database(transaction), TABLE_MASKED, key, NULL);
}

void masked_members_restore_all(struct transaction *transaction)
{
    const struct hashtable *table = &transaction_database(transaction)->tables[TABLE_MASKED];
    for (uint64_t left = hashtable_count(table); left; left--) {
        struct hashtable_entry first;
        hashtable_at(table, 0, &first);
        masked_members_restore(transaction, arena_copy(&transaction->arena, first.key));
        transaction_next_command(transaction);
    }
}
