#include "storage/snapshot/checked_tree.h"

#include "base/memory.h"

#include <inttypes.h>

enum {
    /* In a page's sum, while a commit is followed: the new trees have the page too. */
    SHARED = 1,
    /* A delete merges a page with its neighbour, and may go on to empty the result into the next. */
    DELETE_REACH = 2,
    /* Depths count up from the leaves, at 1. Below those of the free list lie its longer values. */
    DEPTH_OF_OVERFLOW = 0,
    DEPTH_OF_CONTINUATION = -1,
};

void checked_tree_adopt(struct checked_tree *tree, struct lmdb_index *index)
{
    checked_tree_free(tree);
    tree->index = (struct lmdb_index){.file_size = index->file_size,
                                      .page_size = index->page_size,
                                      .page_count = index->page_count,
                                      .meta = index->meta,
                                      .page_sums = index->page_sums,
                                      .summed_page_count = index->summed_page_count};
    memcpy(tree->index.meta_bytes, index->meta_bytes, sizeof index->meta_bytes);
    tree->sum_capacity = index->page_count;
    index->page_sums = NULL;
}

void checked_tree_free(struct checked_tree *tree)
{
    lmdb_index_close(&tree->index);
    *tree = (struct checked_tree){0};
}

bool checked_tree_is_known(const struct checked_tree *tree)
{
    return tree->index.page_sums != NULL;
}

uint64_t checked_tree_free_pages(const struct checked_tree *tree)
{
    const struct lmdb_index *index = &tree->index;
    uint64_t used = LMDB_META_PAGES + index->summed_page_count + index->meta.main_tree.entries;
    return index->page_count - MIN(index->page_count, used);
}

static enum status blame_page(const struct lmdb_index *index, uint64_t number, const char *what,
                              struct error *error)
{
    return file_damaged(&index->file, number * index->page_size, error, "page %" PRIu64 " %s", number, what);
}

static enum status read_page(const struct lmdb_index *index, uint64_t number, uint8_t *page,
                             struct error *error)
{
    enum status status = file_read(&index->file, number * index->page_size, page, index->page_size, error);
    return status == STATUS_OK ? status : STATUS_DAMAGED;
}

static enum status verify_page(const struct lmdb_index *index, uint64_t number, uint8_t *page,
                               struct error *error)
{
    enum status status = read_page(index, number, page, error);
    if (status == STATUS_OK && lmdb_page_sum(slice_of(page, index->page_size)) != index->page_sums[number])
        return blame_page(index, number, "has changed since it was checked", error);
    return status;
}

/* Walks over whole trees. */

struct walk {
    struct lmdb_index *index;
    /* Reads the page, or returns STATUS_NOT_FOUND to pass over it and all below it. */
    enum status (*enter)(struct walk *walk, uint64_t number, uint8_t *page);
    bool in_free_tree;
    uint64_t added;
    struct error *error;
};

static enum status walk_page(struct walk *walk, uint64_t number, int depth);

static enum status walk_below(struct walk *walk, struct slice page, uint64_t number, int depth)
{
    bool is_leaf = depth == 1, is_overflow = depth == DEPTH_OF_OVERFLOW;
    size_t count =
        is_overflow ? lmdb_overflow_pages(page.data, number) : lmdb_check_page(page, number, is_leaf);
    if (count == 0)
        return blame_page(walk->index, number, "is malformed", walk->error);
    if (is_leaf && !walk->in_free_tree)
        return STATUS_OK;
    enum status status = STATUS_OK;
    for (size_t i = is_overflow ? 1 : 0; i < count && status == STATUS_OK; i++) {
        uint64_t child = is_overflow ? number + i : lmdb_node_at(page, i, is_leaf).page;
        if (child != 0 || !is_leaf)
            status = walk_page(walk, child, depth - 1);
    }
    return status;
}

static enum status walk_page(struct walk *walk, uint64_t number, int depth)
{
    const struct lmdb_index *index = walk->index;
    if (number < LMDB_META_PAGES || number >= index->page_count)
        return blame_page(index, number, "is missing", walk->error);
    uint8_t *page = memory_allocate(index->page_size);
    enum status status = walk->enter(walk, number, page);
    if (status == STATUS_OK && depth != DEPTH_OF_CONTINUATION)
        status = walk_below(walk, slice_of(page, index->page_size), number, depth);
    memory_free(page);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

static enum status walk_tree(struct walk *walk, const struct lmdb_meta *meta, bool free_tree)
{
    const struct lmdb_tree *tree = free_tree ? &meta->free_tree : &meta->main_tree;
    walk->in_free_tree = free_tree;
    return tree->depth > 0 ? walk_page(walk, tree->root, (int)tree->depth) : STATUS_OK;
}

static enum status walk_both_trees(struct walk *walk, const struct lmdb_meta *meta)
{
    enum status status = walk_tree(walk, meta, false);
    return status == STATUS_OK ? walk_tree(walk, meta, true) : status;
}

static enum status enter_to_verify(struct walk *walk, uint64_t number, uint8_t *page)
{
    return verify_page(walk->index, number, page, walk->error);
}

static enum status enter_new_tree(struct walk *walk, uint64_t number, uint8_t *page)
{
    struct lmdb_index *index = walk->index;
    if (index->page_sums[number] != 0) {
        index->page_sums[number] |= SHARED;
        return STATUS_NOT_FOUND;
    }
    enum status status = read_page(index, number, page, walk->error);
    if (status != STATUS_OK)
        return status;
    index->page_sums[number] = lmdb_page_sum(slice_of(page, index->page_size));
    index->summed_page_count++;
    walk->added++;
    return STATUS_OK;
}

static enum status enter_old_tree(struct walk *walk, uint64_t number, uint8_t *page)
{
    struct lmdb_index *index = walk->index;
    if (index->page_sums[number] & SHARED) {
        index->page_sums[number] -= SHARED;
        return STATUS_NOT_FOUND;
    }
    enum status status = verify_page(index, number, page, walk->error);
    index->page_sums[number] = 0;
    index->summed_page_count--;
    return status;
}

static enum status read_meta(const struct lmdb_index *index, uint64_t number, uint8_t *bytes,
                             struct error *error)
{
    return file_read(&index->file, number * index->page_size, bytes, LMDB_META_SIZE, error);
}

enum status checked_tree_open(struct checked_tree *tree, const struct folder *folder, const char *name,
                              struct error *error)
{
    struct lmdb_index *index = &tree->index;
    uint64_t size = 0;
    enum status status = file_open(&index->file, folder, name, DISK_READ, error);
    if (status == STATUS_OK)
        status = file_size(&index->file, &size, error);
    if (status == STATUS_OK && size < index->file_size)
        return file_damaged(&index->file, size, error, "the file has been cut short");
    for (uint64_t number = 0; number < LMDB_META_PAGES && status == STATUS_OK; number++) {
        uint8_t bytes[LMDB_META_SIZE];
        status = read_meta(index, number, bytes, error);
        if (status == STATUS_OK && memcmp(bytes, index->meta_bytes[number], sizeof bytes) != 0)
            status = blame_page(index, number, "has changed since it was checked", error);
    }
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_DAMAGED : status;
    /* All of it, as a wrong entry would make LMDB overwrite a live page, and it may read any. */
    return walk_tree(&(struct walk){index, enter_to_verify, .error = error}, &index->meta, true);
}

void checked_tree_close(struct checked_tree *tree)
{
    file_close(&tree->index.file);
}

static enum status read_next_meta(struct lmdb_index *index, struct error *error)
{
    uint64_t transaction = index->meta.transaction + 1, number = transaction % LMDB_META_PAGES;
    enum status status = read_meta(index, number, index->meta_bytes[number], error);
    if (status == STATUS_OK &&
        (!lmdb_parse_meta(index->meta_bytes[number], number, &index->meta) ||
         index->meta.transaction != transaction || index->meta.last_page + 1 < index->page_count))
        return blame_page(index, number, "is not the meta page of the last commit", error);
    return status == STATUS_OK ? file_size(&index->file, &index->file_size, error) : status;
}

enum status checked_tree_follow(struct checked_tree *tree, struct error *error)
{
    struct lmdb_index *index = &tree->index;
    struct lmdb_meta old = index->meta;
    enum status status = read_next_meta(index, error);
    if (status != STATUS_OK)
        return status;
    uint64_t page_count = index->meta.last_page + 1;
    index->page_sums =
        memory_grow(index->page_sums, &tree->sum_capacity, page_count, sizeof *index->page_sums);
    memset(index->page_sums + index->page_count, 0,
           (page_count - index->page_count) * sizeof *index->page_sums);
    index->page_count = page_count;

    struct walk walk = {index, enter_new_tree, .error = error};
    status = walk_both_trees(&walk, &index->meta);
    walk.enter = enter_old_tree;
    if (status == STATUS_OK)
        status = walk_both_trees(&walk, &old);
    uint64_t pieces =
        index->meta.main_tree.entries - MIN(index->meta.main_tree.entries, old.main_tree.entries);
    tree->hole_count -= MIN(tree->hole_count, walk.added + pieces);
    return status;
}

/* Searches by key. */

struct search {
    struct lmdb_index *index;
    uint8_t low[PIECE_KEY_SIZE];
    uint8_t high[PIECE_KEY_SIZE];
    size_t reach; /* how many more children of each branch are verified on either side */
    bool lists;   /* the pieces that it finds */
    struct error *error;
};

/* The first key of a branch is not used. */
static size_t child_for(struct slice branch, size_t count, const uint8_t *key)
{
    size_t child = 0;
    while (child + 1 < count &&
           memcmp(lmdb_node_at(branch, child + 1, false).key.data, key, PIECE_KEY_SIZE) <= 0)
        child++;
    return child;
}

static void list_pieces(const struct search *search, struct slice leaf, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct lmdb_node node = lmdb_node_at(leaf, i, true);
        if (memcmp(node.key.data, search->low, PIECE_KEY_SIZE) >= 0 &&
            memcmp(node.key.data, search->high, PIECE_KEY_SIZE) <= 0)
            lmdb_index_add_piece(search->index, piece_key_blob(node.key), node.page);
    }
}

static enum status search_page(const struct search *search, uint64_t number, unsigned depth)
{
    uint8_t *bytes = memory_allocate(search->index->page_size);
    struct slice page = slice_of(bytes, search->index->page_size);
    enum status status = verify_page(search->index, number, bytes, search->error);
    if (status == STATUS_OK && depth > 1) {
        size_t count = lmdb_node_count(page);
        size_t first = child_for(page, count, search->low);
        size_t end = MIN(child_for(page, count, search->high) + search->reach + 1, count);
        for (size_t i = first - MIN(first, search->reach); i < end && status == STATUS_OK; i++)
            status = search_page(search, lmdb_node_at(page, i, false).page, depth - 1);
    } else if (status == STATUS_OK && search->lists) {
        list_pieces(search, page, lmdb_node_count(page));
    }
    memory_free(bytes);
    return status;
}

static enum status search_range(struct search search, struct blob_key first, struct blob_key last)
{
    const struct lmdb_tree *tree = &search.index->meta.main_tree;
    piece_key_encode(first, 0, search.low);
    piece_key_encode(last, UINT32_MAX, search.high);
    return tree->depth > 0 ? search_page(&search, tree->root, tree->depth) : STATUS_OK;
}

enum status checked_tree_verify(struct checked_tree *tree, struct blob_key first, struct blob_key last,
                                struct error *error)
{
    return search_range((struct search){&tree->index, .error = error}, first, last);
}

enum status checked_tree_find(struct checked_tree *tree, struct blob_key key, bool to_delete,
                              struct error *error)
{
    tree->index.blob_count = tree->index.piece_count = 0;
    return search_range(
        (struct search){&tree->index, .reach = to_delete ? DELETE_REACH : 0, .lists = true, .error = error},
        key, key);
}
