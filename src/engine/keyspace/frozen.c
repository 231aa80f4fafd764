#include "engine/keyspace/frozen.h"

#include "base/memory.h"
#include "engine/engine_internal.h"
#include "engine/expiry/due.h"
#include "engine/keyspace/member_deadlines.h"
#include "types/compact.h"
#include "types/elements.h"
#include "types/view.h"
#include "types/zset/zset.h"

enum {
    VIEW_SIZE = 128, /* about */
    RELEASE_WORK = 10,
};

/* A slot of the table that has none stands for a missing key. */
struct frozen_key {
    struct entry entry;
    struct view *value;
    struct view *deadlines; /* NULL if it has none */
    uint64_t masked_count;
    bool is_exact;  /* nothing that had expired at the job's moment is in the entry */
    bool owns_copy; /* the entry's value, which it took to become so */
};

struct frozen_keys {
    struct key_table keys;
    struct arena arena;
    size_t size; /* as the engine counts it */

    struct link link; /* in the engine's `database_readers` */
    struct database *databases[DATABASE_COUNT];
    struct view *tables[DATABASE_COUNT];
    struct buffer brief;
};

static struct frozen_keys *frozen_of(struct transaction *transaction)
{
    if (!transaction->internal->frozen)
        transaction->internal->frozen = memory_zeroed(1, sizeof(struct frozen_keys));
    return transaction->internal->frozen;
}

static struct frozen_key *freeze(struct engine *engine, struct frozen_keys *frozen, struct database *database,
                                 struct hashed_key key, const struct entry *entry)
{
    struct key_slot *slot = key_table_add(&frozen->keys, key);
    size_t size = 2 * sizeof *slot + key.key.size;
    if (entry) {
        struct frozen_key *kept = slot->data = arena_allocate(&frozen->arena, sizeof *kept);
        *kept = (struct frozen_key){*entry, .value = view_take(&entry->info.value)};
        kept->entry.info.value = *view_value(kept->value);
        size += sizeof *kept + VIEW_SIZE + kept->entry.info.value.flat.size;
        if (entry->info.has_member_deadlines) {
            struct value deadlines =
                database_side_value(database, TABLE_MEMBER_DEADLINES, key.key, VALUE_ZSET, &frozen->arena);
            struct value masked =
                database_side_value(database, TABLE_MASKED, key.key, VALUE_HASH, &frozen->arena);
            kept->deadlines = view_take(&deadlines);
            kept->masked_count = value_count(&masked);
        }
    }
    frozen->size += size;
    engine->frozen_size += size;
    return slot->data;
}

void frozen_add_key(struct transaction *transaction, struct slice key, const struct entry *entry)
{
    struct engine *engine = transaction->engine;
    struct frozen_key *kept = freeze(engine, frozen_of(transaction), transaction_database(transaction),
                                     engine_hash_key(engine, transaction->database, key), entry);
    if (kept)
        kept->is_exact = true;
}

void frozen_add_database(struct transaction *transaction, unsigned database)
{
    struct engine *engine = transaction->engine;
    struct frozen_keys *frozen = frozen_of(transaction);
    frozen->databases[database] = engine->databases[database];
    frozen->databases[database]->readers++;
    frozen->tables[database] = view_take_table(&engine->databases[database]->tables[TABLE_KEYS]);
    linked_list_append(&engine->database_readers, &frozen->link);
    transaction_await(transaction, engine->recent.any_key[database]);
}

static bool find_stored(struct database *database, struct hashed_key key, struct entry *entry)
{
    struct slice stored;
    bool found = hashtable_find(&database->tables[TABLE_KEYS], key.hash, key.key, &stored);
    if (found)
        entry_decode(database->space, stored, entry);
    return found;
}

/* A key of a frozen database that has no slot is as it was at the job's moment. */
static struct frozen_key *find_or_freeze(struct engine *engine, struct frozen_keys *frozen,
                                         struct hashed_key key)
{
    const struct key_slot *slot = key_table_find(&frozen->keys, key);
    if (slot)
        return slot->data;
    struct entry entry;
    struct database *database = frozen->databases[key.database];
    return freeze(engine, frozen, database, key, find_stored(database, key, &entry) ? &entry : NULL);
}

void frozen_before_change(struct engine *engine, struct database *database, struct slice key)
{
    struct hashed_key hashed = engine_hash_key(engine, 0, key);
    for (struct link *link = database->readers ? engine->database_readers.first : NULL; link;
         link = link->next) {
        struct frozen_keys *frozen = CONTAINER_OF(link, struct frozen_keys, link);
        /* The reader may know the database by the number that it had before a swap. */
        for (hashed.database = 0; hashed.database < DATABASE_COUNT; hashed.database++)
            if (frozen->databases[hashed.database] == database)
                find_or_freeze(engine, frozen, hashed);
    }
}

static uint64_t due_count(const struct frozen_key *kept, int64_t now_ms)
{
    return kept->deadlines ? zset_count_below(view_value(kept->deadlines), (double)now_ms, true) : 0;
}

static bool has_ended(const struct frozen_key *kept, int64_t now_ms)
{
    if (!kept || kept->is_exact)
        return !kept;
    return deadline_has_passed(kept->entry.info.deadline_ms, now_ms) ||
           (kept->deadlines &&
            due_count(kept, now_ms) >= value_count(&kept->entry.info.value) + kept->masked_count);
}

/* The sweep is seldom far behind, so this is rare. */
static void leave_out_expired(struct frozen_key *kept, struct transaction *transaction)
{
    uint64_t due = due_count(kept, transaction->now_ms);
    kept->is_exact = true;
    if (due <= kept->masked_count)
        return;
    struct value *value = &kept->entry.info.value;
    *value = value_copy(value, transaction->job);
    kept->owns_copy = true;
    struct zset_iterator iterator;
    zset_iterate(&iterator, view_value(kept->deadlines), 0, ZSET_ASCENDING);
    for (struct zset_entry expired; due > 0 && zset_next(&iterator, &expired); due--) {
        collection_remove(value, expired.member);
        job_spend(transaction->job, DEADLINE_WORK);
    }
}

/* A copy of a flat value costs less than a slot and a view, and a job may pass millions. */
static NOT_INLINED enum frozen_answer lend_flat(struct transaction *transaction, bool briefly,
                                                struct entry *entry)
{
    struct flat_room room;
    entry->info.value = value_expand(&entry->info.value, &room);
    struct slice *flat = &entry->info.value.flat;
    struct buffer *brief = &transaction->internal->frozen->brief;
    if (briefly) {
        brief->size = 0;
        buffer_append(brief, *flat);
    }
    *flat = briefly ? buffer_slice(brief) : arena_copy(&transaction->arena, *flat);
    return deadline_has_passed(entry->info.deadline_ms, transaction->now_ms) ? FROZEN_MISSING : FROZEN_FOUND;
}

enum frozen_answer frozen_find(struct transaction *transaction, struct slice key, bool briefly,
                               struct entry *entry)
{
    struct frozen_keys *frozen = transaction->internal->frozen;
    struct hashed_key hashed = engine_hash_key(transaction->engine, transaction->database, key);
    struct database *database = frozen->databases[transaction->database];
    if (!key_table_find(&frozen->keys, hashed)) {
        if (!database)
            return NOT_FROZEN;
        if (!find_stored(database, hashed, entry))
            return FROZEN_MISSING;
        if (!entry->info.value.object && !entry->info.has_member_deadlines)
            return lend_flat(transaction, briefly, entry);
    }
    struct frozen_key *kept = find_or_freeze(transaction->engine, frozen, hashed);
    if (has_ended(kept, transaction->now_ms))
        return FROZEN_MISSING;
    if (!kept->is_exact)
        leave_out_expired(kept, transaction);
    *entry = kept->entry;
    entry->info.value.storage = (struct buffer){0};
    return FROZEN_FOUND;
}

bool frozen_member_deadlines(struct transaction *transaction, struct slice key, struct value *deadlines)
{
    const struct frozen_keys *frozen = transaction->internal->frozen;
    const struct key_slot *slot =
        key_table_find(&frozen->keys, engine_hash_key(transaction->engine, transaction->database, key));
    const struct frozen_key *kept = slot ? slot->data : NULL;
    *deadlines =
        kept && kept->deadlines ? *view_value(kept->deadlines) : value_empty(transaction->space, VALUE_ZSET);
    return slot || frozen->databases[transaction->database];
}

const struct hashtable *frozen_table(const struct transaction *transaction)
{
    const struct view *view = transaction->internal->frozen->tables[transaction->database];
    return view ? view_table(view) : NULL;
}

bool frozen_has_ended(struct transaction *transaction, struct slice key, const struct entry *entry)
{
    struct engine *engine = transaction->engine;
    if (!deadline_has_passed(entry->member_due_ms, transaction->now_ms))
        return deadline_has_passed(entry->info.deadline_ms, transaction->now_ms);
    return has_ended(find_or_freeze(engine, transaction->internal->frozen,
                                    engine_hash_key(engine, transaction->database, key)),
                     transaction->now_ms);
}

static void release_key(struct frozen_key *kept, struct job *job)
{
    if (kept->owns_copy)
        value_destroy(&kept->entry.info.value, job);
    view_release(kept->value, job);
    if (kept->deadlines)
        view_release(kept->deadlines, job);
    job_spend(job, RELEASE_WORK);
}

void frozen_release(struct transaction *transaction, struct job *job)
{
    struct engine *engine = transaction->engine;
    struct frozen_keys *frozen = transaction->internal->frozen;
    if (!frozen)
        return;
    transaction->internal->frozen = NULL;
    linked_list_remove(&frozen->link);
    FOR_EACH_KEY_SLOT (slot, &frozen->keys)
        if (slot->data)
            release_key(slot->data, job);
    for (size_t i = 0; i < DATABASE_COUNT; i++) {
        struct database *database = frozen->databases[i];
        if (!database)
            continue;
        view_release(frozen->tables[i], job);
        if (--database->readers == 0 && database->is_flushed)
            garbage_add_database(&engine->garbage, database);
    }
    engine->frozen_size -= frozen->size;
    key_table_free(&frozen->keys);
    arena_free(&frozen->arena);
    buffer_free(&frozen->brief);
    memory_free(frozen);
}
