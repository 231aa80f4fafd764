/* Changes to a skiplist. A leaf that outgrows its limits is split, and a sparse one joins a neighbour.
 * In both, only the smaller part changes its leaf number, and so its pairs in the index. */
#include "structures/skiplist/skiplist.h"

enum {
    MAX_ITEMS = LEAF_MAX_COUNT + 1, /* a leaf is split after the insertion that overfills it */
    SPARSE_DIVISOR = 4,
    REMOVAL_WORK = 15
};

struct ziplist_item skiplist_make_item(struct skiplist *list, struct slice member, uint32_t hash,
                                       uint64_t key, uint8_t reference[ZIPLIST_REFERENCE_SIZE])
{
    if (member.size <= ZIPLIST_MAX_INLINE)
        return ziplist_item_of(key, member, hash);
    store_u32(reference, overflow_create(skiplist_owner(list), member));
    store_u32(reference + sizeof(uint32_t), hash);
    list->overflow_size += overflow_footprint(member.size);
    return (struct ziplist_item){key, reference, ZIPLIST_REFERENCE, (uint8_t)hash};
}

void skiplist_release_overflow(struct skiplist *list, const struct ziplist *block, size_t first, size_t count)
{
    if (list->overflow_size == 0)
        return;
    for (struct ziplist_position at = ziplist_seek(block, first); at.index < first + count;
         ziplist_advance(block, &at)) {
        if (block->sizes[at.index] != ZIPLIST_REFERENCE)
            continue;
        uint32_t overflow = load_u32(block->members + at.offset);
        list->overflow_size -= overflow_footprint(overflow_bytes(list->index.heap, overflow).size);
        overflow_destroy(skiplist_owner(list), overflow);
    }
}

struct page *skiplist_pack_leaf(struct page_maker maker, uint32_t leaf, const struct ziplist_item *items,
                                size_t count)
{
    struct ziplist_frame frame;
    size_t size = LEAF_HEADER_SIZE + ziplist_measure(items, count, &frame);
    struct page *page = page_make(maker, PAGE_SKIPLIST, size);
    store_u32(page->bytes, leaf);
    ziplist_pack(page->bytes + LEAF_HEADER_SIZE, items, count, frame);
    return page;
}

/* Takes note of a change to a leaf, which may have moved its page. */
static inline void note_changed(struct skiplist *list, uint32_t leaf, struct page *page)
{
    if (page != levels_page(&list->levels, leaf))
        levels_set_page(&list->levels, skiplist_owner(list), leaf, page);
    levels_refresh(&list->levels, skiplist_owner(list), leaf);
}

/* The items may lie in the old page. */
static void replace_leaf(struct skiplist *list, uint32_t leaf, const struct ziplist_item *items, size_t count)
{
    struct page *old = levels_page(&list->levels, leaf);
    note_changed(list, leaf, skiplist_pack_leaf(skiplist_maker(list), leaf, items, count));
    page_destroy(list->index.heap, old);
}

/* Hashes a run of a leaf's members, and starts loading their pairs. */
static void hash_run(const struct skiplist *list, uint32_t leaf, size_t first, size_t count, uint32_t *hashes)
{
    struct ziplist block = levels_block(&list->levels, leaf);
    struct ziplist_position at = ziplist_seek(&block, first);
    for (size_t i = 0; i < count; i++, ziplist_advance(&block, &at)) {
        hashes[i] = ziplist_hash(&block, list->index.heap, at);
        hash_index_prefetch(&list->index, hashes[i]);
    }
}

/* Every member of the leaf is in the index under `from`; puts them under `to`. */
static void reindex(struct skiplist *list, uint32_t leaf, uint32_t from, uint32_t to)
{
    uint32_t hashes[MAX_ITEMS];
    size_t count = levels_block(&list->levels, leaf).count;
    hash_run(list, leaf, 0, count, hashes);
    for (size_t i = 0; i < count; i++)
        hash_index_move(&list->index, (struct index_pair){hashes[i], from}, to);
}

static uint32_t add_leaf(struct skiplist *list, const struct ziplist_item *items, size_t count,
                         uint32_t beside, bool following)
{
    uint32_t leaf = list->levels.leaf_count;
    levels_extend(&list->levels, skiplist_owner(list), leaf + 1);
    levels_set_page(&list->levels, skiplist_owner(list), leaf,
                    skiplist_pack_leaf(skiplist_maker(list), leaf, items, count));
    levels_link(&list->levels, skiplist_owner(list), leaf, beside, following);
    return leaf;
}

/* For a leaf that the index no longer names. Numbers are kept without gaps, so that the tables by
 * number shrink with the list. */
static void drop_leaf(struct skiplist *list, uint32_t leaf)
{
    page_destroy(list->index.heap, levels_page(&list->levels, leaf));
    levels_unlink(&list->levels, skiplist_owner(list), leaf);
    uint32_t last = list->levels.leaf_count;
    if (leaf == last)
        return;
    struct page *page = page_touch(list->index.heap, levels_page(&list->levels, leaf));
    store_u32(page->bytes, leaf);
    levels_set_page(&list->levels, skiplist_owner(list), leaf, page);
    reindex(list, leaf, last, leaf);
}

/* `newest` is the index of the entry that was just inserted. */
static void split_if_full(struct skiplist *list, uint32_t leaf, size_t newest)
{
    struct ziplist block = levels_block(&list->levels, leaf);
    size_t count = block.count;
    if (count <= LEAF_MAX_COUNT && levels_page(&list->levels, leaf)->size <= LEAF_MAX_SIZE)
        return;
    /* A list that grows at either end leaves full leaves behind. */
    bool following = newest > 0;
    uint32_t neighbour;
    bool at_end =
        (newest == 0 || newest == count - 1) && !levels_neighbour(&list->levels, leaf, following, &neighbour);
    size_t moved = at_end ? 1 : count / 2;
    struct ziplist_item items[MAX_ITEMS];
    ziplist_unpack(&block, items);
    uint32_t added = add_leaf(list, following ? items + count - moved : items, moved, leaf, following);
    replace_leaf(list, leaf, following ? items : items + moved, count - moved);
    reindex(list, added, leaf, added);
}

static bool merge_with_neighbour(struct skiplist *list, uint32_t leaf, bool following)
{
    uint32_t neighbour;
    if (!levels_neighbour(&list->levels, leaf, following, &neighbour))
        return false;
    struct ziplist first = levels_block(&list->levels, following ? leaf : neighbour);
    struct ziplist second = levels_block(&list->levels, following ? neighbour : leaf);
    size_t count = first.count + second.count;
    size_t size =
        (size_t)levels_page(&list->levels, leaf)->size + levels_page(&list->levels, neighbour)->size;
    if (count > LEAF_MAX_COUNT * 3 / 4 || size > LEAF_MAX_SIZE * 3 / 4)
        return false;
    reindex(list, leaf, leaf, neighbour);
    struct ziplist_item items[MAX_ITEMS];
    ziplist_unpack(&first, items);
    ziplist_unpack(&second, items + first.count);
    replace_leaf(list, neighbour, items, count);
    drop_leaf(list, leaf);
    return true;
}

static void merge_if_sparse(struct skiplist *list, uint32_t leaf)
{
    if (levels_block(&list->levels, leaf).count < LEAF_MAX_COUNT / SPARSE_DIVISOR &&
        levels_page(&list->levels, leaf)->size < LEAF_MAX_SIZE / SPARSE_DIVISOR &&
        !merge_with_neighbour(list, leaf, true))
        merge_with_neighbour(list, leaf, false);
}

static uint32_t leaf_for(const struct skiplist *list, const struct ziplist_bound *bound)
{
    uint64_t first_rank;
    uint32_t leaf = levels_find(&list->levels, list->index.heap, bound, &first_rank);
    levels_prefetch_leaf(&list->levels, leaf);
    return leaf;
}

/* Returns the entry's index. The leaf may be left overfull. */
static size_t insert_item(struct skiplist *list, uint32_t leaf, const struct ziplist_bound *bound,
                          const struct ziplist_item *item)
{
    struct ziplist block = levels_block(&list->levels, leaf);
    size_t index = ziplist_rank(&block, list->index.heap, bound);
    struct ziplist_frame frame;
    size_t size = levels_page(&list->levels, leaf)->size;
    size_t growth = ziplist_growth(&block, item, &frame);
    struct page *page = page_resize(list->index.heap, levels_page(&list->levels, leaf), size + growth);
    ziplist_insert(page->bytes + LEAF_HEADER_SIZE, size - LEAF_HEADER_SIZE, index, item, frame);
    note_changed(list, leaf, page);
    return index;
}

/* Some of the leaf's entries must remain. */
static void remove_items(struct skiplist *list, uint32_t leaf, size_t first, size_t count)
{
    struct page *page = page_touch(list->index.heap, levels_page(&list->levels, leaf));
    size_t size = ziplist_remove(page->bytes + LEAF_HEADER_SIZE, page->size - LEAF_HEADER_SIZE, first, count);
    note_changed(list, leaf, page_resize(list->index.heap, page, LEAF_HEADER_SIZE + size));
}

static void add_item(struct skiplist *list, const struct ziplist_bound *bound,
                     const struct ziplist_item *item, uint32_t hash)
{
    if (list->levels.leaf_count == 0) {
        hash_index_add(&list->index, (struct index_pair){hash, add_leaf(list, item, 1, 0, true)});
        return;
    }
    uint32_t leaf = leaf_for(list, bound);
    hash_index_add(&list->index, (struct index_pair){hash, leaf});
    split_if_full(list, leaf, insert_item(list, leaf, bound, item));
}

/* Takes a run out of a leaf and the index, and leaves its overflow pages alone. */
static void take_run(struct skiplist *list, uint32_t leaf, size_t first, size_t count, const uint32_t *hashes)
{
    for (size_t i = 0; i < count; i++)
        hash_index_remove(&list->index, (struct index_pair){hashes[i], leaf});
    if (count == levels_block(&list->levels, leaf).count) {
        drop_leaf(list, leaf);
        return;
    }
    remove_items(list, leaf, first, count);
    merge_if_sparse(list, leaf);
}

void skiplist_insert(struct skiplist *list, struct slice member, uint32_t hash, uint64_t key)
{
    uint8_t reference[ZIPLIST_REFERENCE_SIZE];
    struct ziplist_item item = skiplist_make_item(list, member, hash, key, reference);
    add_item(list, &(struct ziplist_bound){.key = key, .member = &member}, &item, hash);
}

void skiplist_rescore(struct skiplist *list, struct skiplist_spot spot, struct slice member, uint32_t hash,
                      uint64_t key)
{
    levels_prefetch_leaf(&list->levels, spot.leaf);
    struct ziplist block = levels_block(&list->levels, spot.leaf);
    struct ziplist_item item = ziplist_item_of(key, member, hash);
    uint8_t reference[ZIPLIST_REFERENCE_SIZE];
    if (member.size > ZIPLIST_MAX_INLINE) {
        memcpy(reference, block.members + ziplist_seek(&block, spot.index).offset, sizeof reference);
        item.stored = reference;
        item.size = ZIPLIST_REFERENCE;
    }
    struct ziplist_bound bound = {.key = key, .member = &member};
    if (block.count == 1) {
        take_run(list, spot.leaf, 0, 1, &hash);
        add_item(list, &bound, &item, hash);
        return;
    }
    /* The new leaf loads while the old one is changed. Taking the entry out first cannot make the
     * choice wrong: at worst the entry becomes that leaf's first. */
    uint32_t leaf = leaf_for(list, &bound);
    remove_items(list, spot.leaf, spot.index, 1);
    if (leaf != spot.leaf)
        hash_index_move(&list->index, (struct index_pair){hash, spot.leaf}, leaf);
    split_if_full(list, leaf, insert_item(list, leaf, &bound, &item));
    if (leaf != spot.leaf)
        merge_if_sparse(list, spot.leaf);
}

void skiplist_remove(struct skiplist *list, struct skiplist_spot spot, uint32_t hash)
{
    levels_prefetch_leaf(&list->levels, spot.leaf);
    struct ziplist block = levels_block(&list->levels, spot.leaf);
    skiplist_release_overflow(list, &block, spot.index, 1);
    take_run(list, spot.leaf, spot.index, 1, &hash);
}

void skiplist_remove_ranks(struct skiplist *list, uint64_t first, uint64_t count, struct job *job)
{
    while (count > 0) {
        size_t index;
        uint32_t leaf = levels_select(&list->levels, first, &index);
        struct ziplist block = levels_block(&list->levels, leaf);
        size_t run = MIN(count, block.count - index);
        uint32_t hashes[MAX_ITEMS];
        hash_run(list, leaf, index, run, hashes);
        skiplist_release_overflow(list, &block, index, run);
        take_run(list, leaf, index, run, hashes);
        count -= run;
        job_spend(job, run * REMOVAL_WORK);
    }
}
