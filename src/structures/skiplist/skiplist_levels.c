/* Going down and up the levels. skiplist_levels_changes.c keeps them. */
#include "structures/skiplist/skiplist_levels_internal.h"

enum {
    KEYS_A_LINE = 8
};

/* Two rounds of independent comparisons, with no branch: one picks the line, the other the slot. */
static inline uint32_t count_below(const uint64_t column[FANOUT], uint64_t value)
{
    uint32_t first = 0;
#pragma GCC unroll 8
    for (uint32_t last = KEYS_A_LINE - 1; last < FANOUT - 1; last += KEYS_A_LINE)
        first += column[last] < value;
    first *= KEYS_A_LINE;
    uint32_t below = first;
#pragma GCC unroll 8
    for (uint32_t i = 0; i < KEYS_A_LINE; i++)
        below += column[first + i] < value;
    return below;
}

static void prefetch_column(const void *column)
{
    for (size_t offset = 0; offset <= FANOUT * sizeof(uint64_t); offset += CACHE_LINE)
        prefetch_line((const uint8_t *)column + offset);
}

static uint32_t edge_leaf(const struct level_node *node, uint32_t slot, bool first)
{
    while (node->height > 0) {
        node = node->targets[slot].node;
        slot = first ? 0 : node->count - 1;
    }
    return node->targets[slot].leaf;
}

static bool leaf_precedes(const struct levels *levels, const struct heap *heap, uint32_t leaf,
                          const struct ziplist_bound *bound)
{
    struct ziplist block = levels_block(levels, leaf);
    struct series members = ziplist_members(&block);
    struct series_probe probe = series_probe_of(&members, bound->member->item);
    return ziplist_precedes(&members, heap, 0, bound, &probe);
}

/* Of the links from `low` up to `high`, which have the bound's key. */
static NOT_INLINED uint32_t search_ties(const struct levels *levels, const struct heap *heap,
                                        const struct level_node *node, const struct ziplist_bound *bound,
                                        uint32_t low, uint32_t high)
{
    uint64_t head = text_head(bound->member->text);
    for (uint32_t leaves_read = 0; low < high;) {
        uint32_t middle = (low + high) / 2;
        bool precedes = node->heads[middle] < head;
        if (node->heads[middle] == 0 || node->heads[middle] == head) {
            /* The leaves of two such steps are loaded together. */
            for (uint32_t quarter = 1; leaves_read % 2 == 0 && high - low > 1 && quarter < 4; quarter++)
                levels_prefetch_head(levels, edge_leaf(node, low + (high - low) * quarter / 4, true));
            leaves_read++;
            precedes = leaf_precedes(levels, heap, edge_leaf(node, middle, true), bound);
        }
        uint32_t above = 0 - (uint32_t)precedes;
        low += (middle + 1 - low) & above;
        high = middle + ((high - middle) & above);
    }
    return low;
}

static inline uint32_t links_before(const struct levels *levels, const struct heap *heap,
                                    const struct level_node *node, const struct ziplist_bound *bound)
{
    if (bound->any_key)
        return search_ties(levels, heap, node, bound, 0, node->count);
    uint32_t low = count_below(node->keys, bound->key);
    if (!bound->member || low == FANOUT || node->keys[low] != bound->key)
        return low;
    return search_ties(levels, heap, node, bound, low, count_below(node->keys, bound->key + 1));
}

uint32_t levels_find(const struct levels *levels, const struct heap *heap, const struct ziplist_bound *bound,
                     uint64_t *first_rank)
{
    *first_rank = 0;
    if (!levels->top)
        return 0;
    for (const struct level_node *node = levels->top;;) {
        uint32_t slot = links_before(levels, heap, node, bound);
        slot -= slot > 0;
        *first_rank += node->starts[slot];
        if (node->height == 0)
            return node->targets[slot].leaf;
        node = node->targets[slot].node;
        prefetch_column(node->keys);
        prefetch_column(node->starts);
        prefetch_column(node->targets);
    }
}

void levels_find_many(const struct levels *levels, const uint64_t *keys, size_t count, uint32_t *leaves)
{
    const union level_target top = {.node = levels->top};
    const union level_target *targets[PREFETCH_BATCH];
    for (size_t i = 0; i < count; i++)
        targets[i] = &top;
    for (uint32_t height = levels->top->height + 1; height-- > 0;) {
        for (size_t i = 0; height < levels->top->height && i < count; i++)
            prefetch_column(targets[i]->node);
        for (size_t i = 0; i < count; i++) {
            const struct level_node *node = targets[i]->node;
            uint32_t slot = count_below(node->keys, keys[i]);
            targets[i] = &node->targets[slot - (slot > 0)];
            prefetch_line(targets[i]);
            if (height == 0)
                prefetch_column(node->starts);
        }
    }
    for (size_t i = 0; i < count; i++) {
        leaves[i] = targets[i]->leaf;
        prefetch_line(levels_leaf_slot(levels, leaves[i]));
        if (levels->places)
            prefetch_line(&levels->places[leaves[i]]);
    }
}

uint32_t levels_select(const struct levels *levels, uint64_t rank, size_t *index)
{
    if (!levels->top) {
        *index = rank;
        return 0;
    }
    /* A queue keeps asking for its first rank, and a leaderboard for its last. */
    bool is_last = rank + 1 == levels->total;
    for (const struct level_node *node = levels->top;;) {
        uint32_t slot = is_last ? node->count - 1 : rank ? count_below(node->starts + 1, rank + 1) : 0;
        rank -= node->starts[slot];
        if (node->height == 0) {
            *index = rank;
            return node->targets[slot].leaf;
        }
        node = node->targets[slot].node;
    }
}

uint64_t levels_first_rank(const struct levels *levels, uint32_t leaf)
{
    uint64_t rank = 0;
    for (struct level_place at = levels->places[leaf]; at.node; at = at.node->place)
        rank += at.node->starts[at.slot];
    return rank;
}

void levels_prefetch_link(const struct levels *levels, uint32_t leaf)
{
    struct level_place at = levels->places[leaf];
    if (!at.node)
        return;
    prefetch_line(at.node);
    prefetch_line(&at.node->starts[at.slot]);
}

bool levels_neighbour(const struct levels *levels, uint32_t leaf, bool following, uint32_t *neighbour)
{
    for (struct level_place at = levels->places[leaf]; at.node; at = at.node->place) {
        if (following ? at.slot + 1 < at.node->count : at.slot > 0) {
            *neighbour = edge_leaf(at.node, following ? at.slot + 1 : at.slot - 1, following);
            return true;
        }
    }
    return false;
}
