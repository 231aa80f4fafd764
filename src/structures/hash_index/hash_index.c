#include "structures/hash_index/hash_index.h"

#include "base/memory.h"
#include "base/require.h"

enum {
    BUILT_COUNT = PAIRS_MAX_COUNT * 15 / 16,
    JOINED_COUNT = PAIRS_MAX_COUNT / 2,
    JOIN_INTERVAL = 16, /* a shrinking page looks at its other half only so often */
    PAGE_WORK = 20
};

static void add_page(struct hash_index *index, struct page *page)
{
    struct pairs pairs = pairs_of(page);
    trie_place(&index->trie, hash_index_owner(index), pairs.first, pairs.bits, page);
    index->page_count++;
}

/* Its range must get another page. */
static void drop_page(struct hash_index *index, struct page *page)
{
    page_destroy(index->heap, page);
    index->page_count--;
}

/* Gives a range its pairs, in halves if they are too many for a page. */
static void add_range(struct hash_index *index, uint64_t first, unsigned bits, const struct index_pair *pairs,
                      size_t count)
{
    if (count <= PAIRS_MAX_COUNT) {
        add_page(index, pairs_pack(index->heap, index->owner, first, bits, pairs, count));
        return;
    }
    REQUIRE(bits > 0); /* without the hash key, nobody can find so many members with one hash */
    uint64_t middle = first + ((uint64_t)1 << (bits - 1));
    size_t lower = 0;
    while (lower < count && pairs[lower].hash < middle)
        lower++;
    add_range(index, first, bits - 1, pairs, lower);
    add_range(index, middle, bits - 1, pairs + lower, count - lower);
}

static void repack(struct hash_index *index, struct page *page, const struct index_pair *unpacked,
                   size_t count)
{
    struct pairs old = pairs_of(page);
    drop_page(index, page);
    add_range(index, old.first, old.bits, unpacked, count);
    trie_fit(&index->trie, hash_index_owner(index), index->page_count);
}

/* A page that has stayed in place is not shared, and so neither is its slot. */
static void note_changed(struct hash_index *index, struct trie_slot *slot, struct page *page)
{
    if (page == slot->page)
        slot->size_hint = (uint16_t)page->size;
    else
        trie_place(&index->trie, hash_index_owner(index), pairs_of(page).first, slot->bits, page);
}

void hash_index_add(struct hash_index *index, struct index_pair pair)
{
    if (index->total++ == 0) {
        trie_fit(&index->trie, hash_index_owner(index), 1);
        add_range(index, 0, HASH_BITS, &pair, 1);
        return;
    }
    struct trie_slot *slot = trie_find(&index->trie, pair.hash);
    struct pairs pairs = pairs_of(slot->page);
    size_t at = pairs_rank(&pairs, pair.hash);
    if (pairs.count < PAIRS_MAX_COUNT && pairs_fit(&pairs, pair.number)) {
        note_changed(index, slot, pairs_insert(index->heap, slot->page, at, pair));
        return;
    }
    struct index_pair unpacked[PAIRS_MAX_COUNT + 1];
    pairs_unpack(slot->page, unpacked);
    memmove(unpacked + at + 1, unpacked + at, (pairs.count - at) * sizeof *unpacked);
    unpacked[at] = pair;
    repack(index, slot->page, unpacked, pairs.count + 1);
}

/* The count if the pair is not there. */
static size_t position_of(const struct pairs *pairs, struct index_pair pair)
{
    for (size_t at = pairs_rank(pairs, pair.hash); at < pairs->count && pairs_at(pairs, at).hash == pair.hash;
         at++)
        if (pairs_at(pairs, at).number == pair.number)
            return at;
    return pairs->count;
}

/* Joins the hash's page with the other half of the range above, if that is one page and both are sparse. */
static bool join_halves(struct hash_index *index, uint32_t hash)
{
    unsigned bits = trie_find(&index->trie, hash)->bits;
    if (bits == HASH_BITS)
        return false;
    uint64_t half = (uint64_t)1 << bits;
    uint64_t first = hash & ~(2 * half - 1);
    struct trie_slot lower = *trie_find(&index->trie, first);
    struct trie_slot upper = *trie_find(&index->trie, first + half);
    if (lower.bits != upper.bits || pairs_of(lower.page).count + pairs_of(upper.page).count > JOINED_COUNT)
        return false;
    struct index_pair unpacked[JOINED_COUNT];
    size_t count = pairs_unpack(lower.page, unpacked);
    count += pairs_unpack(upper.page, unpacked + count);
    drop_page(index, lower.page);
    drop_page(index, upper.page);
    add_range(index, first, bits + 1, unpacked, count);
    return true;
}

void hash_index_remove(struct hash_index *index, struct index_pair pair)
{
    struct trie_slot *slot = trie_find(&index->trie, pair.hash);
    struct pairs pairs = pairs_of(slot->page);
    size_t at = position_of(&pairs, pair);
    if (at == pairs.count)
        return;
    note_changed(index, slot, pairs_remove(index->heap, slot->page, at));
    if (--index->total == 0) {
        hash_index_destroy(index, NULL);
        return;
    }
    size_t left = pairs.count - 1;
    if (left < JOINED_COUNT && left % JOIN_INTERVAL == 0)
        while (join_halves(index, pair.hash))
            trie_fit(&index->trie, hash_index_owner(index), index->page_count);
}

void hash_index_thin(struct hash_index *index, uint32_t hash, const struct index_pair *kept, size_t count)
{
    struct page *page = trie_find(&index->trie, hash)->page;
    index->total -= pairs_of(page).count - count;
    if (index->total == 0) {
        hash_index_destroy(index, NULL);
        return;
    }
    repack(index, page, kept, count);
    while (join_halves(index, hash))
        trie_fit(&index->trie, hash_index_owner(index), index->page_count);
}

void hash_index_move(struct hash_index *index, struct index_pair pair, uint32_t new_number)
{
    struct trie_slot *slot = trie_find(&index->trie, pair.hash);
    struct page *page = slot->page;
    struct pairs pairs = pairs_of(page);
    size_t at = position_of(&pairs, pair);
    if (at == pairs.count)
        return;
    pair.number = new_number;
    if (pairs_fit(&pairs, new_number)) {
        struct page *changed = pairs_replace(index->heap, page, at, pair);
        if (changed != page)
            note_changed(index, slot, changed);
        return;
    }
    struct index_pair unpacked[PAIRS_MAX_COUNT];
    pairs_unpack(page, unpacked);
    unpacked[at] = pair;
    repack(index, page, unpacked, pairs.count);
}

void hash_index_build(struct hash_index *index, const struct sort_item *items, size_t count, struct job *job)
{
    if (count == 0)
        return;
    index->total = count;
    trie_fit(&index->trie, hash_index_owner(index), count / BUILT_COUNT + 1);
    for (uint64_t first = 0; first < HASH_LIMIT;) {
        /* The widest range that can start here and has no more than a page's worth. */
        unsigned bits = (unsigned)__builtin_ctzll(first | HASH_LIMIT);
        while (bits > 0 && count > BUILT_COUNT && items[BUILT_COUNT].key < first + ((uint64_t)1 << bits))
            bits--;
        uint64_t next = first + ((uint64_t)1 << bits);
        struct index_pair pairs[PAIRS_MAX_COUNT];
        size_t taken = 0;
        for (; count > 0 && items->key < next; items++, count--) {
            REQUIRE(taken < PAIRS_MAX_COUNT);
            pairs[taken++] = (struct index_pair){(uint32_t)items->key, (uint32_t)items->value};
        }
        add_range(index, first, bits, pairs, taken);
        first = next;
        job_spend(job, PAGE_WORK + taken);
    }
}

/* Goes through the pages in order, from a `*first` of 0. NULL at the end. */
static struct page *next_page(const struct hash_index *index, uint64_t *first)
{
    if (index->page_count == 0 || *first == HASH_LIMIT)
        return NULL;
    const struct trie_slot *slot = trie_find(&index->trie, *first);
    *first += (uint64_t)1 << slot->bits;
    return slot->page;
}

void hash_index_copy(struct hash_index *copy, const struct hash_index *index, struct job *job)
{
    copy->total = index->total;
    if (index->page_count > 0)
        trie_fit(&copy->trie, hash_index_owner(copy), index->page_count);
    uint64_t first = 0;
    for (const struct page *page; (page = next_page(index, &first));) {
        struct page *twin = page_create(copy->heap, copy->owner, PAGE_HASH_INDEX, page->size);
        memcpy(twin->bytes, page->bytes, page->size);
        add_page(copy, twin);
        job_spend(job, 2 * PAGE_WORK);
    }
}

static void forget_pages(struct hash_index *index)
{
    trie_clear(&index->trie, hash_index_owner(index));
    index->page_count = index->total = 0;
}

void hash_index_destroy(struct hash_index *index, struct job *job)
{
    uint64_t first = 0;
    for (struct page *page; (page = next_page(index, &first));) {
        page_destroy(index->heap, page);
        job_spend(job, PAGE_WORK);
    }
    forget_pages(index);
}

bool hash_index_adopt_unverified(struct hash_index *index)
{
    struct page_list stored = heap_adopt(index->heap, index->owner, PAGE_HASH_INDEX);
    if (stored.count == 0)
        return true;
    struct sort_item *order = memory_allocate(stored.count * sizeof *order);
    for (size_t i = 0; i < stored.count; i++)
        order[i] = (struct sort_item){pairs_of(stored.pages[i]).first, i};
    radix_sort(order, stored.count, NULL);
    trie_fit(&index->trie, hash_index_owner(index), stored.count);
    uint64_t first = 0;
    for (size_t i = 0; i < stored.count; i++) {
        struct pairs pairs = pairs_of(stored.pages[order[i].value]);
        if (pairs.first != first)
            break;
        add_page(index, stored.pages[order[i].value]);
        index->total += pairs.count;
        first = pairs_next_first(&pairs);
    }
    memory_free(order);
    if (index->page_count == stored.count && first == HASH_LIMIT && index->total > 0)
        return true;
    forget_pages(index);
    return false;
}

static struct pair_summary summarize(const struct hash_index *index)
{
    struct pair_summary summary = {0};
    uint64_t first = 0;
    for (const struct page *page; (page = next_page(index, &first));) {
        struct pairs pairs = pairs_of(page);
        for (size_t at = 0; at < pairs.count; at++)
            pair_summary_add(&summary, pairs_at(&pairs, at));
    }
    return summary;
}

bool hash_index_adopt(struct hash_index *index, struct pair_summary expected)
{
    if (!hash_index_adopt_unverified(index))
        return false;
    struct pair_summary found = summarize(index);
    if (found.count == expected.count && found.checksum == expected.checksum &&
        found.number_limit == expected.number_limit)
        return true;
    forget_pages(index);
    return false;
}

uint64_t hash_index_number_limit(const struct hash_index *index)
{
    return summarize(index).number_limit;
}

size_t hash_index_rough_footprint(const struct hash_index *index)
{
    enum {
        SAMPLE_BITS = 4
    };
    if (index->page_count == 0)
        return 0;
    size_t size = 0;
    /* A page that is met in proportion to its range stands for that share of all hashes. */
    for (uint64_t hash = 0; hash < HASH_LIMIT; hash += HASH_LIMIT >> SAMPLE_BITS) {
        const struct trie_slot *slot = trie_find(&index->trie, hash);
        size += page_footprint(slot->page) << (HASH_BITS - slot->bits);
    }
    return (size >> SAMPLE_BITS) + index->trie.table.capacity * sizeof(struct trie_slot);
}

size_t hash_index_footprint(const struct hash_index *index)
{
    size_t size = trie_footprint(&index->trie);
    uint64_t first = 0;
    for (const struct page *page; (page = next_page(index, &first));)
        size += page_footprint(page);
    return size;
}

const char *hash_index_check(const struct hash_index *index)
{
    uint64_t total = 0;
    size_t page_count = 0;
    uint64_t first = 0;
    for (const struct page *page; (page = next_page(index, &first)); page_count++) {
        if (!hash_index_page_valid(page))
            return "a page of the index is malformed";
        struct pairs pairs = pairs_of(page);
        if (pairs_next_first(&pairs) != first || trie_find(&index->trie, first - 1)->page != page)
            return "the trie disagrees with a page of the index";
        total += pairs.count;
    }
    return total == index->total && page_count == index->page_count ? NULL : "the index's totals are wrong";
}
