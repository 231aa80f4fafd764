/* Building, copying, adopting, checking and destroying whole skiplists. */
#include "structures/skiplist/skiplist.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"

#include <stdlib.h>

enum {
    /* Built leaves keep some room, so that the next insertions do not split them all. */
    BUILT_EIGHTHS = 7,
    LEAF_WORK = 20,
    HASH_WORK = 2,
};

static void start_builder(struct skiplist_builder *builder, struct skiplist *list, struct sort_item *pairs,
                          size_t capacity, struct job *job)
{
    builder->list = list;
    builder->job = job;
    builder->images = NULL;
    builder->has_only_tags = false;
    builder->pairs = pairs;
    builder->capacity = capacity;
    builder->count = builder->item_count = builder->item_size = builder->leaf_count = 0;
}

void skiplist_build(struct skiplist_builder *builder, struct skiplist *list, size_t count,
                    struct sort_item *scratch, struct job *job)
{
    start_builder(builder, list, scratch, count, job);
}

void skiplist_build_part(struct skiplist_builder *builder, const struct skiplist_builder *whole, size_t rank,
                         struct buffer *images, struct job *job)
{
    start_builder(builder, whole->list, whole->pairs + rank, whole->capacity - rank, job);
    builder->images = images;
    builder->has_only_tags = whole->has_only_tags;
}

static void append_leaf(struct skiplist *list, uint32_t leaf, struct page *page)
{
    struct page_owner owner = skiplist_owner(list);
    levels_extend(&list->levels, owner, leaf + 1);
    levels_set_page(&list->levels, owner, leaf, page);
    levels_link(&list->levels, owner, leaf, leaf - 1, true);
}

/* The members of a leaf unpack faster together than each did alone. */
static void hash_last_leaf(struct skiplist_builder *builder, const struct page *page)
{
    uint32_t hashes[LEAF_MAX_COUNT];
    struct ziplist block = ziplist_of(leaf_block(page));
    ziplist_hashes(&block, builder->list->index.heap, 0, block.count, hashes);
    struct sort_item *pairs = builder->pairs + builder->count - block.count;
    for (size_t i = 0; i < block.count; i++)
        pairs[i].key = hashes[i];
}

static void end_leaf(struct skiplist_builder *builder)
{
    if (builder->item_count == 0)
        return;
    uint32_t leaf = builder->leaf_count++;
    struct page *page = skiplist_pack_leaf(
        (struct page_maker){skiplist_owner(builder->list), builder->images}, leaf,
        (struct ziplist_entries){builder->keys, builder->items, builder->tags, builder->item_count});
    if (builder->has_only_tags)
        hash_last_leaf(builder, page);
    if (!builder->images)
        append_leaf(builder->list, leaf, page);
    builder->item_count = builder->item_size = 0;
}

void skiplist_builder_add(struct skiplist_builder *builder, struct slice item, uint32_t hash, uint64_t key)
{
    REQUIRE(builder->count < builder->capacity);
    builder->pairs[builder->count++] = (struct sort_item){hash, builder->leaf_count};
    size_t at = builder->item_count++;
    builder->keys[at] = key;
    builder->items[at] = item;
    builder->tags[at] = (uint8_t)hash;
    /* Its tag and score are taken to cost what the prefix saves. */
    builder->item_size += item.size;
    if (!leaf_fits(builder->item_count + 1, builder->item_size + item.size, BUILT_EIGHTHS))
        end_leaf(builder);
    job_spend(builder->job, 1 + HASH_WORK * (size_t)builder->has_only_tags + work_of_bytes(item.size));
}

void skiplist_builder_add_long(struct skiplist_builder *builder, struct slice member, uint32_t hash,
                               uint64_t key)
{
    REQUIRE(!builder->images);
    uint8_t *room = builder->references[builder->item_count];
    skiplist_builder_add(builder, skiplist_make_reference(builder->list, member, hash, room), hash, key);
    job_spend(builder->job, work_of_bytes(member.size));
}

/* The part has numbered its leaves from 0. */
void skiplist_builder_add_part(struct skiplist_builder *whole, const struct buffer *images, size_t count)
{
    end_leaf(whole);
    for (size_t i = 0; i < count; i++)
        whole->pairs[whole->count + i].value += whole->leaf_count;
    whole->count += count;
    const struct page *image;
    for (size_t at = 0; (image = page_image_next(images, &at));) {
        struct page *page = page_from_image(skiplist_owner(whole->list), image);
        store_u32(page->bytes, whole->leaf_count);
        append_leaf(whole->list, whole->leaf_count++, page);
        job_spend(whole->job, LEAF_WORK + work_of_bytes(image->size));
    }
}

void skiplist_builder_finish(struct skiplist_builder *builder)
{
    end_leaf(builder);
    if (builder->images)
        return;
    radix_sort_with(builder->pairs, builder->pairs + builder->capacity, builder->count, builder->job);
    hash_index_build(&builder->list->index, builder->pairs, builder->count, builder->job);
}

/* Goes through the leaves in order, from a `*rank` of 0. False at the end. */
static bool next_leaf(const struct skiplist *list, uint64_t *rank, uint32_t *leaf)
{
    if (*rank == list->levels.total)
        return false;
    size_t index;
    *leaf = levels_select(&list->levels, *rank, &index);
    *rank += levels_block(&list->levels, *leaf).count;
    return true;
}

static bool visit_references(struct overflow_walk *walk, struct page *page)
{
    struct ziplist block = ziplist_of(leaf_block(page));
    struct series members = ziplist_members(&block);
    return members.form != SERIES_COLUMN || column_visit_references(&members.column, walk, page);
}

/* The copy keeps the leaf's number, so the index can be copied as it is. */
static struct page *copy_leaf(struct skiplist *copy, const struct skiplist *list, uint32_t leaf,
                              struct job *job)
{
    const struct page *page = levels_page(&list->levels, leaf);
    job_spend(job, LEAF_WORK + work_of_bytes(page->size));
    struct page *twin = page_from_image(skiplist_owner(copy), page);
    if (list->overflow_size)
        overflow_duplicate_page(skiplist_owner(copy), twin, visit_references, job);
    return twin;
}

void skiplist_copy(struct skiplist *copy, const struct skiplist *list, struct job *job)
{
    levels_extend(&copy->levels, skiplist_owner(copy), list->levels.leaf_count);
    uint64_t rank = 0;
    for (uint32_t leaf, previous = NO_LEAF; next_leaf(list, &rank, &leaf); previous = leaf) {
        levels_set_page(&copy->levels, skiplist_owner(copy), leaf, copy_leaf(copy, list, leaf, job));
        levels_link(&copy->levels, skiplist_owner(copy), leaf, previous, true);
    }
    copy->overflow_size = list->overflow_size;
    hash_index_copy(&copy->index, &list->index, job);
}

void skiplist_destroy(struct skiplist *list, struct job *job)
{
    for (uint32_t leaf = 0; leaf < list->levels.leaf_count; leaf++) {
        struct ziplist block = levels_block(&list->levels, leaf);
        size_t overflow_size = list->overflow_size;
        skiplist_release_overflow(list, &block, 0, block.count);
        page_destroy(list->index.heap, levels_page(&list->levels, leaf));
        job_spend(job, LEAF_WORK + work_of_bytes(overflow_size - list->overflow_size));
    }
    levels_clear(&list->levels, skiplist_owner(list), job);
    hash_index_destroy(&list->index, job);
}

bool skiplist_page_valid(const struct page *page)
{
    return page->size >= LEAF_HEADER_SIZE && ziplist_valid(leaf_block(page), true) &&
           ziplist_of(leaf_block(page)).count <= LEAF_MAX_COUNT;
}

static bool claim_reference(struct overflow_walk *walk, struct page *page, const uint8_t *id)
{
    (void)page;
    if (!overflow_claim(walk->owner.heap, load_u32(id)))
        return false;
    size_t size = overflow_bytes(walk->owner.heap, load_u32(id)).size;
    walk->footprint += overflow_footprint(size);
    return size > ZIPLIST_MAX_INLINE;
}

/* Puts each page under its number, and lists the numbers with their first keys. */
static bool number_leaves(struct skiplist *list, struct page_list stored, struct sort_item *order)
{
    struct levels *levels = &list->levels;
    levels_extend(levels, skiplist_owner(list), (uint32_t)stored.count);
    for (uint32_t leaf = 0; leaf < stored.count; leaf++)
        levels_set_page(levels, skiplist_owner(list), leaf, NULL);
    struct overflow_walk claims = {skiplist_owner(list), .visit = claim_reference};
    for (size_t i = 0; i < stored.count; i++) {
        uint32_t leaf = load_u32(stored.pages[i]->bytes);
        if (leaf >= stored.count || levels_page(levels, leaf))
            return false;
        levels_set_page(levels, skiplist_owner(list), leaf, stored.pages[i]);
        struct ziplist block = levels_block(levels, leaf);
        order[i] = (struct sort_item){ziplist_key(&block, 0), leaf};
        if (!visit_references(&claims, stored.pages[i]))
            return false;
    }
    list->overflow_size = claims.footprint;
    return true;
}

/* Of the member at an index of one leaf, and the first of another. */
static int compare_with_first(const struct skiplist *list, uint32_t leaf, size_t index, uint32_t other)
{
    struct ziplist a = levels_block(&list->levels, leaf), b = levels_block(&list->levels, other);
    struct series left = ziplist_members(&a), right = ziplist_members(&b);
    struct text_room rooms[2];
    return slice_compare(series_text(&left, list->index.heap, series_seek(&left, index), &rooms[0]),
                         series_text(&right, list->index.heap, series_seek(&right, 0), &rooms[1]));
}

static int by_first_member(const void *first, const void *second, void *list)
{
    const struct sort_item *a = first;
    const struct sort_item *b = second;
    return compare_with_first(list, (uint32_t)a->value, 0, (uint32_t)b->value);
}

static bool in_order(const struct skiplist *list, uint32_t earlier, uint32_t later)
{
    struct ziplist first = levels_block(&list->levels, earlier);
    struct ziplist second = levels_block(&list->levels, later);
    uint64_t last_key = ziplist_key(&first, first.count - 1);
    if (last_key != ziplist_key(&second, 0))
        return last_key < ziplist_key(&second, 0);
    return compare_with_first(list, earlier, first.count - 1, later) < 0;
}

static bool link_leaves(struct skiplist *list, struct sort_item *order, size_t count)
{
    radix_sort(order, count, NULL);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && order[end].key == order[start].key)
            end++;
        if (end - start > 1)
            qsort_r(order + start, end - start, sizeof *order, by_first_member, list);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t previous = (uint32_t)order[i - (i > 0)].value;
        if (i > 0 && !in_order(list, previous, (uint32_t)order[i].value))
            return false;
        levels_link(&list->levels, skiplist_owner(list), (uint32_t)order[i].value, previous, true);
    }
    return true;
}

static struct pair_summary summarize_leaves(const struct skiplist *list)
{
    struct pair_summary summary = {0};
    for (uint32_t leaf = 0; leaf < list->levels.leaf_count; leaf++) {
        struct ziplist block = levels_block(&list->levels, leaf);
        for (size_t i = 0; i < block.count; i++)
            pair_summary_add(&summary, (struct index_pair){block.tags[i], leaf});
    }
    return summary;
}

bool skiplist_adopt(struct skiplist *list)
{
    struct page_list stored = heap_adopt(list->index.heap, list->index.owner, PAGE_SKIPLIST);
    struct sort_item *order = memory_allocate(stored.count * sizeof *order);
    bool valid = number_leaves(list, stored, order) && link_leaves(list, order, stored.count) &&
                 hash_index_adopt(&list->index, summarize_leaves(list));
    memory_free(order);
    if (!valid) {
        levels_clear(&list->levels, skiplist_owner(list), NULL);
        list->overflow_size = 0;
    }
    return valid;
}

size_t skiplist_footprint(const struct skiplist *list)
{
    size_t size = list->overflow_size + levels_footprint(&list->levels) + hash_index_footprint(&list->index);
    for (uint32_t leaf = 0; leaf < list->levels.leaf_count; leaf++)
        size += page_footprint(levels_page(&list->levels, leaf));
    return size;
}

size_t skiplist_rough_footprint(const struct skiplist *list)
{
    enum {
        INDEX_BYTES_A_MEMBER = 6
    };
    size_t leaves = list->levels.leaf_count, taken = MIN(leaves, SAMPLED_PAGES), size = 0;
    for (size_t i = 0; i < taken; i++)
        size += page_footprint(levels_page(&list->levels, (uint32_t)(i * leaves / taken)));
    return list->overflow_size + levels_footprint(&list->levels) + list->levels.total * INDEX_BYTES_A_MEMBER +
           size * leaves / MAX(taken, 1);
}

static const char *check_leaf(const struct skiplist *list, uint32_t leaf)
{
    const struct page *page = levels_page(&list->levels, leaf);
    if (!skiplist_page_valid(page) || load_u32(page->bytes) != leaf)
        return "a leaf is malformed, or has the wrong number";

    struct ziplist block = levels_block(&list->levels, leaf);
    struct series members = ziplist_members(&block);
    for (struct column_position at = {0}; at.index < block.count; series_advance(&members, &at)) {
        struct text_room room;
        struct zset_member member = {.text = series_text(&members, list->index.heap, at, &room)};
        struct skiplist_spot spot;
        if (!skiplist_find(list, &member, member_hash(list->index.heap, member.text), &spot) ||
            spot.leaf != leaf)
            return "the index does not lead to a member";
    }
    return ziplist_check(&block, list->index.heap);
}

const char *skiplist_check(const struct skiplist *list)
{
    if (list->index.total != list->levels.total)
        return "the index and the leaves differ in size";
    const char *broken = hash_index_check(&list->index);
    if (!broken)
        broken = levels_check(&list->levels);
    uint64_t rank = 0;
    for (uint32_t leaf, previous = NO_LEAF; !broken && next_leaf(list, &rank, &leaf); previous = leaf) {
        broken = check_leaf(list, leaf);
        if (!broken && previous != NO_LEAF && !in_order(list, previous, leaf))
            broken = "two leaves are out of order";
    }
    return broken;
}
