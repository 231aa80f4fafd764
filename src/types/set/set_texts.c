#include "types/set/set_texts_internal.h"

#include "base/memory.h"
#include "base/prefetch.h"
#include "base/radix_sort.h"
#include "base/require.h"
#include "types/elements.h"

enum {
    LEAST_SLOTS = 64,
    SORTED_BY_INSERTION = 48,
};

/* Members wait here until there are enough to overlap their cache misses. */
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
    return (hash >> 32) * texts->slot_count >> 32;
}

static size_t next_slot(const struct set_texts *texts, size_t slot)
{
    return slot + 1 < texts->slot_count ? slot + 1 : 0;
}

static void make_room(struct set_texts *texts, size_t more, struct job *job)
{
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
        size_t slot = home_of(texts, old[i]);
        while (texts->slots[slot])
            slot = next_slot(texts, slot);
        texts->slots[slot] = old[i];
    }
    memory_free(old);
}

/* The strangers are asked first, since the dictionary may gain one of them while the job is paused. */
static uint64_t key_of_text(struct reading *reading, struct slice text, uint64_t hash)
{
    struct set_texts *texts = reading->texts;
    size_t slot = home_of(texts, hash);
    for (; texts->slots[slot]; slot = next_slot(texts, slot)) {
        uint64_t key = (uint32_t)texts->slots[slot] - 1;
        if (texts->slots[slot] >> 32 == hash >> 32 && slice_equal(texts->strangers[key], text))
            return key;
    }
    uint64_t key = texts->dictionary ? dictionary_find(texts->dictionary, text) : NO_TEXT_KEY;
    if (key != NO_TEXT_KEY) {
        collector_borrow(texts->space->dictionary, &texts->loan, key);
        return key;
    }
    key = texts->stranger_count++;
    texts->strangers[key] = text.size > TEXT_MAX_SIZE ? text : arena_copy(reading->arena, text);
    texts->slots[slot] = (hash & ~(uint64_t)UINT32_MAX) | (key + 1);
    return key;
}

static void give_keys(struct reading *reading)
{
    struct set_texts *texts = reading->texts;
    size_t count = reading->waiting;
    uint64_t hashes[DICTIONARY_BATCH];
    make_room(texts, count, reading->job);
    if (texts->dictionary)
        dictionary_prefetch_texts(texts->dictionary, reading->members, count, hashes);
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_bytes(&texts->space->heap->hash_key, reading->members[i]);
        prefetch_line(&texts->slots[home_of(texts, hashes[i])]);
    }
    for (size_t i = 0; i < count; i++)
        reading->keys[reading->key_count++] = key_of_text(reading, reading->members[i], hashes[i]);
    reading->waiting = 0;
    job_spend(reading->job, count * SET_LOOKUP_WORK);
}

static void take_member(void *context, const struct element *element)
{
    struct reading *reading = context;
    struct slice member = element->bytes;
    if (member_is_integer(member, &reading->keys[reading->key_count])) {
        reading->key_count++;
        return;
    }
    bool is_long = member.size > TEXT_MAX_SIZE;
    uint8_t *room = reading->rooms[reading->waiting].bytes;
    if (!is_long)
        short_copy(room, member);
    reading->members[reading->waiting++] = is_long ? member : slice_of(room, member.size);
    if (is_long || reading->waiting == DICTIONARY_BATCH)
        give_keys(reading);
}

static void sort_keys(uint64_t *keys, size_t count, struct job *job)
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

const uint64_t *set_texts_read(struct set_texts *texts, const struct value *input, struct arena *arena,
                               struct job *job)
{
    /* No initializer, which would clear the rooms. */
    struct reading reading;
    reading.texts = texts;
    reading.arena = arena;
    reading.job = job;
    reading.keys = arena_allocate(arena, value_count(input) * sizeof *reading.keys);
    reading.key_count = reading.waiting = 0;
    elements_visit(input, take_member, &reading, job);
    if (reading.waiting)
        give_keys(&reading);
    sort_keys(reading.keys, reading.key_count, job);
    return reading.keys;
}

void set_texts_free(struct set_texts *texts)
{
    collector_end_loan(texts->space->dictionary, &texts->loan);
    memory_free(texts->strangers);
    memory_free(texts->slots);
}
