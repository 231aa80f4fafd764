/* Changing a directory. Nodes split when full and merge when small; they never borrow. */
#include "heap/directory.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"
#include "heap/directory_internal.h"

enum {
    NODE_SMALL = NODE_CAPACITY / 4,
    NODE_MERGED_MAX = NODE_CAPACITY * 3 / 4,
    PAGE_WORK = 16 /* to allocate or free one */
};

static struct directory_node *node_create(size_t capacity)
{
    struct directory_node *node = memory_allocate(node_bytes(capacity));
    node->size = 0;
    node->capacity = (uint32_t)capacity;
    memset(node->keys, 0xff, capacity * sizeof(uint64_t));
    return node;
}

/* Moves the slots from `from` on to the end of `target`. */
static void node_move(struct directory_node *target, struct directory_node *source, size_t from)
{
    size_t count = source->size - from;
    memcpy(target->keys + target->size, source->keys + from, count * sizeof(uint64_t));
    memcpy(node_slots(target) + target->size, node_slots(source) + from,
           count * sizeof(struct directory_slot));
    memset(source->keys + from, 0xff, count * sizeof(uint64_t));
    target->size += (uint32_t)count;
    source->size = (uint32_t)from;
}

static void node_put(struct directory_node *node, size_t at, uint64_t key, struct directory_slot slot)
{
    struct directory_slot *slots = node_slots(node);
    size_t after = node->size++ - at;
    memmove(node->keys + at + 1, node->keys + at, after * sizeof key);
    memmove(slots + at + 1, slots + at, after * sizeof slot);
    node->keys[at] = key;
    slots[at] = slot;
}

static void node_drop(struct directory_node *node, size_t at)
{
    struct directory_slot *slots = node_slots(node);
    size_t after = --node->size - at;
    memmove(node->keys + at, node->keys + at + 1, after * sizeof(uint64_t));
    memmove(slots + at, slots + at + 1, after * sizeof *slots);
    node->keys[node->size] = UINT64_MAX;
}

/* The change may wrap around, to subtract. */
static void add_to_counts(struct directory *directory, const struct directory_cursor *path,
                          unsigned from_level, uint64_t change)
{
    directory->total += change;
    for (unsigned level = from_level; level < directory->height; level++)
        node_slots(path->nodes[level])[path->slots[level]].count += change;
}

/* Sets the key at one level of the path, and above it wherever that is a node's first. */
static void set_keys(struct directory *directory, const struct directory_cursor *path, unsigned from_level,
                     uint64_t key)
{
    for (unsigned level = from_level; level < directory->height; level++) {
        path->nodes[level]->keys[path->slots[level]] = key;
        if (path->slots[level] > 0)
            break;
    }
}

void directory_update(struct directory *directory, struct directory_cursor *cursor, struct page *page,
                      uint64_t count)
{
    struct directory_slot only = {directory->root, directory->total};
    struct directory_slot *slot = directory->height ? &node_slots(cursor->nodes[0])[cursor->slots[0]] : &only;
    add_to_counts(directory, cursor, 0, count - slot->count);
    slot->child = page;
    if (directory->height == 0)
        directory->root = page;
    cursor->page = page;
    cursor->count = count;
}

void directory_set_key(struct directory *directory, struct directory_cursor *cursor, uint64_t key)
{
    if (directory->height == 0)
        directory->only_key = key;
    set_keys(directory, cursor, 0, key);
    cursor->key = key;
}

/* Puts a new root above the old one, whose first key and count are given. */
static void raise_root(struct directory *directory, struct directory_cursor *path, uint64_t key,
                       uint64_t count)
{
    REQUIRE(directory->height < DIRECTORY_MAX_HEIGHT);
    struct directory_node *root = node_create(NODE_GROUP);
    node_put(root, 0, key, (struct directory_slot){directory->root, count});
    directory->root = root;
    path->nodes[directory->height] = root;
    path->slots[directory->height++] = 0;
}

static struct directory_node *widen_root(struct directory *directory)
{
    struct directory_node *old = directory->root;
    struct directory_node *root = node_create((size_t)old->capacity * 2);
    node_move(root, old, 0);
    memory_free(old);
    directory->root = root;
    return root;
}

static bool is_last(const struct directory *directory, const struct directory_cursor *path)
{
    for (unsigned level = 0; level < directory->height; level++)
        if (path->slots[level] + 1u < path->nodes[level]->size)
            return false;
    return true;
}

/* Inserts after the path's page or, with `first`, before the first page. At either end of the
 * directory a full node is left full, since more is likely to follow at that end. */
static void insert_at(struct directory *directory, struct directory_cursor path, bool first,
                      struct directory_item item)
{
    if (directory->page_count++ == 0) {
        directory->root = item.page;
        directory->only_key = item.key;
        directory->total = item.count;
        return;
    }
    if (directory->height == 0)
        raise_root(directory, &path, directory->only_key, directory->total);
    bool at_edge = first || is_last(directory, &path);
    add_to_counts(directory, &path, 1, item.count);
    if (first)
        set_keys(directory, &path, 1, item.key);

    uint64_t key = item.key;
    struct directory_slot slot = {item.page, item.count};
    size_t at = first ? 0 : path.slots[0] + 1u;
    for (unsigned level = 0;; level++) {
        struct directory_node *node = path.nodes[level];
        if (node->size < NODE_CAPACITY) {
            node_put(node->size < node->capacity ? node : widen_root(directory), at, key, slot);
            return;
        }
        struct directory_node *right = node_create(NODE_CAPACITY);
        size_t kept = at_edge ? at : NODE_CAPACITY / 2;
        node_move(right, node, kept);
        if (at <= kept && kept < NODE_CAPACITY)
            node_put(node, at, key, slot);
        else
            node_put(right, at - kept, key, slot);
        if (level + 1 == directory->height)
            raise_root(directory, &path, node->keys[0], 0);
        node_slots(path.nodes[level + 1])[path.slots[level + 1]].count = node_sum(node, node->size);
        key = right->keys[0];
        slot = (struct directory_slot){right, node_sum(right, right->size)};
        at = path.slots[level + 1] + 1u;
    }
}

void directory_insert(struct directory *directory, struct directory_item item)
{
    struct directory_cursor cursor;
    bool first = !directory_seek(directory, item.key, &cursor) || cursor.key > item.key;
    insert_at(directory, cursor, first, item);
}

void directory_insert_after(struct directory *directory, const struct directory_cursor *cursor,
                            struct directory_item item)
{
    insert_at(directory, *cursor, false, item);
}

void directory_prepend(struct directory *directory, struct directory_item item)
{
    struct directory_cursor cursor;
    directory_first(directory, &cursor);
    insert_at(directory, cursor, true, item);
}

void directory_append(struct directory *directory, struct directory_item item)
{
    struct directory_cursor cursor;
    directory_last(directory, &cursor);
    insert_at(directory, cursor, false, item);
}

/* Empties the child after `left` into it, if both fit well in one node. */
static bool merge_children(struct directory_node *parent, size_t left)
{
    if (left + 1 >= parent->size)
        return false;
    struct directory_slot *slots = node_slots(parent) + left;
    struct directory_node *target = slots[0].child;
    struct directory_node *source = slots[1].child;
    if (target->size + source->size > NODE_MERGED_MAX)
        return false;
    node_move(target, source, 0);
    memory_free(source);
    slots[0].count += slots[1].count;
    return true;
}

static void lower_root(struct directory *directory)
{
    while (directory->height > 0) {
        struct directory_node *root = directory->root;
        if (root->size > 1)
            return;
        directory->root = node_slots(root)[0].child;
        directory->only_key = root->keys[0];
        directory->height--;
        memory_free(root);
    }
}

void directory_remove(struct directory *directory, const struct directory_cursor *cursor)
{
    if (--directory->page_count == 0) {
        *directory = (struct directory){0};
        return;
    }
    size_t at = cursor->slots[0];
    add_to_counts(directory, cursor, 1, -node_slots(cursor->nodes[0])[at].count);
    for (unsigned level = 0;; level++) {
        struct directory_node *node = cursor->nodes[level];
        node_drop(node, at);
        if (level + 1 == directory->height)
            break;
        if (at == 0 && node->size > 0)
            set_keys(directory, cursor, level + 1, node->keys[0]);
        struct directory_node *parent = cursor->nodes[level + 1];
        at = cursor->slots[level + 1];
        if (node->size == 0)
            memory_free(node);
        else if (node->size < NODE_SMALL && merge_children(parent, at))
            at++;
        else if (node->size >= NODE_SMALL || at == 0 || !merge_children(parent, at - 1))
            break;
    }
    lower_root(directory);
}

/* With a heap, the pages go too. */
static void free_under(void *child, unsigned height, struct heap *heap, struct job *job)
{
    if (height > 0) {
        struct directory_node *node = child;
        for (size_t i = 0; i < node->size; i++)
            free_under(node_slots(node)[i].child, height - 1, heap, job);
        memory_free(node);
    } else if (heap) {
        page_destroy(heap, child);
    }
    job_spend(job, heap ? PAGE_WORK : 1);
}

void directory_destroy(struct directory *directory, struct heap *heap, struct job *job)
{
    struct directory old = *directory;
    *directory = (struct directory){0};
    if (old.root)
        free_under(old.root, old.height, heap, job);
}

void directory_clear(struct directory *directory, struct job *job)
{
    directory_destroy(directory, NULL, job);
}

void directory_copy(struct directory *copy, const struct directory *directory, struct heap *heap,
                    uint32_t owner, struct job *job)
{
    struct directory_cursor cursor;
    for (bool more = directory_first(directory, &cursor); more; more = directory_next(directory, &cursor)) {
        struct page *page = page_create(heap, owner, cursor.page->kind, cursor.page->size);
        memcpy(page->bytes, cursor.page->bytes, page->size);
        directory_append(copy, (struct directory_item){cursor.key, page, cursor.count});
        job_spend(job, PAGE_WORK + work_of_bytes(page->size));
    }
}
