/* Changing a page tree. Nodes split when full and merge when small; they never borrow. */
#include "heap/page_tree.h"

#include "base/require.h"
#include "base/work.h"
#include "heap/node.h"
#include "heap/page_tree_internal.h"

enum {
    NODE_SMALL = NODE_CAPACITY / 4,
    NODE_MERGED_MAX = NODE_CAPACITY * 3 / 4,
    PAGE_WORK = 16 /* to allocate or free one */
};

static struct page_tree_node *node_create(struct page_owner owner, size_t capacity)
{
    struct page_tree_node *node = node_allocate(owner, node_bytes(capacity));
    node->size = 0;
    node->capacity = (uint32_t)capacity;
    memset(node->keys, 0xff, capacity * sizeof(uint64_t));
    return node;
}

static void node_destroy(struct page_owner owner, struct page_tree_node *node)
{
    node_free(owner, node, node_bytes(node->capacity));
}

/* `link` lies in the tree's header or in a node that is not shared. */
static struct page_tree_node *touch_child(struct page_owner owner, void **link)
{
    const struct page_tree_node *node = *link;
    return *link = node_touch(owner, *link, node_bytes(node->capacity));
}

__attribute__((noinline)) static void unshare_path(struct page_tree *tree, struct page_owner owner,
                                                   struct page_tree_cursor *path)
{
    void **link = &tree->root;
    for (unsigned level = tree->height; level-- > 0;) {
        path->nodes[level] = touch_child(owner, link);
        link = &node_slots(path->nodes[level])[path->slots[level]].child;
    }
}

/* Call before changing any node of the path. */
static inline void touch_path(struct page_tree *tree, struct page_owner owner, struct page_tree_cursor *path)
{
    if (owner_may_have_versions(owner))
        unshare_path(tree, owner, path);
}

/* Moves the slots from `from` on to the end of `target`. */
static void node_move(struct page_tree_node *target, struct page_tree_node *source, size_t from)
{
    size_t count = source->size - from;
    memcpy(target->keys + target->size, source->keys + from, count * sizeof(uint64_t));
    memcpy(node_slots(target) + target->size, node_slots(source) + from,
           count * sizeof(struct page_tree_slot));
    memset(source->keys + from, 0xff, count * sizeof(uint64_t));
    target->size += (uint32_t)count;
    source->size = (uint32_t)from;
}

static void node_put(struct page_tree_node *node, size_t at, uint64_t key, struct page_tree_slot slot)
{
    struct page_tree_slot *slots = node_slots(node);
    size_t after = node->size++ - at;
    memmove(node->keys + at + 1, node->keys + at, after * sizeof key);
    memmove(slots + at + 1, slots + at, after * sizeof slot);
    node->keys[at] = key;
    slots[at] = slot;
}

static void node_drop(struct page_tree_node *node, size_t at)
{
    struct page_tree_slot *slots = node_slots(node);
    size_t after = --node->size - at;
    memmove(node->keys + at, node->keys + at + 1, after * sizeof(uint64_t));
    memmove(slots + at, slots + at + 1, after * sizeof *slots);
    node->keys[node->size] = UINT64_MAX;
}

/* The change may wrap around, to subtract. */
static void add_to_counts(struct page_tree *tree, const struct page_tree_cursor *path, unsigned from_level,
                          uint64_t change)
{
    tree->total += change;
    for (unsigned level = from_level; level < tree->height; level++)
        node_slots(path->nodes[level])[path->slots[level]].count += change;
}

/* Sets the key at one level of the path, and above it wherever that is a node's first. */
static void set_keys(struct page_tree *tree, const struct page_tree_cursor *path, unsigned from_level,
                     uint64_t key)
{
    for (unsigned level = from_level; level < tree->height; level++) {
        path->nodes[level]->keys[path->slots[level]] = key;
        if (path->slots[level] > 0)
            break;
    }
}

void page_tree_update(struct page_tree *tree, struct page_owner owner, struct page_tree_cursor *cursor,
                      struct page *page, uint64_t count)
{
    touch_path(tree, owner, cursor);
    struct page_tree_slot only = {tree->root, tree->total};
    struct page_tree_slot *slot = tree->height ? &node_slots(cursor->nodes[0])[cursor->slots[0]] : &only;
    add_to_counts(tree, cursor, 0, count - slot->count);
    slot->child = page;
    if (tree->height == 0)
        tree->root = page;
    cursor->page = page;
    cursor->count = count;
}

void page_tree_set_key(struct page_tree *tree, struct page_owner owner, struct page_tree_cursor *cursor,
                       uint64_t key)
{
    touch_path(tree, owner, cursor);
    if (tree->height == 0)
        tree->only_key = key;
    set_keys(tree, cursor, 0, key);
    cursor->key = key;
}

/* Puts a new root above the old one, whose first key and count are given. */
static void raise_root(struct page_tree *tree, struct page_owner owner, struct page_tree_cursor *path,
                       uint64_t key, uint64_t count)
{
    REQUIRE(tree->height < PAGE_TREE_MAX_HEIGHT);
    struct page_tree_node *root = node_create(owner, NODE_LINE);
    node_put(root, 0, key, (struct page_tree_slot){tree->root, count});
    tree->root = root;
    path->nodes[tree->height] = root;
    path->slots[tree->height++] = 0;
}

static struct page_tree_node *widen_root(struct page_tree *tree, struct page_owner owner)
{
    struct page_tree_node *old = tree->root;
    struct page_tree_node *root = node_create(owner, (size_t)old->capacity * 2);
    node_move(root, old, 0);
    node_destroy(owner, old);
    tree->root = root;
    return root;
}

static bool is_last(const struct page_tree *tree, const struct page_tree_cursor *path)
{
    for (unsigned level = 0; level < tree->height; level++)
        if (path->slots[level] + 1u < path->nodes[level]->size)
            return false;
    return true;
}

/* Inserts after the path's page or, with `first`, before the first page. At either end of the
 * page tree a full node is left full, since more is likely to follow at that end. */
static void insert_at(struct page_tree *tree, struct page_owner owner, struct page_tree_cursor path,
                      bool first, struct page_tree_item item)
{
    if (tree->page_count++ == 0) {
        tree->root = item.page;
        tree->only_key = item.key;
        tree->total = item.count;
        return;
    }
    touch_path(tree, owner, &path);
    if (tree->height == 0)
        raise_root(tree, owner, &path, tree->only_key, tree->total);
    bool at_edge = first || is_last(tree, &path);
    add_to_counts(tree, &path, 1, item.count);
    if (first)
        set_keys(tree, &path, 1, item.key);

    uint64_t key = item.key;
    struct page_tree_slot slot = {item.page, item.count};
    size_t at = first ? 0 : path.slots[0] + 1u;
    for (unsigned level = 0;; level++) {
        struct page_tree_node *node = path.nodes[level];
        if (node->size < NODE_CAPACITY) {
            node_put(node->size < node->capacity ? node : widen_root(tree, owner), at, key, slot);
            return;
        }
        struct page_tree_node *right = node_create(owner, NODE_CAPACITY);
        size_t kept = at_edge ? at : NODE_CAPACITY / 2;
        node_move(right, node, kept);
        if (at <= kept && kept < NODE_CAPACITY)
            node_put(node, at, key, slot);
        else
            node_put(right, at - kept, key, slot);
        if (level + 1 == tree->height)
            raise_root(tree, owner, &path, node->keys[0], 0);
        node_slots(path.nodes[level + 1])[path.slots[level + 1]].count = node_sum(node, node->size);
        key = right->keys[0];
        slot = (struct page_tree_slot){right, node_sum(right, right->size)};
        at = path.slots[level + 1] + 1u;
    }
}

void page_tree_insert(struct page_tree *tree, struct page_owner owner, struct page_tree_item item)
{
    struct page_tree_cursor cursor;
    bool first = !page_tree_seek(tree, item.key, &cursor) || cursor.key > item.key;
    insert_at(tree, owner, cursor, first, item);
}

void page_tree_insert_after(struct page_tree *tree, struct page_owner owner,
                            const struct page_tree_cursor *cursor, struct page_tree_item item)
{
    insert_at(tree, owner, *cursor, false, item);
}

void page_tree_prepend(struct page_tree *tree, struct page_owner owner, struct page_tree_item item)
{
    struct page_tree_cursor cursor;
    page_tree_first(tree, &cursor);
    insert_at(tree, owner, cursor, true, item);
}

void page_tree_append(struct page_tree *tree, struct page_tree_item item)
{
    struct page_tree_cursor cursor;
    page_tree_last(tree, &cursor);
    insert_at(tree, NO_OWNER, cursor, false, item);
}

/* Empties the child after `left` into it, if both fit well in one node. */
static bool merge_children(struct page_owner owner, struct page_tree_node *parent, size_t left)
{
    if (left + 1 >= parent->size)
        return false;
    struct page_tree_slot *slots = node_slots(parent) + left;
    const struct page_tree_node *first = slots[0].child, *second = slots[1].child;
    if (first->size + second->size > NODE_MERGED_MAX)
        return false;
    struct page_tree_node *source = touch_child(owner, &slots[1].child);
    node_move(touch_child(owner, &slots[0].child), source, 0);
    node_destroy(owner, source);
    slots[0].count += slots[1].count;
    return true;
}

static void lower_root(struct page_tree *tree, struct page_owner owner)
{
    while (tree->height > 0) {
        struct page_tree_node *root = tree->root;
        if (root->size > 1)
            return;
        tree->root = node_slots(root)[0].child;
        tree->only_key = root->keys[0];
        tree->height--;
        node_destroy(owner, root);
    }
}

void page_tree_remove(struct page_tree *tree, struct page_owner owner, const struct page_tree_cursor *cursor)
{
    if (--tree->page_count == 0) {
        *tree = (struct page_tree){0};
        return;
    }
    struct page_tree_cursor path = *cursor;
    touch_path(tree, owner, &path);
    size_t at = path.slots[0];
    add_to_counts(tree, &path, 1, -node_slots(path.nodes[0])[at].count);
    for (unsigned level = 0;; level++) {
        struct page_tree_node *node = path.nodes[level];
        node_drop(node, at);
        if (level + 1 == tree->height)
            break;
        if (at == 0 && node->size > 0)
            set_keys(tree, &path, level + 1, node->keys[0]);
        struct page_tree_node *parent = path.nodes[level + 1];
        at = path.slots[level + 1];
        if (node->size == 0)
            node_destroy(owner, node);
        else if (node->size < NODE_SMALL && merge_children(owner, parent, at))
            at++;
        else if (node->size >= NODE_SMALL || at == 0 || !merge_children(owner, parent, at - 1))
            break;
    }
    lower_root(tree, owner);
}

/* With an owner, the pages go too. */
static void free_under(void *child, unsigned height, struct page_owner owner, struct job *job)
{
    if (height > 0) {
        struct page_tree_node *node = child;
        for (size_t i = 0; i < node->size; i++)
            free_under(node_slots(node)[i].child, height - 1, owner, job);
        node_destroy(owner, node);
    } else if (owner.heap) {
        page_destroy(owner.heap, child);
    }
    job_spend(job, owner.heap ? PAGE_WORK : 1);
}

void page_tree_destroy(struct page_tree *tree, struct page_owner owner, struct job *job)
{
    struct page_tree old = *tree;
    *tree = (struct page_tree){0};
    if (old.root)
        free_under(old.root, old.height, owner, job);
}

void page_tree_clear(struct page_tree *tree, struct job *job)
{
    page_tree_destroy(tree, NO_OWNER, job);
}

void page_tree_copy(struct page_tree *copy, const struct page_tree *tree, struct heap *heap, uint32_t owner,
                    struct job *job)
{
    struct page_tree_cursor cursor;
    for (bool more = page_tree_first(tree, &cursor); more; more = page_tree_next(tree, &cursor)) {
        struct page *page = page_create(heap, owner, cursor.page->kind, cursor.page->size);
        memcpy(page->bytes, cursor.page->bytes, page->size);
        page_tree_append(copy, (struct page_tree_item){cursor.key, page, cursor.count});
        job_spend(job, PAGE_WORK + work_of_bytes(page->size));
    }
}
