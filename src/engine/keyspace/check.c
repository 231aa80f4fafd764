/* The whole-store checker, for tests and for the inspector. */
#include "engine/engine_internal.h"
#include "engine/expiry/due.h"
#include "engine/keyspace/member_deadlines.h"
#include "engine/persistence/loading.h"
#include "types/zset/zset.h"

static const char *check_member_deadlines(struct transaction *transaction, struct slice key,
                                          const struct entry *entry)
{
    struct value deadlines = transaction_member_deadlines(transaction, key);
    if (zset_count(&deadlines) == 0)
        return "its member deadlines are missing";
    const char *broken = zset_class.check(&deadlines);
    if (broken)
        return broken;
    if (zset_score_at(&deadlines, 0) != (double)entry->member_due_ms)
        return "its earliest member deadline is wrong";
    struct zset_iterator iterator;
    struct zset_entry member;
    zset_iterate(&iterator, &deadlines, expiry_masked_count(transaction, key), ZSET_ASCENDING);
    while (zset_next(&iterator, &member))
        if (!collection_contains(&entry->info.value, member.member))
            return "a deadline has outlived its member";
    return NULL;
}

static const char *check_entry(struct transaction *transaction, const struct hashtable_entry *stored,
                               const struct entry *entry)
{
    const struct value *value = &entry->info.value;
    const struct database *database = transaction_database(transaction);
    const char *broken = value_class_of(value->type)->check(value);
    if (broken)
        return broken;
    if (value->type != VALUE_STRING && value_count(value) == 0)
        return "it is empty";
    int64_t due_ms = entry_due_ms(entry);
    if (due_ms != NEVER &&
        (database->due_ms > due_ms || database->range_due_ms[stored->hash >> DUE_RANGE_SHIFT] > due_ms))
        return "the sweep would miss its deadline";
    return entry->info.has_member_deadlines ? check_member_deadlines(transaction, stored->key, entry) : NULL;
}

static enum status blame_key(struct error *error, struct slice key, const char *broken)
{
    enum {
        SHOWN_SIZE = 200
    };
    struct buffer name = {0};
    buffer_append_escaped(&name, slice_of(key.data, MIN(key.size, SHOWN_SIZE)));
    enum status status = error_set(error, STATUS_DAMAGED, "key \"%s\": %s", (const char *)name.data, broken);
    buffer_free(&name);
    return status;
}

static enum status check_database(struct transaction *transaction, struct error *error)
{
    const struct database *database = transaction_database(transaction);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        const char *broken = hashtable_check(&database->tables[i]);
        if (broken)
            return error_set(error, STATUS_DAMAGED, "%s", broken);
    }
    uint64_t with_deadline = 0;
    uint64_t with_member_deadlines = 0;
    struct hashtable_iterator iterator;
    struct hashtable_entry stored;
    for (hashtable_iterate(&database->tables[TABLE_KEYS], 0, &iterator);
         hashtable_next(&iterator, &stored);) {
        struct entry entry;
        entry_decode(transaction->space, stored.value, &entry);
        entry_make_readable(&entry, &transaction->arena);
        const char *broken = check_entry(transaction, &stored, &entry);
        if (broken)
            return blame_key(error, stored.key, broken);
        with_deadline += entry.info.deadline_ms != NO_DEADLINE;
        with_member_deadlines += entry.info.has_member_deadlines;
        transaction_next_command(transaction);
    }
    if (with_deadline != database->keys_with_deadline ||
        with_member_deadlines != hashtable_count(&database->tables[TABLE_MEMBER_DEADLINES]))
        return error_set(error, STATUS_DAMAGED, "its counts of deadlines are wrong");
    return STATUS_OK;
}

enum status engine_check(struct engine *engine, struct error *error)
{
    const char *broken = value_space_check(&engine->space);
    if (broken)
        return error_set(error, STATUS_DAMAGED, "%s", broken);
    for (unsigned i = 0; i < DATABASE_COUNT; i++) {
        transaction_begin(engine->replayer, i, 0);
        enum status status = check_database(engine->replayer, error);
        if (status != STATUS_OK)
            return error_wrap(error, status, "database %u", i);
    }
    return STATUS_OK;
}
