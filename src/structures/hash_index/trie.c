#include "structures/hash_index/trie.h"

enum {
    SHRINK_FACTOR = 4,
    SLOT_SIZE = sizeof(struct trie_slot),
    FORK_SIZE = 2 * SLOT_SIZE
};

static void free_forks(struct trie *trie, struct page_owner owner, const struct trie_slot *slot)
{
    if (!slot || !slot->forked)
        return;
    free_forks(trie, owner, &slot->halves[0]);
    free_forks(trie, owner, &slot->halves[1]);
    node_free(owner, slot->halves, FORK_SIZE);
    trie->fork_count--;
}

/* The slot, for changing, that stands for 2^bits hashes from `first` or is a part of them. */
static struct trie_slot *touch_slot(struct trie *trie, struct page_owner owner, uint64_t first, unsigned bits)
{
    struct trie_slot *slot = block_table_touch(&trie->table, owner, first >> trie->slot_bits, SLOT_SIZE);
    for (unsigned slot_bits = trie->slot_bits; slot_bits > bits;
         slot = &slot->halves[first >> --slot_bits & 1]) {
        if (slot->forked) {
            slot->halves = node_touch(owner, slot->halves, FORK_SIZE);
            continue;
        }
        struct trie_slot *halves = node_allocate(owner, FORK_SIZE);
        halves[0] = halves[1] = *slot;
        *slot = (struct trie_slot){.halves = halves, .forked = true};
        trie->fork_count++;
    }
    return slot;
}

static void fill(struct trie *trie, struct page_owner owner, uint64_t first, struct trie_slot content)
{
    uint64_t end = first + ((uint64_t)1 << content.bits);
    for (; first < end; first += (uint64_t)1 << trie->slot_bits) {
        struct trie_slot *slot = touch_slot(trie, owner, first, content.bits);
        free_forks(trie, owner, slot);
        *slot = content;
    }
}

void trie_place(struct trie *trie, struct page_owner owner, uint64_t first, unsigned bits, struct page *page)
{
    fill(trie, owner, first,
         (struct trie_slot){.page = page, .size_hint = (uint16_t)page->size, .bits = (uint8_t)bits});
}

/* Fills a new table. It touches each block once, since this goes through all the pages in one step. */
static void copy_pages(struct trie *copy, struct page_owner owner, const struct trie *trie)
{
    for (size_t i = 0; i < copy->table.capacity; i += BLOCK_ITEMS)
        block_table_touch(&copy->table, owner, i, SLOT_SIZE);
    for (uint64_t first = 0; first < HASH_LIMIT;) {
        struct trie_slot content = *trie_find(trie, first);
        if (content.bits < copy->slot_bits)
            fill(copy, owner, first, content);
        else
            *trie_table_slot(copy, first) = content;
        first += (uint64_t)1 << MIN(content.bits, copy->slot_bits);
    }
}

void trie_fit(struct trie *trie, struct page_owner owner, size_t page_count)
{
    size_t slot_count = trie->table.capacity;
    if (page_count <= slot_count && page_count * SHRINK_FACTOR > slot_count)
        return;
    struct trie fitted = {.slot_bits = HASH_BITS};
    while (HASH_LIMIT >> fitted.slot_bits < page_count)
        fitted.slot_bits--;
    block_table_resize(&fitted.table, owner, HASH_LIMIT >> fitted.slot_bits, SLOT_SIZE);
    if (slot_count > 0)
        copy_pages(&fitted, owner, trie);
    trie_clear(trie, owner);
    *trie = fitted;
}

void trie_clear(struct trie *trie, struct page_owner owner)
{
    for (size_t i = 0; trie->fork_count > 0 && i < trie->table.capacity; i++)
        free_forks(trie, owner, block_table_find(&trie->table, i, SLOT_SIZE));
    block_table_clear(&trie->table, owner, SLOT_SIZE, NULL);
    *trie = (struct trie){0};
}

size_t trie_footprint(const struct trie *trie)
{
    return block_table_footprint(&trie->table, SLOT_SIZE) + (size_t)trie->fork_count * FORK_SIZE;
}
