/* Finding pages and walking a directory. directory_change.c changes one. */
#include "heap/directory.h"

#include "base/prefetch.h"
#include "base/require.h"
#include "heap/directory_internal.h"

/* The last slot whose key is at most `key`, or 0. Two rounds of independent comparisons, with no branch
 * to mispredict: one picks the group, the other the key. */
static inline size_t node_search(const struct directory_node *node, uint64_t key)
{
    size_t group = 0;
    if (node->capacity == NODE_CAPACITY) {
#pragma GCC unroll 8
        for (size_t i = NODE_GROUP; i < NODE_CAPACITY; i += NODE_GROUP)
            group += node->keys[i] <= key;
    } else {
        for (size_t i = NODE_GROUP; i < node->capacity; i += NODE_GROUP)
            group += node->keys[i] <= key;
    }
    const uint64_t *keys = node->keys + group * NODE_GROUP;
    size_t slot = group * NODE_GROUP;
#pragma GCC unroll 8
    for (size_t i = 1; i < NODE_GROUP; i++)
        slot += keys[i] <= key;
    return MIN(slot, node->size - 1);
}

/* Narrows the range to one slot, and returns its child. */
static inline void *narrow(struct directory_range *range, const struct directory_node *node, size_t slot)
{
    /* An unused key changes nothing, so only a full node's last slot takes the rare branch. */
    if (slot + 1 < node->capacity)
        range->next_key = MIN(range->next_key, node->keys[slot + 1]);
    range->key = node->keys[slot];
    range->count = node_slots(node)[slot].count;
    return node_slots(node)[slot].child;
}

/* Returns the child that has `height`. */
static inline void *look_down(const struct directory *directory, uint64_t key, unsigned height,
                              struct directory_range *range)
{
    *range = (struct directory_range){directory->only_key, UINT64_MAX, NULL, directory->total};
    void *child = directory->root;
    for (unsigned level = directory->height; level > height; level--)
        child = narrow(range, child, node_search(child, key));
    return child;
}

struct directory_range directory_lookup(const struct directory *directory, uint64_t key)
{
    struct directory_range range;
    struct page *page = look_down(directory, key, 0, &range);
    range.page = page;
    return range;
}

/* The levels above the leaves are small, and stay in the cache. */
void directory_lookup_batch(const struct directory *const *directories, const uint64_t *keys, size_t count,
                            struct directory_range *ranges)
{
    REQUIRE(count <= DIRECTORY_BATCH);
    struct {
        size_t asked;
        const struct directory_node *leaf;
        size_t slot;
    } walks[DIRECTORY_BATCH];
    size_t walking = 0;
    for (size_t i = 0; i < count; i++) {
        const struct directory *directory = directories[i];
        void *child = look_down(directory, keys[i], 1, &ranges[i]);
        ranges[i].page = child;
        if (directory->height == 0)
            continue;
        walks[walking].asked = i;
        walks[walking++].leaf = child;
        size_t size = MIN(directory->page_count + NODE_GROUP, NODE_CAPACITY) * sizeof *keys;
        for (size_t at = 0; at <= size; at += CACHE_LINE)
            prefetch_line((const uint8_t *)child + at);
    }
    for (size_t i = 0; i < walking; i++) {
        walks[i].slot = node_search(walks[i].leaf, keys[walks[i].asked]);
        prefetch_line(node_slots(walks[i].leaf) + walks[i].slot);
    }
    for (size_t i = 0; i < walking; i++)
        ranges[walks[i].asked].page = narrow(&ranges[walks[i].asked], walks[i].leaf, walks[i].slot);
}

/* Records one step of the path, and returns the child that it leads to. */
static inline void *step_down(struct directory_cursor *cursor, unsigned level, struct directory_node *node,
                              size_t slot)
{
    cursor->nodes[level] = node;
    cursor->slots[level] = (uint8_t)slot;
    return node_slots(node)[slot].child;
}

/* Fills in the item at the end of the path. */
static inline bool arrive(const struct directory *directory, struct directory_cursor *cursor, void *page)
{
    cursor->page = page;
    if (directory->height == 0) {
        cursor->key = directory->only_key;
        cursor->count = directory->total;
    } else {
        cursor->key = cursor->nodes[0]->keys[cursor->slots[0]];
        cursor->count = node_slots(cursor->nodes[0])[cursor->slots[0]].count;
    }
    return page != NULL;
}

bool directory_seek(const struct directory *directory, uint64_t key, struct directory_cursor *cursor)
{
    void *child = directory->root;
    for (unsigned level = directory->height; level-- > 0;)
        child = step_down(cursor, level, child, node_search(child, key));
    return arrive(directory, cursor, child);
}

/* Goes to the first or last page under `child`, which has that height. */
static inline bool descend(const struct directory *directory, struct directory_cursor *cursor, void *child,
                           unsigned height, bool last)
{
    for (unsigned level = height; level-- > 0;) {
        struct directory_node *node = child;
        child = step_down(cursor, level, node, last ? node->size - 1 : 0);
    }
    return arrive(directory, cursor, child);
}

bool directory_first(const struct directory *directory, struct directory_cursor *cursor)
{
    return descend(directory, cursor, directory->root, directory->height, false);
}

bool directory_last(const struct directory *directory, struct directory_cursor *cursor)
{
    return descend(directory, cursor, directory->root, directory->height, true);
}

bool directory_next(const struct directory *directory, struct directory_cursor *cursor)
{
    for (unsigned level = 0; level < directory->height; level++) {
        size_t slot = cursor->slots[level] + 1u;
        if (slot < cursor->nodes[level]->size)
            return descend(directory, cursor, step_down(cursor, level, cursor->nodes[level], slot), level,
                           false);
    }
    return false;
}

bool directory_previous(const struct directory *directory, struct directory_cursor *cursor)
{
    for (unsigned level = 0; level < directory->height; level++) {
        size_t slot = cursor->slots[level];
        if (slot > 0)
            return descend(directory, cursor, step_down(cursor, level, cursor->nodes[level], slot - 1), level,
                           true);
    }
    return false;
}

struct directory_item directory_peek(const struct directory *directory, const struct directory_cursor *cursor)
{
    if (directory->height == 0 || cursor->slots[0] + 1u == cursor->nodes[0]->size)
        return (struct directory_item){0};
    size_t next = cursor->slots[0] + 1u;
    struct directory_slot slot = node_slots(cursor->nodes[0])[next];
    return (struct directory_item){cursor->nodes[0]->keys[next], slot.child, slot.count};
}

uint64_t directory_next_key(const struct directory *directory, const struct directory_cursor *cursor)
{
    for (unsigned level = 0; level < directory->height; level++) {
        size_t slot = cursor->slots[level] + 1u;
        if (slot < cursor->nodes[level]->size)
            return cursor->nodes[level]->keys[slot];
    }
    return UINT64_MAX;
}

/* Finds the slot of `*rank` in a node that counts `total`, from the nearer end, so that both ends of a
 * list are reached at once. Leaves the rank within that slot. */
static size_t node_select(const struct directory_node *node, uint64_t total, uint64_t *rank)
{
    const struct directory_slot *slots = node_slots(node);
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

uint64_t directory_select(const struct directory *directory, uint64_t rank, struct directory_cursor *cursor)
{
    REQUIRE(rank < directory->total);
    void *child = directory->root;
    uint64_t total = directory->total;
    for (unsigned level = directory->height; level-- > 0;) {
        struct directory_node *node = child;
        size_t slot = node_select(node, total, &rank);
        total = node_slots(node)[slot].count;
        child = step_down(cursor, level, node, slot);
    }
    arrive(directory, cursor, child);
    return rank;
}

static size_t footprint_under(const void *child, unsigned height)
{
    if (height == 0)
        return page_footprint(child);
    const struct directory_node *node = child;
    size_t size = node_bytes(node->capacity);
    for (size_t i = 0; i < node->size; i++)
        size += footprint_under(node_slots(node)[i].child, height - 1);
    return size;
}

size_t directory_footprint(const struct directory *directory)
{
    return directory->root ? footprint_under(directory->root, directory->height) : 0;
}

struct tally {
    size_t pages;
    uint64_t last_key;
};

static const char *check_node(const struct directory_node *node, unsigned height, uint64_t count,
                              struct tally *tally)
{
    if (node->size == 0 || node->size > node->capacity)
        return "a directory node has a bad size";
    if (node_sum(node, node->size) != count)
        return "a directory count is wrong";
    for (size_t i = node->size; i < node->capacity; i++)
        if (node->keys[i] != UINT64_MAX)
            return "an unused directory key is set";
    for (size_t i = 0; i < node->size; i++) {
        if (node->keys[i] < tally->last_key)
            return "directory keys are out of order";
        tally->last_key = node->keys[i];
        if (height == 1) {
            tally->pages++;
            continue;
        }
        const struct directory_node *child = node_slots(node)[i].child;
        if (child->capacity != NODE_CAPACITY || child->keys[0] != node->keys[i])
            return "a directory node does not match its parent";
        const char *broken = check_node(child, height - 1, node_slots(node)[i].count, tally);
        if (broken)
            return broken;
    }
    return NULL;
}

const char *directory_check(const struct directory *directory)
{
    struct tally tally = {.pages = directory->height == 0 && directory->root};
    if (directory->height > 0) {
        const struct directory_node *root = directory->root;
        const char *broken = root->size < 2 ? "a directory's root is needless"
                                            : check_node(root, directory->height, directory->total, &tally);
        if (broken)
            return broken;
    }
    if (tally.pages != directory->page_count || (tally.pages == 0 && directory->total != 0))
        return "a directory's totals are wrong";
    return NULL;
}
