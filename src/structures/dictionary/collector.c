/* A pass marks the ids of every holder, sweeps the texts that are left unmarked, and then cleans their
 * pairs out of the index. Until the sweep ends, an id that is handed out is marked at once. So whatever is
 * held then was either marked, or came from a holder that was. */
#include "structures/dictionary/collector.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"
#include "heap/heap_snapshot.h"
#include "structures/dictionary/dictionary_internal.h"

enum {
    CACHE_MISS_WORK = 10,
    REWRITE_WORK = 50, /* of a page */
    KEYS_A_UNIT_OF_WORK = 8,
    PAIRS_A_UNIT_OF_WORK = 3,
    MARKED_A_STEP = 1024,
    MUCH_DIVISOR = 8,
    /* An overdue pass has so much garbage to find, and so many additions to pay for its work. */
    OVERDUE_DIVISOR = 4,
    OVERDUE_LEAST = 4096,
    WORK_PAID_BY_ADDITION = 4,
    /* The pages of texts are moved once they have lost this share of their memory, and at least so much. */
    MOVING_DIVISOR = 3,
    MOVING_LEAST = 1 << 20,
};

#define NO_MORE_KEYS UINT64_MAX

static struct linked_list *marked_holders(struct collector *collector)
{
    return &collector->holders[collector->marked_side];
}

static struct linked_list *unmarked_holders(struct collector *collector)
{
    return &collector->holders[!collector->marked_side];
}

void collector_hold(struct dictionary *dictionary, struct key_holder *holder, const struct integers *keys,
                    const struct key_holder *original)
{
    struct collector *collector = dictionary->collector;
    *holder = (struct key_holder){.keys = keys};
    bool is_marked = collector->stage != PASS_MARKING ||
                     (original && original->link.linked_list == marked_holders(collector));
    linked_list_append(is_marked ? marked_holders(collector) : unmarked_holders(collector), &holder->link);
}

void collector_release(struct dictionary *dictionary, struct key_holder *holder)
{
    struct collector *collector = dictionary->collector;
    if (!holder->link.linked_list)
        return;
    if (&holder->link == unmarked_holders(collector)->first)
        collector->position = 0;
    linked_list_remove(&holder->link);
    /* It may be all that kept some texts through the last pass. */
    collector->suspects_garbage = true;
}

void collector_hold_found(struct dictionary *dictionary, struct found_keys *found, uint64_t key)
{
    linked_list_append(marked_holders(dictionary->collector), &found->holder.link);
    append_u32(&found->ids, (uint32_t)key);
    collector_mark(dictionary->collector, (uint32_t)key);
}

void collector_release_found(struct dictionary *dictionary, struct found_keys *found)
{
    collector_release(dictionary, &found->holder);
    buffer_free(&found->ids);
}

void collector_note_held(struct dictionary *dictionary, struct text_total texts)
{
    dictionary->collector->held.count += texts.count;
    dictionary->collector->held.long_size += texts.long_size;
}

void collector_note_dropped(struct dictionary *dictionary, struct text_total texts)
{
    dictionary->collector->held.count -= texts.count;
    dictionary->collector->held.long_size -= texts.long_size;
    dictionary->collector->dropped += weight_of(texts);
}

enum garbage_level collector_level(const struct dictionary *dictionary)
{
    const struct collector *collector = dictionary->collector;
    uint64_t weight = weight_of(dictionary->texts);
    if (!dictionary->index.total)
        return GARBAGE_NONE;
    if (!collector->dropped)
        return collector->suspects_garbage ? GARBAGE_SUSPECTED : GARBAGE_NONE;
    if (MIN(collector->added, collector->dropped) >=
        OVERDUE_LEAST + weight / OVERDUE_DIVISOR + collector->work / WORK_PAID_BY_ADDITION)
        return GARBAGE_OVERDUE;
    return collector->dropped > weight / MUCH_DIVISOR ? GARBAGE_MUCH : GARBAGE_LITTLE;
}

bool collector_is_running(const struct dictionary *dictionary)
{
    return dictionary->collector->stage != PASS_NONE;
}

bool collector_is_pending(const struct dictionary *dictionary)
{
    return collector_is_running(dictionary) || collector_level(dictionary) >= GARBAGE_MUCH;
}

bool collector_ran_short(const struct dictionary *dictionary)
{
    return dictionary->collector->ran_short;
}

uint64_t collector_work(const struct dictionary *dictionary)
{
    return dictionary->collector->work;
}

static void enter(struct collector *collector, enum pass_stage stage)
{
    collector->stage = stage;
    collector->position = 0;
}

void collector_begin(struct dictionary *dictionary, size_t dirty_allowance)
{
    struct collector *collector = dictionary->collector;
    REQUIRE(collector->stage == PASS_NONE);
    enter(collector, PASS_MARKING);
    collector->marked_side ^= 1;
    collector->added = collector->dropped = collector->work = 0;
    collector->suspects_garbage = collector->met_newer_ids = collector->ran_short = false;
    collector->dirty_allowance = dirty_allowance;
    collector->peak_page_footprint = MAX(collector->peak_page_footprint, dictionary->page_footprint);
    collector->mark_limit = roundup(dictionary->id_limit, (uint64_t)INTEGERS_MARK_ALIGNMENT);
    collector->marks = memory_zeroed(collector->mark_limit / TEXT_PAGE_IDS + 1, sizeof *collector->marks);
}

static void drop_marks(struct collector *collector)
{
    memory_free(collector->marks);
    collector->marks = NULL;
    collector->mark_limit = 0;
}

/* Each marks some of a holder's keys, from the collector's position on, and returns the next position. */

static uint64_t mark_found(struct collector *collector, const struct found_keys *found)
{
    size_t count = found->ids.size / sizeof(uint32_t);
    size_t end = MIN(count, collector->position + MARKED_A_STEP);
    for (size_t i = collector->position; i < end; i++)
        collector_mark(collector, load_u32(found->ids.data + i * sizeof(uint32_t)));
    collector->work += end - collector->position;
    return end < count ? end : NO_MORE_KEYS;
}

static uint64_t mark_set(struct collector *collector, const struct integers *keys)
{
    uint64_t origin = collector->position < LONG_TEXT_KEYS ? SHORT_TEXT_KEYS : LONG_TEXT_KEYS;
    uint64_t end = origin + collector->mark_limit;
    uint64_t next = integers_mark(keys, MAX(collector->position, origin), origin, end, collector->marks);
    collector->work += MIN(integers_count(keys), MARKED_A_STEP) / KEYS_A_UNIT_OF_WORK;
    uint64_t next_origin = origin + SHORT_TEXT_KEYS;
    if (next >= end && next < next_origin) {
        collector->met_newer_ids = true;
        next = next_origin;
    }
    return next < TEXT_KEYS_END ? next : NO_MORE_KEYS;
}

static void mark_some(struct collector *collector)
{
    struct key_holder *holder = CONTAINER_OF(unmarked_holders(collector)->first, struct key_holder, link);
    collector->work += CACHE_MISS_WORK;
    collector->position = holder->keys
                              ? mark_set(collector, holder->keys)
                              : mark_found(collector, CONTAINER_OF(holder, struct found_keys, holder));
    if (collector->position != NO_MORE_KEYS)
        return;
    collector->position = 0;
    linked_list_append(marked_holders(collector), linked_list_pop(unmarked_holders(collector)));
}

/* Whether a page may be replaced by one with a part of its contents. */
static bool afford_rewrite(struct collector *collector, const struct heap *heap, const struct page *page)
{
    size_t cost = page->state == heap->dirty_mark ? 0 : page->size;
    if (cost > collector->dirty_allowance) {
        collector->suspects_garbage = collector->ran_short = true;
        return false;
    }
    collector->dirty_allowance -= cost;
    return true;
}

static void free_texts(struct dictionary *dictionary, size_t number, struct text_slot slot, uint64_t dead)
{
    struct page_owner owner = dictionary_owner(dictionary);
    for (uint64_t left = text_page_long_ids(slot.page) & dead; left; left &= left - 1) {
        uint32_t overflow = text_page_reference(slot.page, (uint32_t)__builtin_ctzll(left));
        size_t size = overflow_bytes(owner.heap, overflow).size;
        overflow_destroy(owner, overflow);
        dictionary->texts.long_size -= size;
        dictionary->overflow_footprint -= overflow_footprint(size);
        dictionary->collector->work += CACHE_MISS_WORK + work_of_bytes(size);
    }
    size_t footprint = page_footprint(slot.page);
    dictionary_place(dictionary, number, text_page_keep(owner, slot.page, slot.present & ~dead), footprint);
    dictionary->texts.count -= (uint64_t)__builtin_popcountll(dead);
    dictionary->first_open = MIN(dictionary->first_open, number);
    dictionary->collector->work += REWRITE_WORK;
}

static void sweep_slot(struct dictionary *dictionary, size_t number)
{
    struct collector *collector = dictionary->collector;
    struct text_slot slot = dictionary_slot(dictionary, number);
    collector->work++;
    if (!slot.page)
        return;
    uint64_t dead =
        number < collector->mark_limit / TEXT_PAGE_IDS ? slot.present & ~collector->marks[number] : 0;
    if (dead && (dead == slot.present || afford_rewrite(collector, dictionary->heap, slot.page)))
        free_texts(dictionary, number, slot, dead);
    if (dead != slot.present)
        collector->kept_limit =
            MAX(collector->kept_limit, MIN((number + 1) * TEXT_PAGE_IDS, dictionary->id_limit));
}

/* Returns the first hash of the next page. */
static uint64_t clean_index_page(struct dictionary *dictionary, uint64_t hash)
{
    const struct page *page = trie_find(&dictionary->index.trie, hash)->page;
    struct pairs pairs = pairs_of(page);
    bool has_text[PAIRS_MAX_COUNT];
    size_t count = 0;
    for (size_t at = 0; at < pairs.count; at++) {
        uint32_t id = pairs_at(&pairs, at).number;
        has_text[at] = dictionary_slot(dictionary, id / TEXT_PAGE_IDS).present & text_page_bit(id);
        count += has_text[at];
    }
    dictionary->collector->work += CACHE_MISS_WORK + pairs.count / PAIRS_A_UNIT_OF_WORK;
    if (count < pairs.count &&
        (count == 0 || afford_rewrite(dictionary->collector, dictionary->heap, page))) {
        struct index_pair kept[PAIRS_MAX_COUNT];
        for (size_t at = 0, end = 0; at < pairs.count; end += has_text[at++])
            kept[end] = pairs_at(&pairs, at);
        hash_index_thin(&dictionary->index, pairs.first, kept, count);
        dictionary->collector->work += REWRITE_WORK;
    }
    return pairs_next_first(&pairs);
}

/* Once no pair has outlived its text. */
static void lower_id_limit(struct dictionary *dictionary)
{
    dictionary->id_limit = dictionary->collector->kept_limit;
    size_t count = dictionary_slot_count(dictionary);
    if (!count)
        block_table_clear(&dictionary->slots, dictionary_owner(dictionary), sizeof(struct text_slot), NULL);
    else if (count < dictionary->slots.capacity / 4)
        block_table_resize(&dictionary->slots, dictionary_owner(dictionary), count, sizeof(struct text_slot));
}

static bool is_worth_moving(const struct dictionary *dictionary)
{
    size_t peak = dictionary->collector->peak_page_footprint;
    return dictionary->page_footprint + MAX(peak / MOVING_DIVISOR, MOVING_LEAST) <= peak &&
           dictionary->page_footprint <= dictionary->collector->dirty_allowance;
}

/* Pages that shrank early lie scattered in the memory that others have left since, and keep it from going
 * back to the system. A new copy fills the smallest hole, so moving them all draws them together. */
static void move_slot(struct dictionary *dictionary, size_t number)
{
    struct text_slot slot = dictionary_slot(dictionary, number);
    dictionary->collector->work++;
    if (slot.page && afford_rewrite(dictionary->collector, dictionary->heap, slot.page))
        free_texts(dictionary, number, slot, 0);
}

static void advance(struct dictionary *dictionary)
{
    struct collector *collector = dictionary->collector;
    bool is_clean = dictionary->index.total == dictionary->texts.count;
    if (collector->stage == PASS_MARKING && unmarked_holders(collector)->first) {
        mark_some(collector);
    } else if (collector->stage == PASS_MARKING) {
        enter(collector, PASS_SWEEPING);
        collector->kept_limit = 0;
    } else if (collector->stage == PASS_SWEEPING && collector->position < dictionary_slot_count(dictionary)) {
        sweep_slot(dictionary, collector->position++);
    } else if (collector->stage == PASS_SWEEPING) {
        drop_marks(collector);
        enter(collector, PASS_CLEANING);
    } else if (collector->stage == PASS_CLEANING && !is_clean && collector->position < HASH_LIMIT) {
        collector->position = clean_index_page(dictionary, collector->position);
    } else if (collector->stage == PASS_CLEANING && is_worth_moving(dictionary)) {
        enter(collector, PASS_MOVING);
        collector->peak_page_footprint = 0;
    } else if (collector->stage == PASS_MOVING && collector->position < dictionary_slot_count(dictionary)) {
        move_slot(dictionary, collector->position++);
    } else {
        if (is_clean)
            lower_id_limit(dictionary);
        enter(collector, PASS_NONE);
    }
}

bool collector_step(struct dictionary *dictionary, uint64_t work)
{
    const struct collector *collector = dictionary->collector;
    for (uint64_t stop = collector->work + work; collector->stage && collector->work < stop;)
        advance(dictionary);
    return collector->stage != PASS_NONE;
}

bool collector_verify(struct dictionary *dictionary)
{
    struct collector *collector = dictionary->collector;
    bool suspects_garbage = collector->suspects_garbage;
    collector_begin(dictionary, 0);
    while (unmarked_holders(collector)->first)
        mark_some(collector);
    uint64_t missing = collector->met_newer_ids;
    for (size_t number = 0; number < collector->mark_limit / TEXT_PAGE_IDS; number++) {
        uint64_t present = dictionary_slot(dictionary, number).present;
        missing |= collector->marks[number] & ~present;
        if (present & ~collector->marks[number])
            collector->dropped += (uint64_t)__builtin_popcountll(present & ~collector->marks[number]);
    }
    drop_marks(collector);
    enter(collector, PASS_NONE);
    collector->suspects_garbage = suspects_garbage;
    return !missing;
}
