/* A plan of a few flat sets. Finding windows would take longer than its algebra does, so each operand is one
 * block, and the result is kept for all that follows. */
#include "types/set/algebra/set_algebra_internal.h"

enum {
    /* A leaf is asked about members, and not read, if it has so many times more. */
    LOPSIDED_RATIO = 12,
};

static struct set_block read_leaf(struct set_algebra *algebra, const struct set_leaf *leaf)
{
    struct set_walker *walker = &algebra->walker;
    if (leaf->has_keys)
        return block_unpack(walker, &leaf->keys.flat, 0, leaf->keys.flat.size);
    walker->spent += leaf->count * SET_PASS_WORK;
    uint64_t *keys = set_texts_read(&algebra->texts, leaf->input, &walker->arena, walker->job);
    return (struct set_block){leaf->count, BLOCK_RUNS, .runs = runs_of_keys(keys, leaf->count)};
}

/* The members of a block that a leaf has. */
static struct set_block ask_leaf(struct set_walker *walker, struct set_leaf *leaf,
                                 const struct set_block *block)
{
    if (!leaf->has_keys)
        return leaf_look_up(walker, leaf, block_share(block));
    leaf_start(leaf, 0);
    return leaf_intersect(walker, leaf, block->runs);
}

static struct set_block evaluate(struct set_algebra *algebra, const struct set_node *node)
{
    if (node->leaf)
        return read_leaf(algebra, node->leaf);
    struct set_walker *walker = &algebra->walker;
    struct set_block left = evaluate(algebra, node->left);
    bool filters = !node_is_additive(node);
    if (filters && !left.count)
        return left;
    bool asks = filters && node->right->leaf && left.count * LOPSIDED_RATIO < node->right->size;
    return block_combine(walker, node->operation, left,
                         asks ? ask_leaf(walker, node->right->leaf, &left) : evaluate(algebra, node->right));
}

void algebra_evaluate_small(struct set_algebra *algebra)
{
    algebra->walker.whole = evaluate(algebra, algebra->walker.root).runs;
    algebra->walker.is_small = true;
}

void small_walk(struct set_walker *walker, struct set_range range, set_sink *sink, void *context)
{
    if (range.from >= range.to)
        return;
    size_t from = runs_search(walker->whole, 0, range.from << BITMAP_SHIFT);
    size_t to = runs_search_above(walker->whole, from, (range.to << BITMAP_SHIFT) - 1);
    if (from == to)
        return;
    struct runs runs = runs_slice(walker->whole, from, to);
    sink(walker, context, &(struct set_block){runs_count(runs), BLOCK_RUNS, .runs = runs});
}

/* The strangers are packed already. A few integers are among them, and a set of only those is an intset. */
static bool pack_strangers(const struct set_texts *texts, struct runs runs, struct value *empty)
{
    if (texts->reads_unpacked || runs_count(runs) > SET_PACKED_COUNT)
        return false;
    struct slice items[SET_PACKED_COUNT];
    size_t count = 0, size = 0;
    bool has_text = false;
    for (size_t i = 0; i < runs.size; i++) {
        for (uint64_t key = runs.firsts[i]; key <= runs.lasts[i]; key++) {
            struct slice item = items[count++] = texts->strangers[key];
            struct text_room room;
            int64_t integer;
            has_text = has_text || !packed_may_be_integer(item) ||
                       !integer_parse(text_unpack(item, &room), &integer);
            size += item.size;
        }
    }
    if (!has_text || size > SET_PACKED_SIZE)
        return false;
    set_packed_write(empty, items, count);
    return true;
}

bool small_build(const struct set_algebra *algebra, struct value *empty)
{
    struct runs runs = algebra->walker.whole;
    if (!runs.size)
        return true;
    return runs.lasts[runs.size - 1] < STRANGER_KEYS_END ? pack_strangers(&algebra->texts, runs, empty)
                                                         : set_become_intset(empty, runs);
}
