/* The nodes of a page tree, shared by its files and by nobody else. */
#pragma once

#include "heap/page_tree.h"

enum {
    NODE_LINE = 8, /* keys to a cache line */
    NODE_CAPACITY = NODE_LINE * NODE_LINE
};

struct page_tree_slot {
    void *child; /* a page in a leaf, else a node */
    uint64_t count;
};

/* Never empty. A key is the first key under its child. Unused keys are UINT64_MAX, so that a search
 * needs no branch on the size. Only the root may have less than the full capacity. */
struct page_tree_node {
    uint32_t size;
    uint32_t capacity;
    uint64_t keys[]; /* then as many slots */
};

static inline struct page_tree_slot *node_slots(const struct page_tree_node *node)
{
    return (struct page_tree_slot *)(node->keys + node->capacity);
}

static inline size_t node_bytes(size_t capacity)
{
    return sizeof(struct page_tree_node) + capacity * (sizeof(uint64_t) + sizeof(struct page_tree_slot));
}

static inline uint64_t node_sum(const struct page_tree_node *node, size_t slot_count)
{
    const struct page_tree_slot *slots = node_slots(node);
    uint64_t sum = 0;
    for (size_t i = 0; i < slot_count; i++)
        sum += slots[i].count;
    return sum;
}
