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
};

/* A time that fits is stored in six bytes, which last until the year 10889. Any other follows six zeros. */
enum {
    SHORT_TIME_SIZE = 6,
    LONG_TIME_SIZE = SHORT_TIME_SIZE + sizeof(int64_t),
    HEAD_LIMIT = 1 + 2 * LONG_TIME_SIZE + sizeof(uint32_t),
};

static inline int64_t load_short_time(const uint8_t *at)
{
    return (int64_t)short_load(slice_of(at, SHORT_TIME_SIZE));
}

/* Both return the end of the time. */
static inline const uint8_t *load_time(const uint8_t *at, int64_t *time_ms)
{
    *time_ms = load_short_time(at);
    if (*time_ms != 0)
        return at + SHORT_TIME_SIZE;
    *time_ms = load_i64(at + SHORT_TIME_SIZE);
    return at + LONG_TIME_SIZE;
}

static uint8_t *store_time(uint8_t *at, int64_t time_ms)
{
    bool is_short = (uint64_t)time_ms >> 8 * SHORT_TIME_SIZE == 0;
    store_i64(at, is_short ? time_ms : 0);
    return is_short ? at + SHORT_TIME_SIZE : mempcpy(at + SHORT_TIME_SIZE, &time_ms, sizeof time_ms);
}

/* Whether untrusted bytes have a tag, and the times that it announces. */
static bool head_valid(struct slice stored)
{
    size_t size = 1;
    if (stored.size < size)
        return false;
    for (unsigned flag = TAG_DEADLINE; flag <= TAG_MEMBER_DEADLINE; flag <<= 1) {
        if (!(stored.data[0] & flag))
            continue;
        bool is_short = stored.size >= size + SHORT_TIME_SIZE && load_short_time(stored.data + size) != 0;
        size += is_short ? SHORT_TIME_SIZE : LONG_TIME_SIZE;
    }
    return size <= stored.size;
}

/* Leaves the payload, which for an object is its id, in the value's flat bytes. */
static inline void decode_head(struct value_space *space, struct slice stored, struct entry *entry)
{
    uint8_t tag = stored.data[0];
    const uint8_t *at = stored.data + 1;
    entry->info.deadline_ms = entry->member_due_ms = NO_DEADLINE;
    if (tag & TAG_DEADLINE)
        at = load_time(at, &entry->info.deadline_ms);
    if (tag & TAG_MEMBER_DEADLINE)
        at = load_time(at, &entry->member_due_ms);
    entry->info.has_member_deadlines = tag & TAG_MEMBER_DEADLINE;
    entry->info.value = (struct value){.space = space,
                                       .type = tag & TAG_TYPE_MASK,
                                       .encoding = (tag >> TAG_ENCODING_SHIFT) % VALUE_ENCODING_LIMIT,
                                       .flat = slice_of(at, (size_t)(stored.data + stored.size - at))};
}

inline void entry_decode(struct value_space *space, struct slice stored, struct entry *entry)
{
    struct value *value = &entry->info.value;
    decode_head(space, stored, entry);
    if (stored.data[0] & TAG_OBJECT) {
        value->object = heap_object(space->heap, load_u32(value->flat.data));
        value->flat = (struct slice){0};
    }
}

inline bool stored_entry_object(struct value_space *space, const uint8_t *stored, struct value *value)
{
    if (!(*stored & TAG_OBJECT))
        return false;
    struct entry entry;
    entry_decode(space, slice_of(stored, HEAD_LIMIT), &entry);
    *value = entry.info.value;
    return true;
}

struct hashtable_filter entry_filter(struct key_filter filter)
{
    return (struct hashtable_filter){filter.prefix, filter.type == VALUE_NONE ? 0 : TAG_TYPE_MASK,
                                     (uint8_t)filter.type};
}

int64_t stored_entry_due_ms(struct slice stored)
{
    if (!(stored.data[0] & (TAG_DEADLINE | TAG_MEMBER_DEADLINE)))
        return NEVER;
    struct entry entry;
    decode_head(NULL, stored, &entry);
    return entry_due_ms(&entry);
}

void entry_expand(struct entry *entry, struct arena *arena)
{
    struct flat_room room;
    struct value *value = &entry->info.value;
    value->flat = arena_copy(arena, compact_class_of(value)->expand(value, &room));
    value->encoding = 0;
}

/* All of the entry but its flat bytes. */
static struct slice encode_head(const struct entry *entry, uint8_t encoding, uint8_t room[HEAD_LIMIT])
{
    const struct value *value = &entry->info.value;
    uint8_t *at = room + 1;
    room[0] = (uint8_t)(value->type | encoding << TAG_ENCODING_SHIFT);
    if (entry->info.deadline_ms != NO_DEADLINE) {
        room[0] |= TAG_DEADLINE;
        at = store_time(at, entry->info.deadline_ms);
    }
    if (entry->member_due_ms != NO_DEADLINE) {
        room[0] |= TAG_MEMBER_DEADLINE;
        at = store_time(at, entry->member_due_ms);
    }
    if (value->object) {
        room[0] |= TAG_OBJECT;
        at = mempcpy(at, &value->object->id, sizeof(uint32_t));
    }
    return slice_of(room, (size_t)(at - room));
}

size_t entry_footprint(struct slice key, const struct key_info *info)
{
    uint8_t room[HEAD_LIMIT];
    const struct value *value = &info->value;
    size_t head = encode_head(&(struct entry){*info, NO_DEADLINE}, value->encoding, room).size +
                  (info->has_member_deadlines ? SHORT_TIME_SIZE : 0);
    if (value->object)
        return hashtable_entry_footprint(key, head) + value_footprint(value);
    const struct compact_class *compact = value_class_of(value->type)->compact;
    return hashtable_entry_footprint(key, head + (compact ? compact->stored_size(value) : value->flat.size));
}

/* Stores the value in the form that it has. */
static bool store_entry(struct hashtable *table, struct hashtable_place *place, struct slice key,
                        const struct entry *entry)
{
    uint8_t room[HEAD_LIMIT];
    const struct value *value = &entry->info.value;
    struct slice head = encode_head(entry, value->encoding, room);
    if (value->object && place->found && short_slice_equal(head, place->value))
        return false;
    hashtable_store(table, place, key, head, value->object ? SLICE("") : value->flat);
    return true;
}

static void store_compact(struct hashtable *table, struct hashtable_place *place, struct slice key,
                          const struct entry *entry, const struct compact_form *form)
{
    uint8_t room[HEAD_LIMIT + COMPACT_HEAD_LIMIT];
    uint8_t *end = slice_copy(room + encode_head(entry, COMPACT_ENCODING, room).size, form->head);
    hashtable_store(table, place, key, slice_of(room, (size_t)(end - room)), form->tail);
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

/* For the entry at the place, if there is one, which is about to be replaced or erased. */
static inline void forget_entry(struct database *database, const struct hashtable_place *place)
{
    if (!place->found)
        return;
    struct entry old;
    entry_decode(database->space, place->value, &old);
    database->keys_with_deadline -= old.info.deadline_ms != NO_DEADLINE;
    database->deadline_sum_ms -= old.info.deadline_ms;
    compact_release(&old.info.value);
}

bool database_store(struct database *database, struct hashtable_place *place, struct slice key,
                    const struct entry *entry)
{
    const struct value *value = &entry->info.value;
    const struct compact_class *class =
        value->object || value->encoding == COMPACT_ENCODING ? NULL : value_class_of(value->type)->compact;
    struct compact_form form;
    bool compacts = class && class->compact(value, place->hash, &form);
    /* The old entry may be the last to hold what the new one needs. */
    if (compacts && class->hold)
        class->hold(database->space, form.head.data);
    compact_hold(value);
    forget_entry(database, place);
    note_deadlines(database, place->hash, entry);
    if (!compacts)
        return store_entry(&database->tables[TABLE_KEYS], place, key, entry);
    store_compact(&database->tables[TABLE_KEYS], place, key, entry, &form);
    return true;
}

void database_erase(struct database *database, struct hashtable_place *place)
{
    forget_entry(database, place);
    hashtable_erase(&database->tables[TABLE_KEYS], place);
}

struct value database_side_value(struct database *database, enum database_table table, struct slice key,
                                 enum value_type type, struct arena *arena)
{
    return database_hashed_side_value(database, table, hashtable_hash(database->space->heap, key), key, type,
                                      arena);
}

struct value database_hashed_side_value(struct database *database, enum database_table table, uint32_t hash,
                                        struct slice key, enum value_type type, struct arena *arena)
{
    struct slice stored;
    if (!hashtable_find(&database->tables[table], hash, key, &stored))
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
    hashtable_seek(&database->tables[table], key, &place);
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
        database->tables[i] = hashtable_empty(space->heap, heap_register(space->heap, database));
    return database;
}

/* Destroys the objects of the table's first `count` entries, then the table. */
static void destroy_table(struct value_space *space, struct hashtable *table, uint64_t count, struct job *job)
{
    struct hashtable_iterator iterator;
    struct slice stored;
    hashtable_iterate(table, 0, &iterator);
    for (; count && hashtable_next_value(&iterator, &stored); count--) {
        struct entry entry;
        entry_decode(space, stored, &entry);
        compact_release(&entry.info.value);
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
    if (!head_valid(stored))
        return false;
    struct entry entry;
    decode_head(database->space, stored, &entry);
    if (!type_fits(table, &entry) || (stored.data[0] & TAG_DEADLINE && entry.info.deadline_ms == NO_DEADLINE))
        return false;
    if (table == TABLE_KEYS)
        note_deadlines(database, hash, &entry);
    const struct value *value = &entry.info.value;
    const struct value_class *class = value_class_of(value->type);
    if (stored.data[0] & TAG_OBJECT)
        return value->flat.size == sizeof(uint32_t) &&
               class->adopt(database->space, value->encoding, load_u32(value->flat.data));
    if (!compact_class_of(value))
        return class->flat_valid(value->encoding, value->flat);
    if (table != TABLE_KEYS || !class->compact->valid(value))
        return false;
    compact_hold(value);
    return true;
}

static bool adopt_table(struct database *database, enum database_table which, uint32_t id)
{
    struct hashtable *table = &database->tables[which];
    *table = hashtable_empty(database->space->heap, id);
    if (!heap_claim(table->heap, id, database) || !hashtable_adopt(table))
        return false;
    struct hashtable_iterator iterator;
    struct slice stored;
    hashtable_iterate(table, 0, &iterator);
    for (uint64_t adopted = 0; hashtable_next_value(&iterator, &stored); adopted++) {
        if (!adopt_entry(database, which, hashtable_passed_hash(&iterator), stored)) {
            destroy_table(database->space, table, adopted, NULL);
            return false;
        }
    }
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
