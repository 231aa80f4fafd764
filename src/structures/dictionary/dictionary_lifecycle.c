/* A dictionary as a whole: to make, freeze, measure, adopt and check. */
#include "base/memory.h"
#include "structures/dictionary/dictionary_internal.h"

struct dictionary *dictionary_create(struct heap *heap)
{
    struct dictionary *dictionary = memory_allocate(sizeof *dictionary);
    *dictionary = (struct dictionary){heap,
                                      {.heap = heap, .owner = OWNER_DICTIONARY},
                                      .hints = memory_zeroed(TEXT_HINTS, sizeof *dictionary->hints),
                                      .collector = memory_zeroed(1, sizeof *dictionary->collector)};
    return dictionary;
}

void dictionary_destroy(struct dictionary *dictionary)
{
    trie_clear(&dictionary->index.trie, dictionary_owner(dictionary));
    block_table_clear(&dictionary->slots, dictionary_owner(dictionary), sizeof(struct text_slot), NULL);
    memory_free(dictionary->collector->marks);
    memory_free(dictionary->collector);
    memory_free(dictionary->hints);
    memory_free(dictionary);
}

struct version *dictionary_freeze(const struct dictionary *dictionary)
{
    struct dictionary frozen = *dictionary;
    frozen.hints = NULL;
    frozen.collector = NULL;
    return version_take(dictionary_owner(dictionary), slice_of(&frozen, sizeof frozen));
}

/* All but the overflow pages. */
static size_t own_footprint(const struct dictionary *dictionary)
{
    return dictionary->page_footprint + dictionary_slot_count(dictionary) * sizeof(struct text_slot) +
           hash_index_rough_footprint(&dictionary->index);
}

struct dictionary_stats dictionary_stats(const struct dictionary *dictionary)
{
    return (struct dictionary_stats){dictionary->texts,
                                     own_footprint(dictionary) + dictionary->overflow_footprint};
}

/* Nobody is charged for garbage. */
static size_t share_of(size_t size, uint64_t part, uint64_t held, uint64_t stored)
{
    return part ? (size_t)((double)size * (double)part / (double)MAX(held, stored)) : 0;
}

size_t dictionary_share(const struct dictionary *dictionary, struct text_total texts)
{
    struct text_total held = dictionary->collector->held;
    if (!texts.count)
        return 0;
    return share_of(own_footprint(dictionary), texts.count, held.count, dictionary->texts.count) +
           share_of(dictionary->overflow_footprint, texts.long_size, held.long_size,
                    dictionary->texts.long_size);
}

bool dictionary_is_full(const struct dictionary *dictionary)
{
    bool reuses_ids = dictionary->index.total == dictionary->texts.count;
    return (reuses_ids ? dictionary->texts.count : dictionary->id_limit) >= DICTIONARY_LIMIT;
}

/* Takes the page with those of its texts that are whole. Returns whether all are. */
static bool adopt_page(struct dictionary *dictionary, struct page *page)
{
    size_t number = text_page_number(page);
    if (dictionary_slot(dictionary, number).page)
        return false;
    uint64_t whole = text_page_present(page);
    for (uint64_t left = text_page_long_ids(page); left; left &= left - 1) {
        uint32_t overflow = text_page_reference(page, (uint32_t)__builtin_ctzll(left));
        size_t size =
            overflow_claim(dictionary->heap, overflow) ? overflow_bytes(dictionary->heap, overflow).size : 0;
        if (size <= TEXT_MAX_SIZE) {
            whole &= ~(left & -left);
            continue;
        }
        dictionary->texts.long_size += size;
        dictionary->overflow_footprint += overflow_footprint(size);
    }
    bool is_whole = whole == text_page_present(page);
    dictionary_place(dictionary, number,
                     is_whole ? page : text_page_keep(dictionary_owner(dictionary), page, whole), 0);
    dictionary->texts.count += (uint64_t)__builtin_popcountll(whole);
    if (whole)
        dictionary->id_limit =
            MAX(dictionary->id_limit, (number + 1) * TEXT_PAGE_IDS - (uint64_t)__builtin_clzll(whole));
    return is_whole;
}

static bool adopt_texts(struct dictionary *dictionary)
{
    if (!heap_claim_reserved(dictionary->heap, OWNER_DICTIONARY))
        return false;
    struct page_list stored = heap_adopt(dictionary->heap, OWNER_DICTIONARY, PAGE_TEXTS);
    bool is_whole = true;
    for (size_t i = 0; i < stored.count; i++)
        is_whole &= adopt_page(dictionary, stored.pages[i]);
    return is_whole;
}

/* The texts are not hashed. Nothing relies on the index for safety: it only suggests ids. */
bool dictionary_adopt(struct dictionary *dictionary)
{
    if (!adopt_texts(dictionary) || !hash_index_adopt_unverified(&dictionary->index))
        return false;
    if (dictionary->index.total > dictionary->texts.count) {
        dictionary->id_limit = MAX(dictionary->id_limit, hash_index_number_limit(&dictionary->index));
        dictionary->collector->suspects_garbage = true;
    }
    return dictionary->index.total >= dictionary->texts.count;
}

void dictionary_adopt_remains(struct dictionary *dictionary)
{
    adopt_texts(dictionary);
}

bool dictionary_has(const struct dictionary *dictionary, uint64_t key)
{
    struct text_slot slot = dictionary_slot(dictionary, (uint32_t)key / TEXT_PAGE_IDS);
    uint64_t bit = text_page_bit((uint32_t)key);
    return key >= SHORT_TEXT_KEYS && key < TEXT_KEYS_END && slot.present & bit &&
           (key >= LONG_TEXT_KEYS) == ((text_page_long_ids(slot.page) & bit) != 0);
}

/* Adds the slot's texts to `total`. */
static const char *check_slot(const struct dictionary *dictionary, size_t number, struct text_total *total)
{
    struct text_slot slot = dictionary_slot(dictionary, number);
    if (number < dictionary->first_open && ~slot.present)
        return "the dictionary overlooks a free id";
    if (!slot.page)
        return slot.present ? "the dictionary has ids without a page" : NULL;
    if (!text_page_valid(slot.page) || text_page_number(slot.page) != number ||
        text_page_present(slot.page) != slot.present)
        return "a page of the dictionary is malformed or misplaced";
    struct column_shape shape = text_page_column(slot.page).shape;
    if (shape.prefix_size != slot.shape.prefix_size || shape.stride != slot.shape.stride)
        return "the dictionary has the wrong shape for a page";
    for (uint64_t left = slot.present; left; left &= left - 1) {
        uint64_t id = number * TEXT_PAGE_IDS + (uint64_t)__builtin_ctzll(left);
        struct text_room room;
        struct slice text = dictionary_text(dictionary, id, &room);
        uint64_t key = dictionary_find(dictionary, text);
        if (key == NO_TEXT_KEY || (uint32_t)key != id)
            return "the dictionary's index does not lead to a text";
        total->count++;
        total->long_size += text_total_of(text).long_size;
    }
    struct column column = text_page_column(slot.page);
    return column_check(&column);
}

const char *dictionary_check(const struct dictionary *dictionary)
{
    const char *fault = hash_index_check(&dictionary->index);
    struct text_total total = {0};
    for (size_t number = 0; !fault && number < dictionary_slot_count(dictionary); number++)
        fault = check_slot(dictionary, number, &total);
    if (fault)
        return fault;
    if (total.count != dictionary->texts.count || total.long_size != dictionary->texts.long_size)
        return "the dictionary's totals are wrong";
    return hash_index_number_limit(&dictionary->index) > dictionary->id_limit
               ? "the dictionary's index has an id that was never given out"
               : NULL;
}
