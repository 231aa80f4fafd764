#include "types/set/set.h"

#include "base/memory.h"
#include "base/number.h"
#include "base/require.h"
#include "base/work.h"
#include "structures/short_bytes.h"
#include "types/set/set_internal.h"

struct packed_place {
    size_t offset; /* if found */
    size_t passed; /* members before it, or all of them */
};

static bool packed_find(struct slice flat, struct slice member, struct packed_place *place)
{
    *place = (struct packed_place){0};
    for (size_t next = 0; next < flat.size; place->offset = next, place->passed++) {
        struct slice other = set_packed_next(flat, &next);
        if (short_slice_equal(other, member))
            return true;
    }
    return false;
}

uint64_t set_count(const struct value *set)
{
    if (set->encoding == SET_TABLE)
        return integers_count(&set_table_of(set)->integers) + hashtable_count(&set_table_of(set)->strings);
    if (set->encoding == SET_INTSET)
        return intset_of(set->flat).count;
    uint64_t count = 0;
    for (size_t position = 0; position < set->flat.size; count++)
        set_packed_next(set->flat, &position);
    return count;
}

uint64_t set_work(const struct value *set, uint64_t count)
{
    uint64_t long_bytes = set->encoding == SET_TABLE ? set_table_of(set)->strings.overflow_bytes : 0;
    return count * (SET_PASS_WORK + (long_bytes ? work_of_bytes(long_bytes / set_count(set)) : 0));
}

bool set_contains(const struct value *set, struct slice member)
{
    struct packed_place place;
    if (set->encoding == SET_PACKED)
        return packed_find(set->flat, member, &place);
    int64_t integer;
    size_t index;
    bool is_integer = integer_parse(member, &integer);
    if (set->encoding == SET_INTSET)
        return is_integer && intset_find(intset_of(set->flat), integer, &index);
    const struct set_table *table = set_table_of(set);
    if (is_integer)
        return integers_contains(&table->integers, integers_key(integer));
    return hashtable_find(&table->strings, hashtable_hash(table->strings.heap, member), member, NULL);
}

struct set_table *set_table_create(struct heap *heap)
{
    struct set_table *table = object_create(heap, sizeof *table);
    *table = set_table_empty(heap, table->object.id);
    return table;
}

void set_table_clear(struct set_table *table, struct job *job)
{
    page_tree_destroy(&table->integers.tree, integers_owner(&table->integers), job);
    hashtable_destroy(&table->strings, job);
}

static bool table_add(struct set_table *table, struct slice member)
{
    int64_t integer;
    if (integer_parse(member, &integer))
        return integers_add(&table->integers, integers_key(integer));
    return hashtable_put(&table->strings, hashtable_hash(table->strings.heap, member), member,
                         (struct slice){0});
}

static void become_table(struct value *set)
{
    struct set_table *table = set_table_create(set->space->heap);
    if (set->encoding == SET_INTSET) {
        struct intset intset = intset_of(set->flat);
        uint64_t *keys = memory_allocate(intset.count * sizeof *keys);
        set_intset_keys(intset, keys);
        struct integers_builder builder;
        integers_build(&builder, &table->integers, NULL);
        integers_builder_add(&builder, keys, intset.count);
        integers_builder_finish(&builder);
        memory_free(keys);
    } else {
        for (size_t position = 0; position < set->flat.size;)
            table_add(table, set_packed_next(set->flat, &position));
    }
    value_set_object(set, SET_TABLE, &table->object);
}

static bool packed_takes(size_t count, size_t size, struct slice member)
{
    return count < SET_PACKED_COUNT && member.size <= SET_PACKED_MEMBER &&
           size + 1 + member.size <= SET_PACKED_SIZE;
}

static void packed_store(uint8_t *at, struct slice member)
{
    *at = (uint8_t)member.size;
    slice_copy(at + 1, member);
}

/* Makes `target`, which may be `source`, a packed set of the same members. False if they do not fit. */
static bool pack(struct value *target, const struct value *source)
{
    if (set_count(source) > SET_PACKED_COUNT)
        return false;
    uint8_t bytes[SET_PACKED_SIZE];
    size_t size = 0;
    struct set_iterator iterator;
    set_iterate(&iterator, source);
    struct set_entry entry;
    for (size_t count = 0; set_next(&iterator, &entry); count++) {
        if (!packed_takes(count, size, entry.member))
            return false;
        packed_store(bytes + size, entry.member);
        size += 1 + entry.member.size;
    }
    value_set_flat(target, SET_PACKED, slice_of(bytes, size));
    return true;
}

static size_t intset_limit(const struct value_space *space)
{
    return MIN(space->limits.set_intset_entries, SET_INTSET_MAX_COUNT);
}

static void insert_integer(struct value *set, size_t index, int64_t integer)
{
    struct intset intset = intset_of(set->flat);
    size_t width = MAX(intset.width, intset_width_for(integer));
    if (width > intset.width) {
        size_t growth = intset_offset(width, intset.count) - set->flat.size;
        intset_widen(value_splice(set, set->flat.size, 0, growth), intset.count, width);
    }
    intset_store(value_splice(set, intset_offset(width, index), 0, width), index, integer);
}

bool set_add(struct value *set, struct slice member)
{
    if (set->encoding == SET_INTSET) {
        struct intset intset = intset_of(set->flat);
        int64_t integer;
        size_t index;
        bool is_integer = integer_parse(member, &integer);
        if (is_integer && intset_find(intset, integer, &index))
            return false;
        if (is_integer && intset.count < intset_limit(set->space)) {
            insert_integer(set, index, integer);
            return true;
        }
        if (!pack(set, set))
            become_table(set);
    }
    if (set->encoding == SET_PACKED) {
        struct packed_place place;
        if (packed_find(set->flat, member, &place))
            return false;
        size_t size = set->flat.size;
        if (packed_takes(place.passed, size, member)) {
            packed_store(value_splice(set, size, 0, 1 + member.size) + size, member);
            return true;
        }
        become_table(set);
    }
    return table_add(set_table_of(set), member);
}

bool set_remove(struct value *set, struct slice member)
{
    if (set->encoding == SET_PACKED) {
        struct packed_place place;
        if (!packed_find(set->flat, member, &place))
            return false;
        value_splice(set, place.offset, 1 + member.size, 0);
        return true;
    }
    int64_t integer;
    bool is_integer = integer_parse(member, &integer);
    if (set->encoding == SET_INTSET) {
        struct intset intset = intset_of(set->flat);
        size_t index;
        if (!is_integer || !intset_find(intset, integer, &index))
            return false;
        value_splice(set, intset_offset(intset.width, index), intset.width, 0);
        return true;
    }
    struct set_table *table = set_table_of(set);
    if (is_integer)
        return integers_remove(&table->integers, integers_key(integer));
    return hashtable_remove(&table->strings, hashtable_hash(table->strings.heap, member), member);
}

struct value set_from_table(struct value_space *space, struct set_table *table)
{
    struct value paged = value_empty(space, VALUE_SET);
    value_set_object(&paged, SET_TABLE, &table->object);
    struct value flat = value_empty(space, VALUE_SET);
    if (!hashtable_count(&table->strings) && integers_count(&table->integers) <= intset_limit(space)) {
        struct integers_iterator iterator;
        integers_iterate(&table->integers, 0, &iterator);
        size_t index = 0;
        for (uint64_t key; integers_next(&iterator, &key);)
            insert_integer(&flat, index++, integers_value(key));
    } else if (!pack(&flat, &paged)) {
        return paged;
    }
    set_table_clear(table, NULL);
    object_free(space->heap, &table->object);
    return flat;
}

void set_at(const struct value *set, uint64_t rank, struct set_entry *entry)
{
    if (set->encoding == SET_INTSET) {
        struct intset intset = intset_of(set->flat);
        REQUIRE(rank < intset.count);
        entry->member = integer_format(intset_at(intset, rank), entry->room.room);
        return;
    }
    if (set->encoding == SET_PACKED) {
        size_t position = 0;
        for (uint64_t i = 0; i <= rank; i++)
            entry->member = set_packed_next(set->flat, &position);
        return;
    }
    const struct set_table *table = set_table_of(set);
    uint64_t integers = integers_count(&table->integers);
    if (rank < integers) {
        entry->member = integer_format(integers_value(integers_at(&table->integers, rank)), entry->room.room);
        return;
    }
    hashtable_at(&table->strings, rank - integers, &entry->room);
    entry->member = entry->room.key;
}

void set_iterate(struct set_iterator *iterator, const struct value *set)
{
    iterator->encoding = set->encoding;
    iterator->flat = set->flat;
    iterator->position = 0;
    if (set->encoding == SET_TABLE) {
        integers_iterate(&set_table_of(set)->integers, 0, &iterator->integers);
        hashtable_iterate(&set_table_of(set)->strings, 0, &iterator->strings);
    }
}

void set_iterate_from(struct set_iterator *iterator, const struct value *set, uint64_t rank)
{
    set_iterate(iterator, set);
    if (set->encoding == SET_INTSET) {
        iterator->position = rank;
    } else if (set->encoding == SET_PACKED) {
        while (rank--)
            set_packed_next(set->flat, &iterator->position);
    } else if (rank) {
        const struct set_table *table = set_table_of(set);
        uint64_t integers = integers_count(&table->integers);
        if (rank < integers) {
            integers_skip_to(&iterator->integers, integers_at(&table->integers, rank));
            return;
        }
        iterator->integers.layout.count = 0;
        hashtable_iterate_from_rank(&table->strings, rank - integers, &iterator->strings);
    }
}

bool set_next(struct set_iterator *iterator, struct set_entry *entry)
{
    if (iterator->encoding == SET_INTSET) {
        struct intset intset = intset_of(iterator->flat);
        if (iterator->position >= intset.count)
            return false;
        entry->member = integer_format(intset_at(intset, iterator->position++), entry->room.room);
        return true;
    }
    if (iterator->encoding != SET_TABLE) {
        if (iterator->position == iterator->flat.size)
            return false;
        entry->member = set_packed_next(iterator->flat, &iterator->position);
        return true;
    }
    uint64_t key;
    if (integers_next(&iterator->integers, &key)) {
        entry->member = integer_format(integers_value(key), entry->room.room);
        return true;
    }
    if (!hashtable_next(&iterator->strings, &entry->room))
        return false;
    entry->member = entry->room.key;
    return true;
}

struct relay {
    set_visitor *visit;
    void *context;
    size_t visited;
};

static void relay_string(void *context, const struct hashtable_entry *entry)
{
    struct relay *relay = context;
    relay->visited++;
    relay->visit(relay->context, entry->key);
}

static void relay_integer(void *context, uint64_t key)
{
    struct relay *relay = context;
    uint8_t text[INTEGER_TEXT_SIZE];
    relay->visit(relay->context, integer_format(integers_value(key), text));
}

/* A table's strings come first, under the hashtable's own cursors, and then its integers. */
uint64_t set_scan(const struct value *set, struct slice name, uint64_t cursor, size_t count,
                  set_visitor *visit, void *context)
{
    if (set->encoding != SET_TABLE) {
        struct set_iterator iterator;
        set_iterate(&iterator, set);
        for (struct set_entry entry; set_next(&iterator, &entry);)
            visit(context, entry.member);
        return 0;
    }
    const struct set_table *table = set_table_of(set);
    struct relay relay = {visit, context, 0};
    if (cursor < HASH_CURSOR_LIMIT) {
        cursor = hashtable_scan(&table->strings, cursor, count, relay_string, &relay);
        if (cursor || !integers_count(&table->integers))
            return cursor;
        cursor = integers_scan_start();
        if (relay.visited >= count)
            return cursor;
    }
    return integers_scan(&table->integers, cursor,
                         &(struct integers_scan){hashtable_hash(set->space->heap, name),
                                                 count - relay.visited, relay_integer, &relay});
}

uint64_t set_scan_work(const struct value *set, uint64_t cursor, size_t count)
{
    return set_work(set, integers_scan_keeps_count(cursor) ? MIN(count, set_count(set)) : set_count(set));
}
