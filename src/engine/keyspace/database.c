#include "engine/keyspace/database.h"

#include "base/memory.h"
#include "structures/short_bytes.h"
#include "types/elements.h"

/* An entry's first byte. */
enum {
    TAG_TYPE_MASK = 0x07,
    TAG_ENCODING_SHIFT = 3,
    TAG_OBJECT = 0x20,
    TAG_DEADLINE = 0x40,
    TAG_MEMBER_DEADLINE = 0x80,
    HEAD_LIMIT = 1 + 2 * sizeof(int64_t) + sizeof(uint32_t),
};

static size_t head_size(uint8_t tag)
{
    return 1 + (tag & TAG_DEADLINE ? sizeof(int64_t) : 0) + (tag & TAG_MEMBER_DEADLINE ? sizeof(int64_t) : 0);
}

/* Leaves the payload, which for an object is its id, in the value's flat bytes. */
static inline void decode_head(struct value_space *space, struct slice stored, struct entry *entry)
{
    uint8_t tag = stored.data[0];
    size_t size = head_size(tag);
    entry->info.value = (struct value){.space = space,
                                       .type = tag & TAG_TYPE_MASK,
                                       .encoding = (tag >> TAG_ENCODING_SHIFT) % VALUE_ENCODING_LIMIT,
                                       .flat = slice_of(stored.data + size, stored.size - size)};
    entry->info.deadline_ms = tag & TAG_DEADLINE ? load_i64(stored.data + 1) : NO_DEADLINE;
    entry->info.has_member_deadlines = tag & TAG_MEMBER_DEADLINE;
    entry->member_due_ms =
        tag & TAG_MEMBER_DEADLINE ? load_i64(stored.data + size - sizeof(int64_t)) : NO_DEADLINE;
}

void entry_decode(struct value_space *space, struct slice stored, struct entry *entry)
{
    struct value *value = &entry->info.value;
    decode_head(space, stored, entry);
    if (stored.data[0] & TAG_OBJECT) {
        value->object = heap_object(space->heap, load_u32(value->flat.data));
        value->flat = (struct slice){0};
    }
}

int64_t stored_entry_due_ms(struct slice stored)
{
    if (!(stored.data[0] & (TAG_DEADLINE | TAG_MEMBER_DEADLINE)))
        return NEVER;
    struct entry entry;
    decode_head(NULL, stored, &entry);
    return entry_due_ms(&entry);
}

size_t entry_footprint(struct slice key, const struct key_info *info)
{
    size_t head = head_size((info->deadline_ms != NO_DEADLINE ? TAG_DEADLINE : 0) |
                            (info->has_member_deadlines ? TAG_MEMBER_DEADLINE : 0));
    const struct value *value = &info->value;
    if (!value->object)
        return hashtable_entry_footprint(key.size, head + value->flat.size);
    return hashtable_entry_footprint(key.size, head + sizeof value->object->id) + value_footprint(value);
}

/* All of the entry but its flat bytes. */
static struct slice encode_head(const struct entry *entry, uint8_t room[HEAD_LIMIT])
{
    const struct value *value = &entry->info.value;
    uint8_t *at = room + 1;
    room[0] = (uint8_t)(value->type | value->encoding << TAG_ENCODING_SHIFT);
    if (entry->info.deadline_ms != NO_DEADLINE) {
        room[0] |= TAG_DEADLINE;
        at = mempcpy(at, &entry->info.deadline_ms, sizeof(int64_t));
    }
    if (entry->member_due_ms != NO_DEADLINE) {
        room[0] |= TAG_MEMBER_DEADLINE;
        at = mempcpy(at, &entry->member_due_ms, sizeof(int64_t));
    }
    if (value->object) {
        room[0] |= TAG_OBJECT;
        at = mempcpy(at, &value->object->id, sizeof(uint32_t));
    }
    return slice_of(room, (size_t)(at - room));
}

static bool store_entry(struct hashtable *table, struct hashtable_place *place, struct slice key,
                        const struct entry *entry)
{
    uint8_t room[HEAD_LIMIT];
    struct slice head = encode_head(entry, room);
    const struct value *value = &entry->info.value;
    if (value->object && place->found && short_slice_equal(head, place->value))
        return false;
    hashtable_store(table, place, key, head, value->object ? SLICE("") : value->flat);
    return true;
}

static void note_deadlines(struct database *database, uint32_t hash, const struct entry *entry)
{
    int64_t due_ms = entry_due_ms(entry);
    database->keys_with_deadline += entry->info.deadline_ms != NO_DEADLINE;
    database->deadline_sum_ms += entry->info.deadline_ms;
    if (due_ms == NEVER)
        return;
    if (!database->range_due_ms) {
        database->range_due_ms = memory_allocate(DUE_RANGES * sizeof *database->range_due_ms);
        for (size_t i = 0; i < DUE_RANGES; i++)
            database->range_due_ms[i] = NEVER;
    }
    int64_t *range = &database->range_due_ms[hash >> DUE_RANGE_SHIFT];
    *range = MIN(*range, due_ms);
    database->due_ms = MIN(database->due_ms, due_ms);
}

static void forget_deadline(struct database *database, const struct hashtable_place *place)
{
    if (!place->found || !(place->value.data[0] & TAG_DEADLINE))
        return;
    database->keys_with_deadline--;
    database->deadline_sum_ms -= load_i64(place->value.data + 1);
}

bool database_store(struct database *database, struct hashtable_place *place, struct slice key,
                    const struct entry *entry)
{
    forget_deadline(database, place);
    note_deadlines(database, place->hash, entry);
    return store_entry(&database->tables[TABLE_KEYS], place, key, entry);
}

void database_erase(struct database *database, struct hashtable_place *place)
{
    forget_deadline(database, place);
    hashtable_erase(&database->tables[TABLE_KEYS], place);
}

struct value database_side_value(struct database *database, enum database_table table, struct slice key,
                                 enum value_type type, struct arena *arena)
{
    struct slice stored;
    if (!hashtable_find(&database->tables[table], hashtable_hash(database->space->heap, key), key, &stored))
        return value_empty(database->space, type);
    struct entry entry;
    entry_decode(database->space, stored, &entry);
    entry_detach(&entry, arena);
    return entry.info.value;
}

void database_set_side_value(struct database *database, enum database_table table, struct slice key,
                             const struct value *value)
{
    struct hashtable_place place;
    hashtable_seek(&database->tables[table], hashtable_hash(database->space->heap, key), key, &place);
    if (value)
        store_entry(&database->tables[table], &place, key, &(struct entry){.info.value = *value});
    else if (place.found)
        hashtable_erase(&database->tables[table], &place);
}

static struct database *allocate(struct value_space *space)
{
    struct database *database = memory_allocate(sizeof *database);
    *database = (struct database){.space = space, .due_ms = NEVER};
    return database;
}

struct database *database_create(struct value_space *space)
{
    struct database *database = allocate(space);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        database->tables[i] = hashtable_empty(space->heap, heap_register(space->heap, database), true);
    return database;
}

/* Destroys the objects of the table's first `count` entries, then the table. */
static void destroy_table(struct value_space *space, struct hashtable *table, uint64_t count, struct job *job)
{
    struct hashtable_iterator iterator;
    struct hashtable_entry stored;
    hashtable_iterate(table, 0, &iterator);
    for (; count && hashtable_next(&iterator, &stored); count--) {
        struct entry entry;
        entry_decode(space, stored.value, &entry);
        if (entry.info.value.object)
            value_destroy(&entry.info.value, job);
        job_spend(job, 1);
    }
    hashtable_destroy(table, job);
    heap_unregister(space->heap, table->owner);
}

static void destroy_tables(struct database *database, size_t count, struct job *job)
{
    for (size_t i = 0; i < count; i++)
        destroy_table(database->space, &database->tables[i], UINT64_MAX, job);
    memory_free(database->range_due_ms);
    memory_free(database);
}

void database_destroy(struct database *database, struct job *job)
{
    destroy_tables(database, TABLE_COUNT, job);
}

static bool type_fits(enum database_table table, const struct entry *entry)
{
    enum value_type type = entry->info.value.type;
    if (table != TABLE_KEYS)
        return type == (table == TABLE_MASKED ? VALUE_HASH : VALUE_ZSET);
    if (entry->info.has_member_deadlines)
        return type_is_collection(type);
    return type > VALUE_NONE && type < VALUE_TYPE_LIMIT;
}

static bool adopt_entry(struct database *database, enum database_table table, uint32_t hash,
                        struct slice stored)
{
    if (stored.size == 0 || stored.size < head_size(stored.data[0]))
        return false;
    struct entry entry;
    decode_head(database->space, stored, &entry);
    if (!type_fits(table, &entry) || (stored.data[0] & TAG_DEADLINE && entry.info.deadline_ms == NO_DEADLINE))
        return false;
    if (table == TABLE_KEYS)
        note_deadlines(database, hash, &entry);
    const struct value *value = &entry.info.value;
    const struct value_class *class = value_class_of(value->type);
    if (!(stored.data[0] & TAG_OBJECT))
        return class->flat_valid(value->encoding, value->flat);
    return value->flat.size == sizeof(uint32_t) &&
           class->adopt(database->space, value->encoding, load_u32(value->flat.data));
}

static bool adopt_table(struct database *database, enum database_table which, uint32_t id)
{
    struct hashtable *table = &database->tables[which];
    *table = hashtable_empty(database->space->heap, id, true);
    if (!heap_claim(table->heap, id, database) || !hashtable_adopt(table))
        return false;
    struct hashtable_iterator iterator;
    uint64_t adopted = 0;
    hashtable_iterate(table, 0, &iterator);
    do {
        for (size_t i = 0; i < iterator.layout.count; i++, adopted++) {
            struct slice stored =
                hashtable_cell_value(table->heap, hashtable_layout_cell(&iterator.layout, i));
            if (!adopt_entry(database, which, iterator.layout.hashes[i], stored)) {
                destroy_table(database->space, table, adopted, NULL);
                return false;
            }
        }
    } while (hashtable_next_page(&iterator));
    return true;
}

struct database *database_adopt(struct value_space *space, const uint32_t ids[TABLE_COUNT])
{
    struct database *database = allocate(space);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        if (!adopt_table(database, (enum database_table)i, ids[i])) {
            destroy_tables(database, i, NULL);
            return NULL;
        }
    }
    return database;
}
