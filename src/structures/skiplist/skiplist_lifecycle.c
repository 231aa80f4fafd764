/* Building, copying, adopting, checking and destroying whole skiplists. */
#include "structures/skiplist/skiplist.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"

#include <stdlib.h>

enum {
    /* Built leaves keep some room, so that the next insertions do not split them all. */
    BUILT_COUNT = LEAF_MAX_COUNT * 7 / 8,
    BUILT_SIZE = LEAF_MAX_SIZE * 5 / 8,
    LEAF_WORK = 20
};

#define NO_LEAF UINT32_MAX

static void start_builder(struct skiplist_builder *builder, struct skiplist *list, struct sort_item *pairs,
                          size_t capacity, struct job *job)
{
    builder->list = list;
    builder->job = job;
    builder->images = NULL;
    builder->pairs = pairs;
    builder->capacity = capacity;
    builder->count = builder->item_count = builder->item_size = builder->leaf_count = 0;
}

void skiplist_build(struct skiplist_builder *builder, struct skiplist *list, size_t count, struct job *job)
{
    start_builder(builder, list, memory_allocate(count * sizeof *builder->pairs), count, job);
}

void skiplist_build_part(struct skiplist_builder *builder, const struct skiplist_builder *whole, size_t rank,
                         struct buffer *images, struct job *job)
{
    start_builder(builder, whole->list, whole->pairs + rank, whole->capacity - rank, job);
    builder->images = images;
}

static void append_leaf(struct skiplist *list, uint32_t leaf, struct page *page)
{
    struct page_owner owner = skiplist_owner(list);
    levels_extend(&list->levels, owner, leaf + 1);
    levels_set_page(&list->levels, owner, leaf, page);
    levels_link(&list->levels, owner, leaf, leaf - 1, true);
}

static void end_leaf(struct skiplist_builder *builder)
{
    if (builder->item_count == 0)
        return;
    uint32_t leaf = builder->leaf_count++;
    struct page *page =
        skiplist_pack_leaf((struct page_maker){skiplist_owner(builder->list), builder->images}, leaf,
                           builder->items, builder->item_count);
    if (!builder->images)
        append_leaf(builder->list, leaf, page);
    builder->item_count = builder->item_size = 0;
}

void skiplist_builder_add(struct skiplist_builder *builder, struct slice member, uint32_t hash, uint64_t key)
{
    REQUIRE(builder->count < builder->capacity && (member.size <= ZIPLIST_MAX_INLINE || !builder->images));
    builder->pairs[builder->count++] = (struct sort_item){hash, builder->leaf_count};
    size_t at = builder->item_count++;
    builder->items[at] = skiplist_make_item(builder->list, member, hash, key, builder->references[at]);
    builder->item_size += ziplist_stored_size(builder->items[at].size);
    if (builder->item_count == BUILT_COUNT || builder->item_size >= BUILT_SIZE)
        end_leaf(builder);
    job_spend(builder->job, 1 + work_of_bytes(member.size));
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
    radix_sort(builder->pairs, builder->count, builder->job);
    hash_index_build(&builder->list->index, builder->pairs, builder->count, builder->job);
    memory_free(builder->pairs);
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

/* The copy keeps the leaf's number, so the index can be copied as it is. */
static struct page *copy_leaf(struct skiplist *copy, const struct skiplist *list, uint32_t leaf,
                              struct job *job)
{
    struct ziplist block = levels_block(&list->levels, leaf);
    struct ziplist_item items[LEAF_MAX_COUNT];
    uint8_t references[LEAF_MAX_COUNT][ZIPLIST_REFERENCE_SIZE];
    ziplist_unpack(&block, items);
    for (struct ziplist_position at = {0}; at.index < block.count; ziplist_advance(&block, &at)) {
        if (block.sizes[at.index] != ZIPLIST_REFERENCE)
            continue;
        struct slice member = ziplist_member(&block, list->index.heap, at);
        items[at.index] = skiplist_make_item(copy, member, ziplist_hash(&block, list->index.heap, at),
                                             items[at.index].key, references[at.index]);
        job_spend(job, 1 + work_of_bytes(member.size));
    }
    job_spend(job, LEAF_WORK + block.count);
    return skiplist_pack_leaf(skiplist_maker(copy), leaf, items, block.count);
}

void skiplist_copy(struct skiplist *copy, const struct skiplist *list, struct job *job)
{
    levels_extend(&copy->levels, skiplist_owner(copy), list->levels.leaf_count);
    uint64_t rank = 0;
    for (uint32_t leaf, previous = NO_LEAF; next_leaf(list, &rank, &leaf); previous = leaf) {
        levels_set_page(&copy->levels, skiplist_owner(copy), leaf, copy_leaf(copy, list, leaf, job));
        levels_link(&copy->levels, skiplist_owner(copy), leaf, previous, true);
    }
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
    if (page->size < LEAF_HEADER_SIZE)
        return false;
    struct slice block = slice_of(page->bytes + LEAF_HEADER_SIZE, page->size - LEAF_HEADER_SIZE);
    return ziplist_valid(block, true) && ziplist_of(block.data).count <= LEAF_MAX_COUNT;
}

static bool claim_overflow(struct skiplist *list, const struct ziplist *block)
{
    if (!memchr(block->sizes, ZIPLIST_REFERENCE, block->count))
        return true;
    for (struct ziplist_position at = {0}; at.index < block->count; ziplist_advance(block, &at)) {
        if (block->sizes[at.index] != ZIPLIST_REFERENCE)
            continue;
        if (!overflow_claim(list->index.heap, load_u32(block->members + at.offset)))
            return false;
        size_t size = ziplist_member(block, list->index.heap, at).size;
        if (size <= ZIPLIST_MAX_INLINE)
            return false;
        list->overflow_size += overflow_footprint(size);
    }
    return true;
}

/* Puts each page under its number, and lists the numbers with their first keys. */
static bool number_leaves(struct skiplist *list, struct page_list stored, struct sort_item *order)
{
    struct levels *levels = &list->levels;
    levels_extend(levels, skiplist_owner(list), (uint32_t)stored.count);
    for (uint32_t leaf = 0; leaf < stored.count; leaf++)
        levels_set_page(levels, skiplist_owner(list), leaf, NULL);
    for (size_t i = 0; i < stored.count; i++) {
        uint32_t leaf = load_u32(stored.pages[i]->bytes);
        if (leaf >= stored.count || levels_page(levels, leaf))
            return false;
        levels_set_page(levels, skiplist_owner(list), leaf, stored.pages[i]);
        struct ziplist block = levels_block(levels, leaf);
        order[i] = (struct sort_item){ziplist_key(&block, 0), leaf};
        if (!claim_overflow(list, &block))
            return false;
    }
    return true;
}

static struct slice member_at(const struct skiplist *list, uint32_t leaf, size_t index)
{
    struct ziplist block = levels_block(&list->levels, leaf);
    return ziplist_member(&block, list->index.heap, ziplist_seek(&block, index));
}

static int by_first_member(const void *first, const void *second, void *list)
{
    const struct sort_item *a = first;
    const struct sort_item *b = second;
    return slice_compare(member_at(list, (uint32_t)a->value, 0), member_at(list, (uint32_t)b->value, 0));
}

static bool in_order(const struct skiplist *list, uint32_t earlier, uint32_t later)
{
    struct ziplist first = levels_block(&list->levels, earlier);
    struct ziplist second = levels_block(&list->levels, later);
    uint64_t last_key = ziplist_key(&first, first.count - 1);
    if (last_key != ziplist_key(&second, 0))
        return last_key < ziplist_key(&second, 0);
    return slice_compare(member_at(list, earlier, first.count - 1), member_at(list, later, 0)) < 0;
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
        for (struct ziplist_position at = {0}; at.index < block.count; ziplist_advance(&block, &at))
            pair_summary_add(&summary, (struct index_pair){ziplist_hash(&block, list->index.heap, at), leaf});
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
    for (struct ziplist_position at = {0}; at.index < block.count; ziplist_advance(&block, &at)) {
        struct slice member = ziplist_member(&block, list->index.heap, at);
        struct skiplist_spot spot;
        if (!skiplist_find(list, member, member_hash(list->index.heap, member), &spot) || spot.leaf != leaf)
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
