#include "types/set/set_texts_internal.h"

#include "base/memory.h"
#include "base/prefetch.h"
#include "base/radix_sort.h"
#include "base/require.h"
#include "structures/hashtable/hashtable.h"
#include "types/elements.h"

enum {
    LEAST_SLOTS = 64,
    SORTED_BY_INSERTION = 48,
};

/* Texts wait here until there are enough to overlap their cache misses. */
struct reading {
    struct set_texts *texts;
    struct arena *arena;
    struct job *job;
    uint64_t *keys;
    size_t key_count;
    size_t waiting;
    struct slice members[DICTIONARY_BATCH];
    struct text_room rooms[DICTIONARY_BATCH];
};

static size_t home_of(const struct set_texts *texts, uint64_t hash)
{
    return hash * texts->slot_count >> 32;
}

static size_t next_slot(const struct set_texts *texts, size_t slot)
{
    return slot + 1 < texts->slot_count ? slot + 1 : 0;
}

void set_texts_reserve(struct set_texts *texts, size_t count, struct arena *arena)
{
    texts->is_reserved = true;
    texts->strangers = arena_allocate(arena, count * sizeof *texts->strangers);
    texts->slot_count = 4 * count;
    size_t size = texts->slot_count * sizeof *texts->slots;
    texts->slots = memset(arena_allocate(arena, size), 0, size);
}

void set_texts_members(const struct set_texts *texts, const uint64_t *keys, size_t count,
                       struct text_batch *batch)
{
    count = MIN(count, TEXT_BATCH);
    if (keys[0] >= STRANGER_KEYS_END) {
        set_read_keys(texts->dictionary, keys, count, batch);
        return;
    }
    size_t i = 0;
    for (; i < count && keys[i] < STRANGER_KEYS_END; i++)
        batch->texts[i] = set_texts_text(texts, keys[i], &batch->rooms[i]);
    batch->count = i;
}

static void make_room(struct set_texts *texts, size_t more, struct job *job)
{
    if (texts->is_reserved)
        return;
    size_t needed = texts->stranger_count + more;
    REQUIRE(needed < STRANGER_KEYS_END / 2);
    texts->strangers =
        memory_grow(texts->strangers, &texts->stranger_capacity, needed, sizeof *texts->strangers);
    if (2 * needed <= texts->slot_count)
        return;
    uint64_t *old = texts->slots;
    size_t old_count = texts->slot_count;
    texts->slot_count = MIN(MAX(4 * needed, LEAST_SLOTS), STRANGER_KEYS_END);
    texts->slots = memory_zeroed(texts->slot_count, sizeof *texts->slots);
    for (size_t i = 0; i < old_count; i++, job_spend(job, 1)) {
        if (!old[i])
            continue;
        size_t slot = home_of(texts, old[i] >> 32);
        while (texts->slots[slot])
            slot = next_slot(texts, slot);
        texts->slots[slot] = old[i];
    }
    memory_free(old);
}

/* The stranger's slot, or the empty one where it belongs. */
static inline uint64_t *find_slot(const struct set_texts *texts, struct slice text, uint32_t hash)
{
    size_t slot = home_of(texts, hash);
    while (texts->slots[slot] &&
           !(texts->slots[slot] >> 32 == hash &&
             short_slice_equal(texts->strangers[(uint32_t)texts->slots[slot] - 1], text)))
        slot = next_slot(texts, slot);
    return &texts->slots[slot];
}

static inline void add_stranger(struct set_texts *texts, uint64_t *slot, struct slice text, uint32_t hash)
{
    texts->strangers[texts->stranger_count++] = text;
    *slot = (uint64_t)hash << 32 | texts->stranger_count;
}

/* A stranger stays one, though the dictionary may gain it while the job is paused. */
static uint64_t key_of_text(struct reading *reading, struct slice text, uint32_t hash, uint64_t text_key)
{
    struct set_texts *texts = reading->texts;
    uint64_t *slot = find_slot(texts, text, hash);
    if (!*slot && text_key != NO_TEXT_KEY) {
        if (reading->job)
            collector_hold_found(texts->space->dictionary, &texts->found, text_key);
        return text_key;
    }
    if (!*slot)
        add_stranger(texts, slot, text.size > TEXT_MAX_SIZE ? text : arena_copy(reading->arena, text), hash);
    return (uint32_t)*slot - 1;
}

static void give_keys(struct reading *reading)
{
    struct set_texts *texts = reading->texts;
    size_t count = reading->waiting;
    uint32_t hashes[DICTIONARY_BATCH] = {0};
    uint64_t *keys = reading->keys + reading->key_count;
    make_room(texts, count, reading->job);
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hashtable_hash(texts->space->heap, reading->members[i]);
        keys[i] = NO_TEXT_KEY;
        prefetch_line(&texts->slots[home_of(texts, hashes[i])]);
    }
    if (texts->dictionary)
        dictionary_find_each(texts->dictionary, reading->members, hashes, count, keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = key_of_text(reading, reading->members[i], hashes[i], keys[i]);
    reading->key_count += count;
    reading->waiting = 0;
    job_spend(reading->job, count * SET_LOOKUP_WORK);
}

/* The member lies in the next room, unless it is long. */
static void take_member(struct reading *reading, struct slice member)
{
    if (member_is_integer(member, &reading->keys[reading->key_count])) {
        reading->key_count++;
        return;
    }
    reading->members[reading->waiting++] = member;
    if (member.size > TEXT_MAX_SIZE || reading->waiting == DICTIONARY_BATCH)
        give_keys(reading);
}

static void take_element(void *context, const struct element *element)
{
    struct reading *reading = context;
    struct slice member = element->bytes;
    if (member.size <= TEXT_MAX_SIZE) {
        short_copy(reading->rooms[reading->waiting].bytes, member);
        member.data = reading->rooms[reading->waiting].bytes;
    }
    take_member(reading, member);
}

static void read_unpacked(struct reading *reading, const struct value *input)
{
    if (input->type == VALUE_SET && input->encoding == SET_PACKED) {
        struct column column = set_packed_column(input->flat);
        for (struct column_position at = {0}; at.index < column.count; column_advance(&column, &at))
            take_member(reading, set_packed_member(&column, at, &reading->rooms[reading->waiting]));
    } else {
        elements_visit(input, take_element, reading, reading->job);
    }
    if (reading->waiting)
        give_keys(reading);
}

/* SipHash would take most of the time of a small plan. Nothing shows the order of these slots, so a client
 * has no way to learn the seed, and a much simpler hash will do. */
static inline uint32_t hash_item(uint64_t seed, struct slice item)
{
    const uint64_t odd = 0x9e3779b97f4a7c15, other_seed = seed * odd;
    uint64_t hash = seed + item.size * other_seed;
    if (item.size <= sizeof(uint64_t))
        return (uint32_t)hash_word(hash_fold((item.size ? short_load_any(item) : 0) ^ other_seed, hash));
    const uint8_t *at = item.data, *end = at + item.size;
    for (; end - at > 16; at += 16)
        hash = hash_fold(load_u64(at) ^ other_seed, load_u64(at + 8) ^ hash);
    return (uint32_t)hash_word(hash_fold(load_u64(MIN(at, end - 8)) ^ other_seed, load_u64(end - 8) ^ hash));
}

/* Equal texts pack alike, so among packed sets only the members of the result need be unpacked. Each step has
 * a loop of its own, in which no item waits for the one before. */
static void read_packed(struct reading *reading, struct slice flat)
{
    struct set_texts *texts = reading->texts;
    struct column column = set_packed_column(flat);
    struct slice items[SET_PACKED_COUNT];
    if (column.shape.prefix_size)
        column_items(&column, arena_allocate(reading->arena, column_items_size(&column)), items);
    else
        for (struct column_position at = {0}; at.index < column.count; column_advance(&column, &at))
            items[at.index] = column_cell(&column, at);

    const struct hash_key *secret = &texts->space->heap->hash_key;
    uint64_t seed = (secret->words[0] ^ secret->words[1] ^ 0x2545f4914f6cdd1d) | 1;
    uint32_t hashes[SET_PACKED_COUNT];
    for (size_t i = 0; i < column.count; i++)
        hashes[i] = hash_item(seed, items[i]);

    make_room(texts, column.count, reading->job);
    uint64_t *keys = reading->keys;
    for (size_t i = 0; i < column.count; i++) {
        if (packed_may_be_integer(items[i]) &&
            member_is_integer(text_unpack(items[i], reading->rooms), &keys[i]))
            continue;
        uint64_t *slot = find_slot(texts, items[i], hashes[i]);
        if (!*slot)
            add_stranger(texts, slot, items[i], hashes[i]);
        keys[i] = (uint32_t)*slot - 1;
    }
    reading->key_count = column.count;
    job_spend(reading->job, column.count * SET_PASS_WORK);
}

void set_keys_sort(uint64_t *keys, size_t count, struct job *job)
{
    if (count <= SORTED_BY_INSERTION) {
        for (size_t sorted = 1; sorted < count; sorted++) {
            uint64_t key = keys[sorted];
            size_t at = sorted;
            for (; at && keys[at - 1] > key; at--)
                keys[at] = keys[at - 1];
            keys[at] = key;
        }
        return;
    }
    struct sort_item *items = memory_allocate(count * sizeof *items);
    for (size_t i = 0; i < count; i++, job_spend(job, 1))
        items[i] = (struct sort_item){.key = keys[i]};
    radix_sort(items, count, job);
    for (size_t i = 0; i < count; i++, job_spend(job, 1))
        keys[i] = items[i].key;
    memory_free(items);
}

/* An initializer would clear the rooms. */
static void start_reading(struct reading *reading, struct set_texts *texts, uint64_t *keys,
                          struct arena *arena, struct job *job)
{
    reading->texts = texts;
    reading->arena = arena;
    reading->job = job;
    reading->keys = keys;
    reading->key_count = reading->waiting = 0;
}

uint64_t *set_texts_read(struct set_texts *texts, const struct value *input, struct arena *arena,
                         struct job *job)
{
    struct reading reading;
    start_reading(&reading, texts, arena_allocate(arena, value_count(input) * sizeof *reading.keys), arena,
                  job);
    if (texts->reads_unpacked)
        read_unpacked(&reading, input);
    else
        read_packed(&reading, input->flat);
    set_keys_sort(reading.keys, reading.key_count, job);
    return reading.keys;
}

void set_texts_find(const struct set_texts *texts, const struct slice *members, size_t count, uint64_t *keys)
{
    struct slice sought[DICTIONARY_BATCH];
    uint32_t hashes[DICTIONARY_BATCH] = {0};
    uint8_t places[DICTIONARY_BATCH];
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        if (member_is_integer(members[i], &keys[i]))
            continue;
        keys[i] = NO_MEMBER_KEY;
        if (!texts->dictionary && !texts->stranger_count)
            continue;
        hashes[waiting] = hashtable_hash(texts->space->heap, members[i]);
        uint64_t slot = texts->stranger_count ? *find_slot(texts, members[i], hashes[waiting]) : 0;
        keys[i] = slot ? (uint32_t)slot - 1 : NO_MEMBER_KEY;
        sought[waiting] = members[i];
        places[waiting] = (uint8_t)i;
        waiting += !slot;
    }
    if (!texts->dictionary || !waiting)
        return;
    uint64_t found[DICTIONARY_BATCH];
    dictionary_find_each(texts->dictionary, sought, hashes, waiting, found);
    for (size_t i = 0; i < waiting; i++)
        keys[places[i]] = found[i] == NO_TEXT_KEY ? NO_MEMBER_KEY : found[i];
}

void set_texts_add(struct set_texts *texts, const struct slice *members, size_t count, uint64_t *keys,
                   struct arena *arena, struct job *job)
{
    struct reading reading;
    start_reading(&reading, texts, keys, arena, job);
    for (size_t i = 0; i < count; i++)
        take_member(&reading, members[i]);
    if (reading.waiting)
        give_keys(&reading);
}

void set_texts_free(struct set_texts *texts)
{
    collector_release_found(texts->space->dictionary, &texts->found);
    if (texts->is_reserved)
        return;
    memory_free(texts->strangers);
    memory_free(texts->slots);
}
