#include "structures/skiplist/skiplist_trie.h"

#include "base/memory.h"

enum {
    SHRINK_FACTOR = 4
};

static size_t slot_count(const struct trie *trie)
{
    return trie->table ? HASH_LIMIT >> trie->slot_bits : 0;
}

static void free_forks(struct trie *trie, const struct trie_slot *slot)
{
    if (!slot->forked)
        return;
    free_forks(trie, &slot->halves[0]);
    free_forks(trie, &slot->halves[1]);
    memory_free(slot->halves);
    trie->fork_count--;
}

static void fill(struct trie *trie, uint64_t first, struct trie_slot content)
{
    struct trie_slot *slot = &trie->table[first >> trie->slot_bits];
    unsigned bits = trie->slot_bits;
    while (bits > content.bits) {
        if (!slot->forked) {
            struct trie_slot *halves = memory_allocate(2 * sizeof *halves);
            halves[0] = halves[1] = *slot;
            *slot = (struct trie_slot){.halves = halves, .forked = true};
            trie->fork_count++;
        }
        slot = &slot->halves[first >> --bits & 1];
    }
    for (size_t i = 0; i < (size_t)1 << (content.bits - bits); i++) {
        free_forks(trie, &slot[i]);
        slot[i] = content;
    }
}

void trie_place(struct trie *trie, uint64_t first, unsigned bits, struct page *page)
{
    fill(trie, first,
         (struct trie_slot){.page = page, .size_hint = (uint16_t)page->size, .bits = (uint8_t)bits});
}

void trie_fit(struct trie *trie, size_t page_count)
{
    if (page_count <= slot_count(trie) && page_count * SHRINK_FACTOR > slot_count(trie))
        return;
    struct trie fitted = {.slot_bits = HASH_BITS};
    while (HASH_LIMIT >> fitted.slot_bits < page_count)
        fitted.slot_bits--;
    fitted.table = memory_zeroed(HASH_LIMIT >> fitted.slot_bits, sizeof *fitted.table);
    for (uint64_t first = 0; trie->table && first < HASH_LIMIT;) {
        struct trie_slot content = *trie_find(trie, first);
        fill(&fitted, first, content);
        first += (uint64_t)1 << content.bits;
    }
    trie_clear(trie);
    *trie = fitted;
}

void trie_clear(struct trie *trie)
{
    for (size_t i = 0; trie->fork_count > 0 && i < slot_count(trie); i++)
        free_forks(trie, &trie->table[i]);
    memory_free(trie->table);
    *trie = (struct trie){0};
}

size_t trie_footprint(const struct trie *trie)
{
    return (slot_count(trie) + 2 * trie->fork_count) * sizeof(struct trie_slot);
}
