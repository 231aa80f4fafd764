#include "storage/snapshot/lmdb_pages.h"

#include <lmdb.h>

_Static_assert(MDB_VERSION_MAJOR == 0 && MDB_VERSION_MINOR == 9 && sizeof(size_t) == sizeof(uint64_t),
               "these are the pages of LMDB 0.9 on a 64-bit machine");

#define META_MAGIC 0xBEEFC0DEu

enum {
    PAGE_AT_FLAGS = 10,
    PAGE_AT_LOWER = 12,
    PAGE_AT_UPPER = 14,
    PAGE_AT_OVERFLOW_PAGES = 12,
    FLAG_BRANCH = 1,
    FLAG_LEAF = 2,
    FLAG_OVERFLOW = 4,
    FLAG_META = 8,

    META_AT_MAGIC = 16,
    META_AT_VERSION = 20,
    META_AT_FREE_TREE = 40,
    META_AT_MAIN_TREE = 88,
    META_AT_LAST_PAGE = 136,
    META_AT_TRANSACTION = 144,
    META_VERSION = 1,

    TREE_AT_FLAGS = 4,
    TREE_AT_DEPTH = 6,
    TREE_AT_ENTRIES = 32,
    TREE_AT_ROOT = 40,

    NODE_AT_FLAGS = 4,
    NODE_AT_KEY_SIZE = 6,
    NODE_HEADER_SIZE = 8,
    NODE_OVERFLOWS = 1,
};

static bool page_is(const uint8_t *page, uint64_t number, unsigned flags)
{
    return load_u64(page) == number && load_u16(page + PAGE_AT_FLAGS) == flags;
}

bool lmdb_begins_page(const uint8_t *header, uint64_t number)
{
    return page_is(header, number, FLAG_META) || page_is(header, number, FLAG_OVERFLOW) ||
           page_is(header, number, FLAG_LEAF) || page_is(header, number, FLAG_BRANCH);
}

static bool parse_tree(const uint8_t *bytes, unsigned flags, struct lmdb_tree *tree)
{
    *tree = (struct lmdb_tree){load_u64(bytes + TREE_AT_ROOT), load_u16(bytes + TREE_AT_DEPTH),
                               load_u64(bytes + TREE_AT_ENTRIES)};
    return load_u16(bytes + TREE_AT_FLAGS) == flags && tree->depth <= LMDB_DEPTH_LIMIT &&
           (tree->depth == 0) == (tree->root == UINT64_MAX);
}

bool lmdb_parse_meta(const uint8_t *bytes, uint64_t number, struct lmdb_meta *meta)
{
    size_t page_size = load_u32(bytes + META_AT_FREE_TREE);
    meta->page_size = page_size;
    meta->last_page = load_u64(bytes + META_AT_LAST_PAGE);
    meta->transaction = load_u64(bytes + META_AT_TRANSACTION);
    return page_is(bytes, number, FLAG_META) && load_u32(bytes + META_AT_MAGIC) == META_MAGIC &&
           load_u32(bytes + META_AT_VERSION) == META_VERSION && powerof2(page_size) &&
           page_size >= LMDB_SMALLEST_PAGE && page_size <= LMDB_LARGEST_PAGE &&
           meta->last_page >= LMDB_META_PAGES - 1 &&
           parse_tree(bytes + META_AT_FREE_TREE, MDB_INTEGERKEY | MDB_NOSUBDIR, &meta->free_tree) &&
           parse_tree(bytes + META_AT_MAIN_TREE, 0, &meta->main_tree);
}

/* 0 if the node does not fit in the page, or is of a kind that we never store. */
static size_t node_size(struct slice page, size_t offset, bool leaf)
{
    if (page.size - offset < NODE_HEADER_SIZE)
        return 0;
    const uint8_t *node = page.data + offset;
    size_t size = NODE_HEADER_SIZE + (size_t)load_u16(node + NODE_AT_KEY_SIZE);
    if (leaf) {
        unsigned flags = load_u16(node + NODE_AT_FLAGS);
        if (flags != 0 && flags != NODE_OVERFLOWS)
            return 0;
        size += flags == NODE_OVERFLOWS ? sizeof(uint64_t) : load_u32(node);
    }
    size += size % 2;
    return size <= page.size - offset ? size : 0;
}

static size_t node_offset(struct slice page, size_t index)
{
    return load_u16(page.data + LMDB_PAGE_HEADER_SIZE + index * sizeof(uint16_t));
}

size_t lmdb_node_count(struct slice page)
{
    return ((size_t)load_u16(page.data + PAGE_AT_LOWER) - LMDB_PAGE_HEADER_SIZE) / sizeof(uint16_t);
}

size_t lmdb_check_page(struct slice page, uint64_t number, bool leaf)
{
    size_t lower = load_u16(page.data + PAGE_AT_LOWER);
    size_t upper = load_u16(page.data + PAGE_AT_UPPER);
    if (!page_is(page.data, number, leaf ? FLAG_LEAF : FLAG_BRANCH) || lower < LMDB_PAGE_HEADER_SIZE ||
        lower > upper || upper > page.size || lower % 2 != 0 || upper % 2 != 0)
        return 0;
    size_t count = lmdb_node_count(page);

    bool begins_node[LMDB_LARGEST_PAGE];
    memset(begins_node, 0, page.size);
    size_t found = 0;
    for (size_t offset = upper, size; offset < page.size; offset += size, found++) {
        size = node_size(page, offset, leaf);
        if (size == 0)
            return 0;
        begins_node[offset] = true;
    }
    for (size_t i = 0; i < count; i++) {
        size_t offset = node_offset(page, i);
        if (offset >= page.size || !begins_node[offset])
            return 0;
        begins_node[offset] = false;
    }
    return found == count && (leaf || count > 1) ? count : 0;
}

struct lmdb_node lmdb_node_at(struct slice page, size_t index, bool leaf)
{
    const uint8_t *bytes = page.data + node_offset(page, index);
    struct lmdb_node node = {.key = slice_of(bytes + NODE_HEADER_SIZE, load_u16(bytes + NODE_AT_KEY_SIZE))};
    const uint8_t *after_key = node.key.data + node.key.size;
    uint64_t flags = load_u16(bytes + NODE_AT_FLAGS);
    if (!leaf) {
        node.page = load_u32(bytes) | flags << (CHAR_BIT * sizeof(uint32_t));
    } else if (flags == NODE_OVERFLOWS) {
        node.page = load_u64(after_key);
        node.value.size = load_u32(bytes);
    } else {
        node.value = slice_of(after_key, load_u32(bytes));
    }
    return node;
}

uint32_t lmdb_overflow_pages(const uint8_t *header, uint64_t number)
{
    return page_is(header, number, FLAG_OVERFLOW) ? load_u32(header + PAGE_AT_OVERFLOW_PAGES) : 0;
}
