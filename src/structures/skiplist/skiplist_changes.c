/* Changes to a skiplist. A leaf that outgrows its limits is split, and a sparse one joins a neighbour.
 * In both, only the smaller part changes its leaf number, and so its pairs in the index. */
#include "structures/skiplist/skiplist.h"

enum {
    MOST_ENTRIES = LEAF_MAX_COUNT + 1, /* a leaf is split after the insertion that overfills it */
    FULL_EIGHTHS = 8,
    MERGED_EIGHTHS = 6,
    SPARSE_EIGHTHS = 2,
    END_ROOM_DIVISOR = 16,
    REMOVAL_WORK = 15
};

struct slice skiplist_make_reference(struct skiplist *list, struct slice member, uint32_t hash,
                                     uint8_t room[ZIPLIST_REFERENCE_SIZE])
{
    room[0] = PACKED_NEVER_FIRST;
    store_u32(room + 1, overflow_create(skiplist_owner(list), member));
    store_u32(room + TEXT_REFERENCE_SIZE, hash);
    list->overflow_size += overflow_footprint(member.size);
    return slice_of(room, ZIPLIST_REFERENCE_SIZE);
}

void skiplist_release_overflow(struct skiplist *list, const struct ziplist *block, size_t first, size_t count)
{
    if (list->overflow_size == 0)
        return;
    struct series members = ziplist_members(block);
    for (struct column_position at = series_seek(&members, first); at.index < first + count;
         series_advance(&members, &at))
        if (series_is_reference(&members, at))
            list->overflow_size -= overflow_footprint(
                overflow_discard(skiplist_owner(list), series_cell(&members, at).data + 1));
}

struct page *skiplist_pack_leaf(struct page_maker maker, uint32_t leaf, struct ziplist_entries entries)
{
    struct ziplist_shape shape;
    struct page *page = page_make(maker, PAGE_SKIPLIST, LEAF_HEADER_SIZE + ziplist_measure(entries, &shape));
    store_u32(page->bytes, leaf);
    ziplist_pack(page->bytes + LEAF_HEADER_SIZE, entries, &shape);
    return page;
}

/* Takes note of a change to a leaf, which may have moved its page. */
static inline void note_changed(struct skiplist *list, uint32_t leaf, struct page *page)
{
    if (page != levels_page(&list->levels, leaf))
        levels_set_page(&list->levels, skiplist_owner(list), leaf, page);
    levels_refresh(&list->levels, skiplist_owner(list), leaf);
}

static void replace_leaf(struct skiplist *list, uint32_t leaf, struct ziplist_entries entries)
{
    struct page *old = levels_page(&list->levels, leaf);
    note_changed(list, leaf, skiplist_pack_leaf(skiplist_maker(list), leaf, entries));
    page_destroy(list->index.heap, old);
}

void skiplist_prefetch_pairs(const struct skiplist *list, uint32_t hash)
{
    if (list->index.total == 0)
        return;
    const struct trie_slot *slot = trie_find(&list->index.trie, hash);
    size_t likely = (hash & (((uint64_t)1 << slot->bits) - 1)) * slot->size_hint >> slot->bits;
    prefetch_line(slot->page);
    for (size_t at = likely - MIN(likely, CACHE_LINE); at < (size_t)slot->size_hint + CACHE_LINE;
         at += CACHE_LINE)
        prefetch_line(slot->page->bytes + at);
}

/* Hashes a run of a leaf's members, and starts loading their pairs. */
static void hash_run(const struct skiplist *list, uint32_t leaf, size_t first, size_t count, uint32_t *hashes)
{
    struct ziplist block = levels_block(&list->levels, leaf);
    ziplist_hashes(&block, list->index.heap, first, count, hashes);
    for (size_t i = 0; i < count; i++)
        hash_index_prefetch(&list->index, hashes[i]);
}

/* Every member of the leaf is in the index under `from`; puts them under `to`. */
static void reindex(struct skiplist *list, uint32_t leaf, uint32_t from, uint32_t to)
{
    uint32_t hashes[MOST_ENTRIES];
    size_t count = levels_block(&list->levels, leaf).count;
    hash_run(list, leaf, 0, count, hashes);
    for (size_t i = 0; i < count; i++)
        hash_index_move(&list->index, (struct index_pair){hashes[i], from}, to);
}

static uint32_t add_leaf(struct skiplist *list, struct ziplist_entries entries, uint32_t beside,
                         bool following)
{
    uint32_t leaf = list->levels.leaf_count;
    levels_extend(&list->levels, skiplist_owner(list), leaf + 1);
    levels_set_page(&list->levels, skiplist_owner(list), leaf,
                    skiplist_pack_leaf(skiplist_maker(list), leaf, entries));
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
    if (leaf_fits(count, levels_page(&list->levels, leaf)->size, FULL_EIGHTHS))
        return;
    /* A list that grows at either end leaves nearly full leaves behind. In full ones, any later insertion
     * would split a leaf, and so change many pages of the index. */
    bool following = newest > 0;
    uint32_t neighbour;
    bool at_end =
        (newest == 0 || newest == count - 1) && !levels_neighbour(&list->levels, leaf, following, &neighbour);
    size_t moved = at_end ? 1 + count / END_ROOM_DIVISOR : count / 2;
    struct ziplist_entries entries = ziplist_unpack(&block, 1);
    uint32_t added =
        add_leaf(list, ziplist_entries_part(entries, following ? count - moved : 0, moved), leaf, following);
    replace_leaf(list, leaf, ziplist_entries_part(entries, following ? 0 : moved, count - moved));
    ziplist_entries_free(entries);
    reindex(list, added, leaf, added);
}

static bool merge_with_neighbour(struct skiplist *list, uint32_t leaf, bool following)
{
    uint32_t neighbour;
    if (!levels_neighbour(&list->levels, leaf, following, &neighbour))
        return false;
    struct ziplist blocks[] = {levels_block(&list->levels, following ? leaf : neighbour),
                               levels_block(&list->levels, following ? neighbour : leaf)};
    size_t size =
        (size_t)levels_page(&list->levels, leaf)->size + levels_page(&list->levels, neighbour)->size;
    if (!leaf_fits(blocks[0].count + blocks[1].count, size, MERGED_EIGHTHS))
        return false;
    reindex(list, leaf, leaf, neighbour);
    struct ziplist_entries entries = ziplist_unpack(blocks, COUNT_OF(blocks));
    replace_leaf(list, neighbour, entries);
    ziplist_entries_free(entries);
    drop_leaf(list, leaf);
    return true;
}

static void merge_if_sparse(struct skiplist *list, uint32_t leaf)
{
    if (leaf_fits(levels_block(&list->levels, leaf).count, levels_page(&list->levels, leaf)->size,
                  SPARSE_EIGHTHS) &&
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
static size_t insert_entry(struct skiplist *list, uint32_t leaf, const struct ziplist_bound *bound,
                           const struct ziplist_entry *entry)
{
    struct ziplist block = levels_block(&list->levels, leaf);
    size_t index = ziplist_rank(&block, list->index.heap, bound);
    struct ziplist_insertion insertion;
    ziplist_prepare(&block, entry, &insertion);
    struct page *page = levels_page(&list->levels, leaf);
    size_t size = leaf_block(page).size;
    page = page_resize(list->index.heap, page, LEAF_HEADER_SIZE + insertion.room);
    ziplist_insert(page->bytes + LEAF_HEADER_SIZE, size, index, entry, &insertion.shape);
    if (insertion.size < insertion.room)
        page = page_resize(list->index.heap, page, LEAF_HEADER_SIZE + insertion.size);
    note_changed(list, leaf, page);
    return index;
}

/* Some of the leaf's entries must remain. */
static void remove_entries(struct skiplist *list, uint32_t leaf, size_t first, size_t count)
{
    struct page *page = page_touch(list->index.heap, levels_page(&list->levels, leaf));
    size_t size = ziplist_remove(page->bytes + LEAF_HEADER_SIZE, page->size - LEAF_HEADER_SIZE, first, count);
    note_changed(list, leaf, page_resize(list->index.heap, page, LEAF_HEADER_SIZE + size));
}

static void add_entry(struct skiplist *list, const struct ziplist_bound *bound,
                      const struct ziplist_entry *entry, uint32_t hash)
{
    if (list->levels.leaf_count == 0) {
        struct ziplist_entry only = *entry;
        hash_index_add(&list->index,
                       (struct index_pair){hash, add_leaf(list, ziplist_entries_of(&only), 0, true)});
        return;
    }
    uint32_t leaf = leaf_for(list, bound);
    skiplist_prefetch_pairs(list, hash);
    size_t index = insert_entry(list, leaf, bound, entry);
    hash_index_add(&list->index, (struct index_pair){hash, leaf});
    split_if_full(list, leaf, index);
}

/* Takes a run out of a leaf and the index, and leaves its overflow pages alone. */
static void take_run(struct skiplist *list, uint32_t leaf, size_t first, size_t count, const uint32_t *hashes)
{
    bool empties = count == levels_block(&list->levels, leaf).count;
    /* The pairs load meanwhile. */
    if (!empties)
        remove_entries(list, leaf, first, count);
    for (size_t i = 0; i < count; i++)
        hash_index_remove(&list->index, (struct index_pair){hashes[i], leaf});
    if (empties)
        drop_leaf(list, leaf);
    else
        merge_if_sparse(list, leaf);
}

void skiplist_insert(struct skiplist *list, struct slice member, uint32_t hash, uint64_t key)
{
    struct text_room room;
    struct zset_member sought = zset_member_of(member, &room);
    struct slice item =
        sought.item.size ? sought.item : skiplist_make_reference(list, member, hash, room.bytes);
    add_entry(list, &(struct ziplist_bound){.key = key, .member = &sought},
              &(struct ziplist_entry){key, item, (uint8_t)hash}, hash);
}

void skiplist_rescore(struct skiplist *list, struct skiplist_spot spot, struct slice member, uint32_t hash,
                      uint64_t key)
{
    struct ziplist block = levels_block(&list->levels, spot.leaf);
    /* An entry at either end of its leaf has a neighbour in another. */
    if (spot.index > 0 && spot.index + 1 < block.count && ziplist_key_fits(&block, spot.index, key)) {
        struct page *page = page_touch(list->index.heap, levels_page(&list->levels, spot.leaf));
        ziplist_set_key(page->bytes + LEAF_HEADER_SIZE, leaf_block(page).size, spot.index, key);
        note_changed(list, spot.leaf, page);
        return;
    }
    levels_prefetch_leaf(&list->levels, spot.leaf);
    struct series members = ziplist_members(&block);
    struct text_room room;
    struct ziplist_entry entry = {
        key, series_copy_item(&members, series_seek(&members, spot.index), room.bytes), (uint8_t)hash};
    struct zset_member sought = {member, item_is_reference(entry.item) ? (struct slice){0} : entry.item};
    struct ziplist_bound bound = {.key = key, .member = &sought};
    if (block.count == 1) {
        take_run(list, spot.leaf, 0, 1, &hash);
        add_entry(list, &bound, &entry, hash);
        return;
    }
    /* The new leaf loads while the old one is changed. Taking the entry out first cannot make the
     * choice wrong: at worst the entry becomes that leaf's first. */
    uint32_t leaf = leaf_for(list, &bound);
    remove_entries(list, spot.leaf, spot.index, 1);
    if (leaf != spot.leaf)
        hash_index_move(&list->index, (struct index_pair){hash, spot.leaf}, leaf);
    split_if_full(list, leaf, insert_entry(list, leaf, &bound, &entry));
    if (leaf != spot.leaf)
        merge_if_sparse(list, spot.leaf);
}

void skiplist_remove(struct skiplist *list, struct skiplist_spot spot, uint32_t hash)
{
    levels_prefetch_leaf(&list->levels, spot.leaf);
    skiplist_prefetch_pairs(list, hash);
    struct ziplist block = levels_block(&list->levels, spot.leaf);
    skiplist_release_overflow(list, &block, spot.index, 1);
    take_run(list, spot.leaf, spot.index, 1, &hash);
}

void skiplist_remove_ranks(struct skiplist *list, uint64_t first, uint64_t count,
                           const uint32_t *known_hashes, struct job *job)
{
    while (count > 0) {
        size_t index;
        uint32_t leaf = levels_select(&list->levels, first, &index);
        struct ziplist block = levels_block(&list->levels, leaf);
        size_t run = MIN(count, block.count - index);
        uint32_t hashes[MOST_ENTRIES];
        if (!known_hashes)
            hash_run(list, leaf, index, run, hashes);
        skiplist_release_overflow(list, &block, index, run);
        take_run(list, leaf, index, run, known_hashes ? known_hashes : hashes);
        if (known_hashes)
            known_hashes += run;
        count -= run;
        job_spend(job, run * REMOVAL_WORK);
    }
}
