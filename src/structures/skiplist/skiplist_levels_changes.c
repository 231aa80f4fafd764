/* Keeping the levels as their leaves change, and checking them. */
#include "base/memory.h"
#include "structures/skiplist/skiplist_levels_internal.h"

enum {
    SPARSE_LINKS = FANOUT / 4,
    MERGED_LINKS = FANOUT * 3 / 4,
    NODE_WORK = 20
};

struct link {
    uint64_t key;
    uint64_t span;
    union level_target target;
    uint64_t head;
};

/* A search among equal keys would read a leaf at each step. So the link to a leaf whose scores are all equal
 * carries the head of its first member, which mostly decides. Any other has 0, which decides nothing. */
static inline uint64_t leaf_head(const struct ziplist *block)
{
    if (ziplist_ordinal(block, 0) != ziplist_ordinal(block, block->count - 1))
        return 0;
    struct series members = ziplist_members(block);
    struct text_room rooms[2];
    struct slice item = series_item(&members, (struct column_position){0}, &rooms[0]);
    return item_is_reference(item) ? 0 : text_head(quick_unpack(item, &rooms[1]));
}

static inline struct link link_to_leaf(const struct levels *levels, uint32_t leaf)
{
    struct ziplist block = levels_block(levels, leaf);
    return (struct link){ziplist_key(&block, 0), block.count, {.leaf = leaf}, leaf_head(&block)};
}

static struct link link_to_node(struct level_node *node)
{
    return (struct link){node->keys[0], node->starts[FANOUT], {.node = node}, node->heads[0]};
}

static struct link link_at(const struct level_node *node, uint32_t slot)
{
    return (struct link){node->keys[slot], node->starts[slot + 1] - node->starts[slot], node->targets[slot],
                         node->heads[slot]};
}

static uint32_t read_links(const struct level_node *node, struct link *links)
{
    for (uint32_t slot = 0; slot < node->count; slot++)
        links[slot] = link_at(node, slot);
    return node->count;
}

/* Where the leaf or node that a link leads to keeps the place of that link. */
static struct level_place *way_up(const struct levels *levels, const struct level_node *node, uint32_t slot)
{
    union level_target target = node->targets[slot];
    return node->height ? &target.node->place : &levels->places[target.leaf];
}

static void point_back(struct levels *levels, struct level_node *node, uint32_t slot)
{
    *way_up(levels, node, slot) = (struct level_place){node, slot};
}

/* Returns the node or its copy, for changing. Above a node that is not shared, none is. */
static struct level_node *touch_node(struct levels *levels, struct page_owner owner, struct level_node *node)
{
    struct level_node *copy = node_touch(owner, node, sizeof *node);
    if (copy == node)
        return node;
    if (copy->place.node) {
        copy->place.node = touch_node(levels, owner, copy->place.node);
        copy->place.node->targets[copy->place.slot].node = copy;
    } else {
        levels->top = copy;
    }
    for (uint32_t slot = 0; slot < copy->count; slot++)
        point_back(levels, copy, slot);
    return copy;
}

/* The link to a leaf, for changing it and those above. */
static inline struct level_place touch_link(struct levels *levels, struct page_owner owner, uint32_t leaf)
{
    if (levels->top && owner_may_have_versions(owner))
        touch_node(levels, owner, levels->places[leaf].node);
    return levels->places[leaf];
}

/* Gives the link at a place its new key and span, and the links above it theirs. */
static void update_link(struct levels *levels, struct level_place at, struct link link)
{
    /* With a mask, the loop has a fixed length and becomes a few vector additions. */
    static const uint64_t from_middle[2 * FANOUT] = {[FANOUT... 2 * FANOUT - 1] = UINT64_MAX};
    uint64_t gained = link.span - (at.node ? link_at(at.node, at.slot).span : levels->total);
    levels->total += gained;
    for (bool first = true; at.node; at = at.node->place) {
        if (first) {
            at.node->keys[at.slot] = link.key;
            at.node->heads[at.slot] = link.head;
        }
        first &= at.slot == 0;
        const uint64_t *applies = from_middle + FANOUT - at.slot;
        for (size_t i = 0; i < FANOUT; i++)
            at.node->starts[i + 1] += gained & applies[i];
    }
}

static void write_links(struct levels *levels, struct level_node *node, const struct link *links,
                        uint32_t count)
{
    node->count = count;
    for (uint32_t slot = 0; slot < count; slot++) {
        node->keys[slot] = links[slot].key;
        node->starts[slot + 1] = node->starts[slot] + links[slot].span;
        node->targets[slot] = links[slot].target;
        node->heads[slot] = links[slot].head;
        point_back(levels, node, slot);
    }
    for (uint32_t slot = count; slot < FANOUT; slot++) {
        node->keys[slot] = UINT64_MAX;
        node->starts[slot + 1] = node->starts[count];
    }
}

static void rewrite_node(struct levels *levels, struct level_node *node, const struct link *links,
                         uint32_t count)
{
    write_links(levels, node, links, count);
    update_link(levels, node->place, link_to_node(node));
}

static struct level_node *create_node(struct levels *levels, struct page_owner owner, uint32_t height,
                                      const struct link *links, uint32_t count)
{
    struct level_node *node = node_resize(owner, NULL, 0, sizeof *node);
    node->height = height;
    levels->node_count++;
    write_links(levels, node, links, count);
    return node;
}

static void destroy_node(struct levels *levels, struct page_owner owner, struct level_node *node)
{
    levels->node_count--;
    node_free(owner, node, sizeof *node);
}

static void grow_top(struct levels *levels, struct page_owner owner, uint32_t height, struct link link)
{
    levels->top = create_node(levels, owner, height, &link, 1);
    levels->total = link.span;
}

static bool is_last_node(const struct level_node *node)
{
    for (struct level_place at = node->place; at.node; at = at.node->place)
        if (at.slot + 1 < at.node->count)
            return false;
    return true;
}

static void insert_link(struct levels *levels, struct page_owner owner, struct level_place at,
                        struct link link)
{
    struct level_node *node = at.node;
    struct link links[FANOUT + 1];
    uint32_t count = read_links(node, links) + 1;
    memmove(links + at.slot + 1, links + at.slot, (count - 1 - at.slot) * sizeof *links);
    links[at.slot] = link;
    if (count <= FANOUT) {
        rewrite_node(levels, node, links, count);
        return;
    }
    if (node == levels->top)
        grow_top(levels, owner, node->height + 1, link_to_node(node));
    /* Appending leaves full nodes behind. */
    uint32_t kept = at.slot == FANOUT && is_last_node(node) ? FANOUT : FANOUT / 2;
    rewrite_node(levels, node, links, kept);
    struct level_node *sibling = create_node(levels, owner, node->height, links + kept, count - kept);
    insert_link(levels, owner, (struct level_place){node->place.node, node->place.slot + 1},
                link_to_node(sibling));
}

/* Moves the links of a sparse node and its sibling into the first of the two, if there is room, and
 * returns the second. */
static struct level_node *merge_with_sibling(struct levels *levels, struct page_owner owner,
                                             const struct level_node *node)
{
    const struct level_node *parent = node->place.node;
    if (node->count >= SPARSE_LINKS || !parent || parent->count == 1)
        return NULL;
    uint32_t slot = node->place.slot - (node->place.slot > 0);
    struct level_node *first = parent->targets[slot].node;
    struct level_node *second = parent->targets[slot + 1].node;
    if (first->count + second->count > MERGED_LINKS)
        return NULL;
    struct link links[FANOUT];
    uint32_t count = read_links(first, links);
    count += read_links(second, links + count);
    rewrite_node(levels, touch_node(levels, owner, first), links, count);
    return second;
}

static void remove_link(struct levels *levels, struct page_owner owner, struct level_place at)
{
    while (at.node) {
        struct level_node *spent = at.node;
        if (at.node->count > 1) {
            struct link links[FANOUT];
            uint32_t count = read_links(at.node, links) - 1;
            memmove(links + at.slot, links + at.slot + 1, (count - at.slot) * sizeof *links);
            rewrite_node(levels, at.node, links, count);
            if (!(spent = merge_with_sibling(levels, owner, at.node)))
                return;
        }
        at = spent->place;
        destroy_node(levels, owner, spent);
    }
    levels->top = NULL;
    levels->total = 0;
}

static void set_capacity(struct levels *levels, struct page_owner owner, size_t capacity)
{
    block_table_resize(&levels->leaves, owner, capacity, sizeof(struct page *));
    levels->places = memory_resize(levels->places, capacity * sizeof *levels->places);
}

void levels_extend(struct levels *levels, struct page_owner owner, uint32_t leaf_count)
{
    if (leaf_count > levels->leaves.capacity)
        set_capacity(levels, owner, MAX(leaf_count, 2 * levels->leaves.capacity));
    levels->leaf_count = leaf_count;
}

void levels_set_page(struct levels *levels, struct page_owner owner, uint32_t leaf, struct page *page)
{
    *(struct page **)block_table_touch(&levels->leaves, owner, leaf, sizeof(struct page *)) = page;
}

void levels_link(struct levels *levels, struct page_owner owner, uint32_t leaf, uint32_t beside,
                 bool following)
{
    if (levels->total == 0) {
        levels->places[leaf] = (struct level_place){0};
        levels->total = levels_block(levels, leaf).count;
        return;
    }
    if (!levels->top)
        grow_top(levels, owner, 0, link_to_leaf(levels, beside));
    struct level_place at = touch_link(levels, owner, beside);
    at.slot += following;
    insert_link(levels, owner, at, link_to_leaf(levels, leaf));
}

void levels_refresh(struct levels *levels, struct page_owner owner, uint32_t leaf)
{
    update_link(levels, touch_link(levels, owner, leaf), link_to_leaf(levels, leaf));
}

void levels_unlink(struct levels *levels, struct page_owner owner, uint32_t leaf)
{
    remove_link(levels, owner, touch_link(levels, owner, leaf));
    while (levels->top && levels->top->count == 1) {
        struct level_node *spent = levels->top;
        *way_up(levels, spent, 0) = (struct level_place){0};
        levels->top = spent->height ? spent->targets[0].node : NULL;
        destroy_node(levels, owner, spent);
    }
    uint32_t last = --levels->leaf_count;
    if (leaf != last) {
        levels_set_page(levels, owner, leaf, levels_page(levels, last));
        struct level_place at = levels->places[leaf] = touch_link(levels, owner, last);
        if (at.node)
            at.node->targets[at.slot].leaf = leaf;
    }
    if (levels->leaf_count < levels->leaves.capacity / 4)
        set_capacity(levels, owner, levels->leaves.capacity / 2);
}

static void free_below(struct page_owner owner, struct level_node *node, struct job *job)
{
    for (uint32_t slot = 0; node->height > 0 && slot < node->count; slot++)
        free_below(owner, node->targets[slot].node, job);
    node_free(owner, node, sizeof *node);
    job_spend(job, NODE_WORK);
}

void levels_clear(struct levels *levels, struct page_owner owner, struct job *job)
{
    if (levels->top)
        free_below(owner, levels->top, job);
    block_table_clear(&levels->leaves, owner, sizeof(struct page *), job);
    memory_free(levels->places);
    *levels = (struct levels){0};
}

size_t levels_footprint(const struct levels *levels)
{
    return levels->node_count * sizeof(struct level_node) +
           block_table_footprint(&levels->leaves, sizeof(struct page *)) +
           levels->leaves.capacity * sizeof *levels->places;
}

static const char *check_below(const struct levels *levels, const struct level_node *node, size_t *leaves)
{
    if (node->count == 0 || node->starts[0] != 0 || node->starts[node->count] != node->starts[FANOUT])
        return "a node's spans do not add up";
    for (uint32_t slot = 0; slot < node->count; slot++) {
        struct link link = link_at(node, slot);
        struct link wanted =
            node->height ? link_to_node(link.target.node) : link_to_leaf(levels, link.target.leaf);
        const struct level_place *back = levels->places ? way_up(levels, node, slot) : NULL;
        if (link.key != wanted.key || link.span != wanted.span || link.head != wanted.head)
            return "a link has the wrong key, span or head";
        if (back && (back->node != node || back->slot != slot))
            return "a leaf or node does not know its link";
        const char *broken = node->height ? check_below(levels, link.target.node, leaves) : NULL;
        if (broken)
            return broken;
    }
    *leaves += node->height ? 0 : node->count;
    return NULL;
}

const char *levels_check(const struct levels *levels)
{
    size_t leaves = levels->top ? 0 : MIN(levels->leaf_count, 1);
    const char *broken = levels->top ? check_below(levels, levels->top, &leaves) : NULL;
    if (broken)
        return broken;
    uint64_t total = levels->top ? levels->top->starts[FANOUT] : leaves ? levels_block(levels, 0).count : 0;
    return leaves == levels->leaf_count && total == levels->total ? NULL : "the levels miss a leaf";
}
