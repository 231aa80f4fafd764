#include "structures/dictionary/dictionary_internal.h"

#include "base/require.h"
#include "structures/hashtable/hashtable.h"
#include "structures/text/quick_packing.h"

enum {
    /* With so few texts, all of it is in the cache soon enough. */
    SOON_CACHED = 2048,
    /* Ids that lie closer than this on average are found a page at a time. */
    NEIGHBOURS_APART = 6,
};

static uint64_t key_of(struct slice text, uint32_t id)
{
    return (text.size > TEXT_MAX_SIZE ? LONG_TEXT_KEYS : SHORT_TEXT_KEYS) + id;
}

/* An item in its two pieces. */
struct split_item {
    struct slice prefix, cell;
};

/* Of an id that is present. It reads the page only if the sizes of the cells vary. */
ALWAYS_INLINED static inline struct split_item item_in(const struct text_slot *slot, uint32_t id)
{
    _Static_assert((int)TEXT_PAGE_IDS <= COLUMN_WINDOW, "one window has all the sizes");
    const struct page *page = slot->page;
    struct slice prefix =
        slice_of(page->bytes + TEXT_PAGE_HEADER_SIZE + COLUMN_HEADER_SIZE, slot->shape.prefix_size);
    const uint8_t *rest = prefix.data + prefix.size;
    size_t index = text_page_index(slot->present, id), stride = slot->shape.stride;
    if (stride != COLUMN_VARIES)
        return (struct split_item){prefix, slice_of(rest + index * stride, stride)};
    size_t offset = page->bytes + page->size - rest >= COLUMN_WINDOW ? column_sum_window(rest, index)
                                                                     : column_sum_sizes(rest, index);
    size_t count = slot->present == UINT64_MAX ? TEXT_PAGE_IDS : text_page_count(slot->present);
    return (struct split_item){prefix, slice_of(rest + count + offset, rest[index])};
}

/* NULL if the id has no text. */
static inline const struct text_slot *slot_with(const struct dictionary *dictionary, uint32_t id)
{
    const struct text_slot *slot = block_table_find(&dictionary->slots, id / TEXT_PAGE_IDS, sizeof *slot);
    return slot && slot->present & text_page_bit(id) ? slot : NULL;
}

struct slice dictionary_text(const struct dictionary *dictionary, uint64_t key, struct text_room *room)
{
    const struct text_slot *slot = slot_with(dictionary, (uint32_t)key);
    REQUIRE(slot);
    struct split_item item = item_in(slot, (uint32_t)key);
    return split_item_text(item.prefix, item.cell, dictionary->heap, room);
}

static bool id_has_text(const struct dictionary *dictionary, uint32_t id, struct slice text)
{
    const struct text_slot *slot = slot_with(dictionary, id);
    if (!slot)
        return false;
    struct split_item item = item_in(slot, id);
    struct text_room room;
    return packed_spells_uuid(item.prefix, item.cell, text) ||
           short_slice_equal(split_item_text(item.prefix, item.cell, dictionary->heap, &room), text);
}

static struct text_hint *hint_for(const struct dictionary *dictionary, struct slice text)
{
    return &dictionary->hints[hash_word((uintptr_t)text.data) % TEXT_HINTS];
}

void dictionary_expect(const struct dictionary *dictionary, struct slice text, uint64_t key)
{
    if (dictionary->hints)
        *hint_for(dictionary, text) =
            (struct text_hint){key == NO_TEXT_KEY ? NULL : text.data, (uint32_t)key};
}

static uint64_t search(const struct dictionary *dictionary, struct slice text, uint32_t hash)
{
    if (!dictionary->index.total)
        return NO_TEXT_KEY;
    struct pairs pairs = hash_index_page(&dictionary->index, hash);
    for (size_t at = pairs_rank(&pairs, hash); at < pairs.count; at++) {
        struct index_pair pair = pairs_at(&pairs, at);
        if (pair.hash != hash)
            break;
        if (id_has_text(dictionary, pair.number, text))
            return key_of(text, pair.number);
    }
    return NO_TEXT_KEY;
}

/* Sets `*hash` if it finds nothing. */
static uint64_t look_up(const struct dictionary *dictionary, struct slice text, uint32_t *hash)
{
    struct text_hint *hint = dictionary->hints ? hint_for(dictionary, text) : NULL;
    if (hint && hint->address == text.data) {
        if (id_has_text(dictionary, hint->id, text))
            return key_of(text, hint->id);
        hint->address = NULL;
    }
    *hash = hashtable_hash(dictionary->heap, text);
    return search(dictionary, text, *hash);
}

uint64_t dictionary_find(const struct dictionary *dictionary, struct slice text)
{
    uint32_t hash;
    return look_up(dictionary, text, &hash);
}

static uint32_t take_free_id(struct dictionary *dictionary)
{
    uint64_t id = dictionary->id_limit;
    if (dictionary->index.total == dictionary->texts.count) {
        uint64_t free_ids;
        while (!(free_ids = ~dictionary_slot(dictionary, dictionary->first_open).present))
            dictionary->first_open++;
        id = dictionary->first_open * TEXT_PAGE_IDS + (uint64_t)__builtin_ctzll(free_ids);
    }
    REQUIRE(id <= UINT32_MAX);
    dictionary->id_limit = MAX(dictionary->id_limit, id + 1);
    dictionary->collector->kept_limit = MAX(dictionary->collector->kept_limit, id + 1);
    return (uint32_t)id;
}

void dictionary_place(struct dictionary *dictionary, size_t number, struct page *page, size_t old_footprint)
{
    struct page_owner owner = dictionary_owner(dictionary);
    struct block_table *slots = &dictionary->slots;
    if (number >= slots->capacity)
        block_table_resize(slots, owner, MAX(number + 1, 2 * slots->capacity), sizeof(struct text_slot));
    *(struct text_slot *)block_table_touch(slots, owner, number, sizeof(struct text_slot)) =
        page ? (struct text_slot){page, text_page_present(page), text_page_column(page).shape}
             : (struct text_slot){0};
    dictionary->page_footprint += (page ? page_footprint(page) : 0) - old_footprint;
}

static uint64_t insert(struct dictionary *dictionary, struct slice text, uint32_t hash)
{
    struct page_owner owner = dictionary_owner(dictionary);
    uint32_t id = take_free_id(dictionary);
    struct page *page = dictionary_slot(dictionary, id / TEXT_PAGE_IDS).page;
    size_t old_footprint = page ? page_footprint(page) : 0;
    struct text_room room;
    page = text_page_insert(owner, page, id, item_create(owner, text, &room));
    dictionary_place(dictionary, id / TEXT_PAGE_IDS, page, old_footprint);
    hash_index_add(&dictionary->index, (struct index_pair){hash, id});

    struct text_total added = text_total_of(text);
    dictionary->texts.count++;
    dictionary->texts.long_size += added.long_size;
    dictionary->overflow_footprint += added.long_size ? overflow_footprint(text.size) : 0;
    dictionary->collector->added += weight_of(added);
    return key_of(text, id);
}

uint64_t dictionary_add(struct dictionary *dictionary, struct slice text)
{
    uint32_t hash = 0;
    uint64_t key = look_up(dictionary, text, &hash);
    if (key == NO_TEXT_KEY)
        key = insert(dictionary, text, hash);
    collector_mark(dictionary->collector, (uint32_t)key);
    return key;
}

/* Finds the items of ids that are present. Each round asks for the lines that the next one reads: the
 * prefixes and any sizes, and then the cells. */
ALWAYS_INLINED static inline void locate_items(const struct text_slot *const *slots, const uint32_t *ids,
                                               size_t count, struct split_item *items)
{
    for (size_t i = 0; i < count; i++) {
        const uint8_t *column = slots[i]->page->bytes + TEXT_PAGE_HEADER_SIZE;
        prefetch_line(column);
        if (slots[i]->shape.stride == COLUMN_VARIES)
            prefetch_line((const void *)((uintptr_t)column + CACHE_LINE));
    }
    for (size_t i = 0; i < count; i++) {
        items[i] = item_in(slots[i], ids[i]);
        prefetch_line(items[i].cell.data);
        prefetch_line(items[i].cell.data + items[i].cell.size - 1);
    }
}

void dictionary_prefetch_keys(const struct dictionary *dictionary, const uint64_t *keys, size_t count)
{
    if (dictionary->texts.count < SOON_CACHED)
        return;
    uint32_t ids[DICTIONARY_BATCH];
    const struct text_slot *slots[DICTIONARY_BATCH];
    struct split_item items[DICTIONARY_BATCH];
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        /* Neighbours are read in order, which the processor can guess. */
        if (keys[i] < SHORT_TEXT_KEYS || keys[i] >= TEXT_KEYS_END || (i > 0 && keys[i] - keys[i - 1] < 4))
            continue;
        ids[waiting] = (uint32_t)keys[i];
        slots[waiting] = slot_with(dictionary, ids[waiting]);
        waiting += slots[waiting] != NULL;
    }
    locate_items(slots, ids, waiting, items);
}

/* Finds the items of the leading keys that lie in one page, and returns how many those are. */
static size_t locate_neighbours(const struct dictionary *dictionary, const uint64_t *keys, size_t count,
                                struct split_item *items)
{
    const struct text_slot *slot = slot_with(dictionary, (uint32_t)keys[0]);
    REQUIRE(slot);
    struct column column = text_page_column(slot->page);
    struct slice prefix = column_prefix(&column);
    struct column_position at = {0};
    uint64_t present = slot->present, first = keys[0], wanted = 0;
    size_t done = 0, stride = column.shape.stride;
    uint16_t offsets[TEXT_PAGE_IDS + 1];
    offsets[0] = 0;
#pragma GCC unroll 4
    for (size_t end = stride == COLUMN_VARIES ? column.count : 0; at.index < end; at.index++)
        offsets[at.index + 1] = (uint16_t)(at.offset += column.sizes[at.index]);
    for (; done < count && (keys[done] ^ first) < TEXT_PAGE_IDS; done++) {
        size_t index = text_page_index(present, (uint32_t)keys[done]);
        wanted |= text_page_bit((uint32_t)keys[done]);
        items[done].prefix = prefix;
        items[done].cell = stride == COLUMN_VARIES
                               ? slice_of(column.cells + offsets[index], column.sizes[index])
                               : slice_of(column.cells + index * stride, stride);
        prefetch_line(items[done].cell.data);
    }
    REQUIRE(!(wanted & ~present));
    return done;
}

static void locate_scattered(const struct dictionary *dictionary, const uint64_t *keys, size_t count,
                             struct split_item *items)
{
    uint32_t ids[DICTIONARY_BATCH];
    const struct text_slot *slots[DICTIONARY_BATCH];
    for (size_t i = 0; i < count; i++) {
        ids[i] = (uint32_t)keys[i];
        slots[i] = slot_with(dictionary, ids[i]);
        REQUIRE(slots[i]);
    }
    locate_items(slots, ids, count, items);
}

void dictionary_read(const struct dictionary *dictionary, const uint64_t *keys, size_t count,
                     struct text_batch *batch)
{
    struct split_item items[DICTIONARY_BATCH];
    if (count >= NEIGHBOURS_APART && keys[count - 1] - keys[0] < count * NEIGHBOURS_APART)
        for (size_t done = 0; done < count;)
            done += locate_neighbours(dictionary, keys + done, count - done, items + done);
    else
        locate_scattered(dictionary, keys, count, items);
    for (size_t i = 0; i < count; i++)
        batch->texts[i] = split_item_text(items[i].prefix, items[i].cell, dictionary->heap, &batch->rooms[i]);
}

/* Gives each text the key of the first pair that has its hash, if any does. The index is not empty. */
static void guess_keys(const struct dictionary *dictionary, const struct slice *texts, const uint32_t *hashes,
                       size_t count, uint64_t *keys)
{
    for (size_t i = 0; i < count; i++)
        trie_prefetch(&dictionary->index.trie, hashes[i]);
    for (size_t i = 0; i < count; i++)
        hash_index_prefetch(&dictionary->index, hashes[i]);
    for (size_t i = 0; i < count; i++) {
        struct pairs pairs = hash_index_page(&dictionary->index, hashes[i]);
        size_t at = pairs_rank(&pairs, hashes[i]);
        struct index_pair pair = at < pairs.count ? pairs_at(&pairs, at) : (struct index_pair){~hashes[i], 0};
        keys[i] = pair.hash == hashes[i] ? key_of(texts[i], pair.number) : NO_TEXT_KEY;
    }
    dictionary_prefetch_keys(dictionary, keys, count);
}

void dictionary_prefetch_texts(const struct dictionary *dictionary, const struct slice *texts, size_t count,
                               uint64_t *keys)
{
    memset(keys, 0, count * sizeof *keys);
    if (dictionary->texts.count < SOON_CACHED)
        return;
    uint32_t hashes[DICTIONARY_BATCH] = {0};
    for (size_t i = 0; i < count; i++)
        hashes[i] = texts[i].size > TEXT_MAX_SIZE ? 0 : hashtable_hash(dictionary->heap, texts[i]);
    guess_keys(dictionary, texts, hashes, count, keys);
    for (size_t i = 0; i < count; i++)
        dictionary_expect(dictionary, texts[i], keys[i]);
}

void dictionary_find_each(const struct dictionary *dictionary, const struct slice *texts,
                          const uint32_t *hashes, size_t count, uint64_t *keys)
{
    memset(keys, 0, count * sizeof *keys);
    if (!dictionary->index.total)
        return;
    guess_keys(dictionary, texts, hashes, count, keys);
    for (size_t i = 0; i < count; i++)
        if (keys[i] != NO_TEXT_KEY && !id_has_text(dictionary, (uint32_t)keys[i], texts[i]))
            keys[i] = search(dictionary, texts[i], hashes[i]);
}

void dictionary_add_each(struct dictionary *dictionary, const struct slice *texts, size_t count,
                         uint64_t *keys)
{
    uint32_t hashes[DICTIONARY_BATCH] = {0};
    for (size_t i = 0; i < count; i++)
        hashes[i] = hashtable_hash(dictionary->heap, texts[i]);
    dictionary_find_each(dictionary, texts, hashes, count, keys);
    uint64_t added = 0; /* a bit for each hash, to tell whether a text may have come twice */
    for (size_t i = 0; i < count; i++) {
        uint64_t bit = (uint64_t)1 << hashes[i] % 64;
        if (keys[i] == NO_TEXT_KEY && added & bit)
            keys[i] = search(dictionary, texts[i], hashes[i]);
        if (keys[i] == NO_TEXT_KEY) {
            keys[i] = insert(dictionary, texts[i], hashes[i]);
            added |= bit;
        }
        collector_mark(dictionary->collector, (uint32_t)keys[i]);
    }
}
