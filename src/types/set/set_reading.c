/* Reading a set: its size, and its members by rank, in order, and by a scan. */
#include "base/require.h"
#include "base/work.h"
#include "structures/hashtable/hashtable.h"
#include "types/set/set_internal.h"

uint64_t set_count(const struct value *set)
{
    if (set->encoding == SET_TABLE)
        return integers_count(&set_table_of(set)->integers);
    return set->encoding == SET_INTSET ? intset_layout(set->flat).count : set->flat.data[0];
}

uint64_t set_work(const struct value *set, uint64_t count)
{
    uint64_t long_size = set->encoding == SET_TABLE ? set_table_of(set)->texts.long_size : 0;
    return count * (SET_PASS_WORK + (long_size ? work_of_bytes(long_size / set_count(set)) : 0));
}

uint64_t set_mean_member_size(const struct value *set)
{
    enum {
        SAMPLES = 16
    };
    uint64_t count = set_count(set), samples = MIN(count, SAMPLES), size = 0;
    for (uint64_t i = 0; i < samples; i++) {
        struct set_entry entry;
        set_at(set, count / samples * i, &entry);
        size += entry.member.size > TEXT_MAX_SIZE ? 0 : entry.member.size;
    }
    uint64_t long_size = set->encoding == SET_TABLE ? set_table_of(set)->texts.long_size : 0;
    return count ? howmany(size, samples) + long_size / count : 0;
}

bool set_uses_dictionary(const struct value *set)
{
    return set->encoding == SET_TABLE && set_table_of(set)->texts.count > 0;
}

void set_read_keys(const struct dictionary *dictionary, const uint64_t *keys, size_t count,
                   struct text_batch *batch)
{
    size_t texts = 0;
    while (texts < count && keys[texts] < TEXT_KEYS_END)
        texts++;
    dictionary_read(dictionary, keys, texts, batch);
    for (size_t i = texts; i < count; i++)
        batch->texts[i] = keys[i] < TEXT_KEYS_END
                              ? dictionary_text(dictionary, keys[i], &batch->rooms[i])
                              : integer_format_aligned(set_key_integer(keys[i]), batch->rooms[i].bytes);
    batch->count = count;
}

/* The same for an intset's. */
static void read_integers(const uint64_t *keys, size_t count, struct text_batch *batch)
{
    for (size_t i = 0; i < count; i++)
        batch->texts[i] = integer_format_aligned(integers_value(keys[i]), batch->rooms[i].bytes);
    batch->count = count;
}

/* Gives the keys too, if the set is paged. */
static void read_ranks(const struct value *set, const uint64_t *ranks, size_t count, uint64_t *keys,
                       struct text_batch *batch)
{
    if (set->encoding == SET_TABLE) {
        for (size_t i = 0; i < count; i++)
            keys[i] = integers_at(&set_table_of(set)->integers, ranks[i]);
        set_read_keys(set->space->dictionary, keys, count, batch);
        return;
    }
    if (set->encoding == SET_INTSET) {
        struct integers_layout intset = intset_layout(set->flat);
        for (size_t i = 0; i < count; i++)
            keys[i] = packed_select(&intset, ranks[i]);
        read_integers(keys, count, batch);
        return;
    }
    struct column column = set_packed_column(set->flat);
    for (size_t i = 0; i < count; i++)
        batch->texts[i] = set_packed_member(&column, column_seek(&column, ranks[i]), &batch->rooms[i]);
    batch->count = count;
}

void set_at(const struct value *set, uint64_t rank, struct set_entry *entry)
{
    REQUIRE(rank < set_count(set));
    struct text_batch batch;
    set_read_at(set, &rank, 1, &batch);
    entry->member = batch.texts[0];
    if (entry->member.size <= TEXT_MAX_SIZE) {
        short_copy(entry->room.bytes, entry->member);
        entry->member.data = entry->room.bytes;
    }
}

void set_read_at(const struct value *set, const uint64_t *ranks, size_t count, struct text_batch *batch)
{
    uint64_t keys[TEXT_BATCH];
    read_ranks(set, ranks, count, keys, batch);
}

void set_copy_at(const struct value *set, const uint64_t *ranks, size_t count, struct slice *members,
                 struct arena *arena, struct job *job)
{
    uint64_t keys[TEXT_BATCH];
    struct text_batch batch;
    read_ranks(set, ranks, count, keys, &batch);
    for (size_t i = 0; i < count; i++) {
        members[i] = arena_copy(arena, batch.texts[i]);
        if (set->encoding == SET_TABLE && keys[i] < TEXT_KEYS_END)
            dictionary_expect(set->space->dictionary, members[i], keys[i]);
        job_spend(job, SET_LOOKUP_WORK + work_of_bytes(members[i].size));
    }
}

void set_iterate(struct set_iterator *iterator, const struct value *set)
{
    set_iterate_from(iterator, set, 0);
}

void set_iterate_from(struct set_iterator *iterator, const struct value *set, uint64_t rank)
{
    iterator->encoding = set->encoding;
    iterator->flat = set->flat;
    iterator->next_key = iterator->key_count = 0;
    if (set->encoding == SET_PACKED) {
        struct column column = set_packed_column(set->flat);
        iterator->at = column_seek(&column, rank);
    } else if (set->encoding == SET_TABLE) {
        const struct integers *keys = &set_table_of(set)->integers;
        iterator->dictionary = set->space->dictionary;
        integers_iterate(keys, rank ? integers_at(keys, rank) : 0, &iterator->integers);
    } else {
        struct integers_layout intset = intset_layout(set->flat);
        integers_iterate_layout(intset, rank ? packed_select(&intset, rank) : 0, &iterator->integers);
    }
}

static bool read_keys_ahead(struct set_iterator *iterator)
{
    size_t count = integers_take(&iterator->integers, iterator->keys, DICTIONARY_BATCH);
    iterator->next_key = 0;
    iterator->key_count = count;
    if (count && iterator->keys[0] < TEXT_KEYS_END)
        dictionary_prefetch_keys(iterator->dictionary, iterator->keys, count);
    return count;
}

bool set_next(struct set_iterator *iterator, struct set_entry *entry)
{
    if (iterator->encoding == SET_TABLE) {
        if (iterator->next_key == iterator->key_count && !read_keys_ahead(iterator))
            return false;
        set_key_member(iterator->dictionary, iterator->keys[iterator->next_key++], entry);
        return true;
    }
    if (iterator->encoding == SET_INTSET) {
        uint64_t key;
        if (!integers_next(&iterator->integers, &key))
            return false;
        entry->member = integer_format(integers_value(key), entry->room.bytes);
        return true;
    }
    struct column column = set_packed_column(iterator->flat);
    if (iterator->at.index >= column.count)
        return false;
    entry->member = set_packed_member(&column, iterator->at, &entry->room);
    column_advance(&column, &iterator->at);
    return true;
}

bool set_read(struct set_iterator *iterator, struct text_batch *batch)
{
    if (iterator->encoding == SET_PACKED) {
        struct column column = set_packed_column(iterator->flat);
        column_read(&column, &iterator->at, false, TEXT_BATCH, batch);
        return batch->count > 0;
    }
    uint64_t *keys = iterator->keys;
    size_t count = integers_take(&iterator->integers, keys, TEXT_BATCH);
    if (iterator->encoding == SET_TABLE)
        set_read_keys(iterator->dictionary, keys, count, batch);
    else
        read_integers(keys, count, batch);
    return count > 0;
}

struct relay {
    const struct dictionary *dictionary;
    set_batch_visitor *visit;
    void *context;
    size_t count;
    uint64_t keys[DICTIONARY_BATCH];
};

static void relay_keys(struct relay *relay)
{
    struct text_batch batch;
    set_read_keys(relay->dictionary, relay->keys, relay->count, &batch);
    relay->visit(relay->context, &batch);
    relay->count = 0;
}

static void take_key(void *context, uint64_t key)
{
    struct relay *relay = context;
    relay->keys[relay->count++] = key;
    if (relay->count == DICTIONARY_BATCH)
        relay_keys(relay);
}

/* Whichever form a few short members have. */
static bool is_scanned_whole(const struct value *set)
{
    return set->encoding != SET_TABLE || (set_count(set) <= SET_PACKED_COUNT && set_uses_dictionary(set) &&
                                          !set_table_of(set)->texts.long_size);
}

/* Ids differ from one start of the server to the next. Text keys lie too close together for a cursor to name
 * them, so it names a bookmark, which a restart forgets along with the ids. */
uint64_t set_scan(const struct value *set, struct slice name, uint64_t cursor, size_t count,
                  set_batch_visitor *visit, void *context)
{
    if (is_scanned_whole(set)) {
        struct set_iterator iterator;
        set_iterate(&iterator, set);
        for (struct text_batch batch; set_read(&iterator, &batch);)
            visit(context, &batch);
        return 0;
    }
    struct relay relay = {.dictionary = set->space->dictionary, visit, context};
    cursor = integers_scan(&set_table_of(set)->integers,
                           cursor < HASH_CURSOR_LIMIT ? integers_scan_start() : cursor,
                           &(struct integers_scan){hashtable_hash(set->space->heap, name), count, take_key,
                                                   &relay, TEXT_KEYS_END});
    relay_keys(&relay);
    return cursor;
}

uint64_t set_scan_work(const struct value *set, uint64_t cursor, size_t count)
{
    return set_work(set, integers_scan_keeps_count(cursor) ? MIN(count, set_count(set)) : set_count(set));
}
