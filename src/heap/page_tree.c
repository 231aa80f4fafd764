/* Finding pages and walking a page tree. page_tree_change.c changes one. */
#include "heap/page_tree.h"

#include "base/prefetch.h"
#include "base/require.h"
#include "heap/page_tree_internal.h"

/* The last slot whose key is at most `key`, or 0. Two rounds of independent comparisons, with no branch
 * to mispredict: one picks the line, the other the key. */
static inline size_t node_search(const struct page_tree_node *node, uint64_t key)
{
    size_t line = 0;
    if (node->capacity == NODE_CAPACITY) {
#pragma GCC unroll 8
        for (size_t i = NODE_LINE; i < NODE_CAPACITY; i += NODE_LINE)
            line += node->keys[i] <= key;
    } else {
        for (size_t i = NODE_LINE; i < node->capacity; i += NODE_LINE)
            line += node->keys[i] <= key;
    }
    const uint64_t *keys = node->keys + line * NODE_LINE;
    size_t slot = line * NODE_LINE;
#pragma GCC unroll 8
    for (size_t i = 1; i < NODE_LINE; i++)
        slot += keys[i] <= key;
    return MIN(slot, node->size - 1);
}

/* Narrows the range to one slot, and returns its child. */
static inline void *narrow(struct page_tree_range *range, const struct page_tree_node *node, size_t slot)
{
    /* An unused key changes nothing, so only a full node's last slot takes the rare branch. */
    if (slot + 1 < node->capacity)
        range->next_key = MIN(range->next_key, node->keys[slot + 1]);
    range->key = node->keys[slot];
    range->count = node_slots(node)[slot].count;
    return node_slots(node)[slot].child;
}

struct page_tree_range page_tree_lookup(const struct page_tree *tree, uint64_t key)
{
    struct page_tree_range range = {tree->only_key, UINT64_MAX, NULL, tree->total};
    void *child = tree->root;
    for (unsigned level = tree->height; level > 0; level--)
        child = narrow(&range, child, node_search(child, key));
    range.page = child;
    return range;
}

/* The same as node_search in half the instructions. Each step waits for the one before, so it suits many
 * searches that overlap. */
static inline size_t node_bisect(const struct page_tree_node *node, uint64_t key)
{
    size_t slot = 0;
    if (node->capacity != NODE_CAPACITY)
        return node_search(node, key);
#pragma GCC unroll 6
    for (size_t step = NODE_CAPACITY / 2; step > 0; step /= 2)
        slot += step & -(size_t)(node->keys[slot + step] <= key);
    return MIN(slot, node->size - 1);
}

/* The levels above the leaves are small, and stay in the cache. */
void page_tree_lookup_batch(const struct page_tree *const *trees, const uint64_t *keys, size_t count,
                            struct page_tree_range *ranges)
{
    REQUIRE(count <= PAGE_TREE_BATCH);
    const struct page_tree_node *leaves[PAGE_TREE_BATCH];
    size_t slots[PAGE_TREE_BATCH];
    for (size_t i = 0; i < count; i++) {
        const struct page_tree *tree = trees[i];
        struct page_tree_range range = {tree->only_key, UINT64_MAX, tree->root, tree->total};
        const struct page_tree_node *node = tree->height > 0 ? tree->root : NULL;
        for (unsigned level = tree->height; level > 1; level--)
            node = narrow(&range, node, node_bisect(node, keys[i]));
        ranges[i] = range;
        leaves[i] = node;
        if (tree->height > 1) {
#pragma GCC unroll 8
            for (size_t line = 0; line < NODE_CAPACITY; line += NODE_LINE)
                prefetch_line(node->keys + line);
        } else if (node) {
            prefetch_line(node);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (leaves[i]) {
            slots[i] = node_bisect(leaves[i], keys[i]);
            prefetch_line(node_slots(leaves[i]) + slots[i]);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (leaves[i])
            ranges[i].page = narrow(&ranges[i], leaves[i], slots[i]);
}

/* Records one step of the path, and returns the child that it leads to. */
static inline void *step_down(struct page_tree_cursor *cursor, unsigned level, struct page_tree_node *node,
                              size_t slot)
{
    cursor->nodes[level] = node;
    cursor->slots[level] = (uint8_t)slot;
    return node_slots(node)[slot].child;
}

/* Fills in the item at the end of the path. */
static inline bool arrive(const struct page_tree *tree, struct page_tree_cursor *cursor, void *page)
{
    cursor->page = page;
    if (tree->height == 0) {
        cursor->key = tree->only_key;
        cursor->count = tree->total;
    } else {
        cursor->key = cursor->nodes[0]->keys[cursor->slots[0]];
        cursor->count = node_slots(cursor->nodes[0])[cursor->slots[0]].count;
    }
    return page != NULL;
}

bool page_tree_seek(const struct page_tree *tree, uint64_t key, struct page_tree_cursor *cursor)
{
    void *child = tree->root;
    for (unsigned level = tree->height; level-- > 0;)
        child = step_down(cursor, level, child, node_search(child, key));
    return arrive(tree, cursor, child);
}

/* Goes to the first or last page under `child`, which has that height. */
static inline bool descend(const struct page_tree *tree, struct page_tree_cursor *cursor, void *child,
                           unsigned height, bool last)
{
    for (unsigned level = height; level-- > 0;) {
        struct page_tree_node *node = child;
        child = step_down(cursor, level, node, last ? node->size - 1 : 0);
    }
    return arrive(tree, cursor, child);
}

bool page_tree_first(const struct page_tree *tree, struct page_tree_cursor *cursor)
{
    return descend(tree, cursor, tree->root, tree->height, false);
}

bool page_tree_last(const struct page_tree *tree, struct page_tree_cursor *cursor)
{
    return descend(tree, cursor, tree->root, tree->height, true);
}

bool page_tree_next(const struct page_tree *tree, struct page_tree_cursor *cursor)
{
    for (unsigned level = 0; level < tree->height; level++) {
        size_t slot = cursor->slots[level] + 1u;
        if (slot < cursor->nodes[level]->size)
            return descend(tree, cursor, step_down(cursor, level, cursor->nodes[level], slot), level, false);
    }
    return false;
}

bool page_tree_previous(const struct page_tree *tree, struct page_tree_cursor *cursor)
{
    for (unsigned level = 0; level < tree->height; level++) {
        size_t slot = cursor->slots[level];
        if (slot > 0)
            return descend(tree, cursor, step_down(cursor, level, cursor->nodes[level], slot - 1), level,
                           true);
    }
    return false;
}

struct page_tree_item page_tree_peek(const struct page_tree *tree, const struct page_tree_cursor *cursor)
{
    if (tree->height == 0 || cursor->slots[0] + 1u == cursor->nodes[0]->size)
        return (struct page_tree_item){0};
    size_t next = cursor->slots[0] + 1u;
    /* A walk that peeks soon gets to the node's next lines. */
    prefetch_line(cursor->nodes[0]->keys + MIN(next + NODE_LINE, cursor->nodes[0]->size));
    prefetch_line(node_slots(cursor->nodes[0]) + MIN(next + NODE_LINE, cursor->nodes[0]->size));
    struct page_tree_slot slot = node_slots(cursor->nodes[0])[next];
    return (struct page_tree_item){cursor->nodes[0]->keys[next], slot.child, slot.count};
}

uint64_t page_tree_next_key(const struct page_tree *tree, const struct page_tree_cursor *cursor)
{
    for (unsigned level = 0; level < tree->height; level++) {
        size_t slot = cursor->slots[level] + 1u;
        if (slot < cursor->nodes[level]->size)
            return cursor->nodes[level]->keys[slot];
    }
    return UINT64_MAX;
}

/* Finds the slot of `*rank` in a node that counts `total`, from the nearer end, so that both ends of a
 * list are reached at once. Leaves the rank within that slot. */
static size_t node_select(const struct page_tree_node *node, uint64_t total, uint64_t *rank)
{
    const struct page_tree_slot *slots = node_slots(node);
    size_t slot = 0;
    uint64_t before = 0;
    if (*rank < total / 2) {
        while (before + slots[slot].count <= *rank)
            before += slots[slot++].count;
    } else {
        slot = node->size;
        for (before = total; before > *rank;)
            before -= slots[--slot].count;
    }
    *rank -= before;
    return slot;
}

uint64_t page_tree_select(const struct page_tree *tree, uint64_t rank, struct page_tree_cursor *cursor)
{
    REQUIRE(rank < tree->total);
    void *child = tree->root;
    uint64_t total = tree->total;
    for (unsigned level = tree->height; level-- > 0;) {
        struct page_tree_node *node = child;
        size_t slot = node_select(node, total, &rank);
        total = node_slots(node)[slot].count;
        child = step_down(cursor, level, node, slot);
    }
    arrive(tree, cursor, child);
    return rank;
}

static size_t footprint_under(const void *child, unsigned height)
{
    if (height == 0)
        return page_footprint(child);
    const struct page_tree_node *node = child;
    size_t size = node_bytes(node->capacity);
    for (size_t i = 0; i < node->size; i++)
        size += footprint_under(node_slots(node)[i].child, height - 1);
    return size;
}

size_t page_tree_footprint(const struct page_tree *tree)
{
    return tree->root ? footprint_under(tree->root, tree->height) : 0;
}

/* Goes by nodes and not by ranks, which would favour the full pages. */
static size_t sample_under(const void *child, unsigned height, size_t samples)
{
    if (height == 0)
        return page_footprint(child);
    const struct page_tree_node *node = child;
    size_t taken = MIN(samples, node->size), size = 0;
    for (size_t i = 0; i < taken; i++)
        size += sample_under(node_slots(node)[(2 * i + 1) * node->size / (2 * taken)].child, height - 1,
                             howmany(samples, taken));
    return node_bytes(node->capacity) + size * node->size / MAX(taken, 1);
}

size_t page_tree_rough_footprint(const struct page_tree *tree, uint64_t overflow_bytes)
{
    enum {
        BYTES_PER_OVERHEAD = 8
    };
    return (tree->root ? sample_under(tree->root, tree->height, SAMPLED_PAGES) : 0) + overflow_bytes +
           overflow_bytes / BYTES_PER_OVERHEAD;
}

struct check_progress {
    size_t pages;
    uint64_t last_key;
};

static const char *check_node(const struct page_tree_node *node, unsigned height, uint64_t count,
                              struct check_progress *progress)
{
    if (node->size == 0 || node->size > node->capacity)
        return "a page tree node has a bad size";
    if (node_sum(node, node->size) != count)
        return "a page tree count is wrong";
    for (size_t i = node->size; i < node->capacity; i++)
        if (node->keys[i] != UINT64_MAX)
            return "an unused page tree key is set";
    for (size_t i = 0; i < node->size; i++) {
        if (node->keys[i] < progress->last_key)
            return "page tree keys are out of order";
        progress->last_key = node->keys[i];
        if (height == 1) {
            progress->pages++;
            continue;
        }
        const struct page_tree_node *child = node_slots(node)[i].child;
        if (child->capacity != NODE_CAPACITY || child->keys[0] != node->keys[i])
            return "a page tree node does not match its parent";
        const char *broken = check_node(child, height - 1, node_slots(node)[i].count, progress);
        if (broken)
            return broken;
    }
    return NULL;
}

const char *page_tree_check(const struct page_tree *tree)
{
    struct check_progress progress = {.pages = tree->height == 0 && tree->root};
    if (tree->height > 0) {
        const struct page_tree_node *root = tree->root;
        const char *broken = root->size < 2 ? "a page tree's root is needless"
                                            : check_node(root, tree->height, tree->total, &progress);
        if (broken)
            return broken;
    }
    if (progress.pages != tree->page_count || (progress.pages == 0 && tree->total != 0))
        return "a page tree's totals are wrong";
    return NULL;
}
