/* The dictionary's own records, shared by its files. */
#pragma once

#include "heap/block_table.h"
#include "structures/dictionary/collector.h"
#include "structures/dictionary/text_page.h"
#include "structures/hash_index/hash_index.h"

/* Leads to a page of texts. All zeros where the ids are all free. */
struct text_slot {
    struct page *page;
    /* As in the page, so that a cell can be found before that is loaded. */
    uint64_t present;
    struct column_shape shape;
};

/* The id that a prefetch found for the text at an address. It is only a guess, so it cannot go stale. */
struct text_hint {
    const uint8_t *address;
    uint32_t id;
};

enum {
    TEXT_HINTS = 256
};

enum pass_stage {
    PASS_NONE,
    PASS_MARKING,
    PASS_SWEEPING, /* of the texts */
    PASS_CLEANING, /* of the index */
    PASS_MOVING,   /* of the pages of texts, after many were freed */
};

struct collector {
    enum pass_stage stage;
    /* Each holder is in one of them. They change roles when a pass begins. */
    struct linked_list holders[2];
    unsigned marked_side;
    struct text_total held; /* by all live sets together */

    /* Since the last pass began, in the units of weight_of. */
    uint64_t added, dropped;
    bool suspects_garbage;
    uint64_t work;              /* of the running pass, or else the last */
    size_t peak_page_footprint; /* since the pages of texts were last moved */

    /* The running pass. */
    uint64_t *marks;     /* a word for each slot */
    uint64_t mark_limit; /* ids from here on are newer, and count as marked */
    bool met_newer_ids;
    bool ran_short;    /* of its allowance. This outlasts the pass. */
    uint64_t position; /* in the first unmarked holder, the slots or the index */
    uint64_t kept_limit;
    size_t dirty_allowance;
};

struct dictionary {
    struct heap *heap;
    struct hash_index index;
    struct block_table slots;
    struct text_total texts;
    uint64_t id_limit; /* above the ids of all texts and pairs */
    size_t first_open; /* no earlier slot has a free id */
    size_t page_footprint, overflow_footprint;

    struct text_hint *hints; /* NULL if frozen */
    struct collector *collector;
};

static inline struct page_owner dictionary_owner(const struct dictionary *dictionary)
{
    return (struct page_owner){dictionary->heap, OWNER_DICTIONARY};
}

static inline struct text_slot dictionary_slot(const struct dictionary *dictionary, size_t number)
{
    const struct text_slot *slot = block_table_find(&dictionary->slots, number, sizeof *slot);
    return slot ? *slot : (struct text_slot){0};
}

static inline size_t dictionary_slot_count(const struct dictionary *dictionary)
{
    return howmany(dictionary->id_limit, TEXT_PAGE_IDS);
}

/* Roughly in proportion to their memory, with 1 for a short text. */
static inline uint64_t weight_of(struct text_total texts)
{
    enum {
        BYTES_A_TEXT = 32
    };
    return texts.count + texts.long_size / BYTES_A_TEXT;
}

static inline void collector_mark(struct collector *collector, uint32_t id)
{
    if (id < collector->mark_limit)
        collector->marks[id / TEXT_PAGE_IDS] |= text_page_bit(id);
}

/* Puts a page, or NULL, in a slot. `old_footprint` is that of the page before. */
void dictionary_place(struct dictionary *dictionary, size_t number, struct page *page, size_t old_footprint);
