/* Evaluates a plan window by window. Each node knows where its next member may be, so a window visits
 * only the operands that have members in it, however many there are. */
#include "types/set/set_algebra_internal.h"
#include "types/zset/zset.h"

enum {
    WINDOW_MEMBERS = 16384,
    NODE_WORK = 2,
};

struct window {
    uint64_t low, high; /* both included */
};

static void update_next(struct set_node *node)
{
    uint64_t left = node->left->next;
    uint64_t right = node->right->next;
    if (node_is_additive(node))
        node->next = MIN(left, right);
    else
        node->next = node->operation == SET_INTERSECTION ? MAX(left, right) : left;
}

static void start(struct set_algebra *algebra, struct set_node *node)
{
    algebra_spend(algebra, NODE_WORK);
    if (!node->leaf) {
        start(algebra, node->left);
        start(algebra, node->right);
        update_next(node);
    } else if (node->leaf->source) {
        algebra->domain->start(node->leaf);
        node->next = algebra->domain->seek(node->leaf, 0);
    } else {
        node->next = 0;
    }
}

/* Moves the generating leaves to a position. One below an intersection that is already further on may
 * stay behind, until a window gets there. */
static void advance(struct set_algebra *algebra, struct set_node *node, uint64_t position)
{
    if (node->leaf) {
        if (node->next < position)
            node->next = algebra->domain->seek(node->leaf, position);
        return;
    }
    if (node->next >= position)
        return;
    algebra_spend(algebra, NODE_WORK);
    advance(algebra, node->left, position);
    if (node_is_additive(node))
        advance(algebra, node->right, position);
    update_next(node);
}

/* Lowers the window's end to what the generating leaves allow. */
static void narrow(struct set_algebra *algebra, struct set_node *node, struct window *window)
{
    advance(algebra, node, window->low);
    if (node->next > window->high)
        return;
    if (node->leaf) {
        uint64_t horizon = algebra->domain->horizon(node->leaf, window->low, algebra->quota);
        window->high = MIN(window->high, horizon);
        return;
    }
    algebra_spend(algebra, NODE_WORK);
    narrow(algebra, node->left, window);
    if (node_is_additive(node))
        narrow(algebra, node->right, window);
}

static size_t look_up_each(struct set_algebra *algebra, const struct value *input,
                           const struct set_block *block, uint64_t *marks)
{
    size_t count = 0;
    for (size_t i = 0; i < block->count; i++) {
        struct set_entry entry;
        block_member(algebra, block, i, &entry);
        count += mark_if(marks, i,
                         input->type == VALUE_SET ? set_contains(input, entry.member)
                                                  : zset_contains(input, entry.member));
        algebra_spend(algebra, SET_LOOKUP_WORK + work_of_bytes(entry.member.size));
    }
    return count;
}

static struct set_block filter_by_leaf(struct set_algebra *algebra, struct set_node *node,
                                       struct window window, struct set_block block, bool keep)
{
    struct set_leaf *leaf = node->leaf;
    if (block.is_bitmap && leaf->source)
        return block_combine(algebra, keep ? SET_INTERSECTION : SET_DIFFERENCE, block,
                             algebra->domain->load(algebra, leaf, window.high));
    block = block_to_array(algebra, block);
    struct set_scratch *marks = marks_take(algebra, block.count);
    size_t count = leaf->source ? algebra->domain->match(algebra, leaf, &block, marks->words)
                                : look_up_each(algebra, leaf->input, &block, marks->words);
    /* It may have nothing for many windows to come, and those can then pass it by. */
    if (!count && leaf->source)
        advance(algebra, node, window.high + 1);
    return block_select(algebra, block, marks, count, keep);
}

/* The members of the block that the node has or, without `keep`, lacks. */
static struct set_block filter(struct set_algebra *algebra, struct set_node *node, struct window window,
                               struct set_block block, bool keep)
{
    if (block.is_bitmap && node->leaf && node->leaf->source)
        advance(algebra, node, window.low);
    if (!block.count || node->next > window.high) {
        if (!keep)
            return block;
        scratch_release(algebra, block.scratch);
        return (struct set_block){0};
    }
    if (node->leaf)
        return filter_by_leaf(algebra, node, window, block, keep);
    if (!keep)
        return block_combine(algebra, SET_DIFFERENCE, block,
                             filter(algebra, node, window, block_share(&block), true));

    algebra_spend(algebra, NODE_WORK);
    if (node_is_additive(node)) {
        struct set_block left = filter(algebra, node->left, window, block_share(&block), true);
        block =
            block_combine(algebra, node->operation, left, filter(algebra, node->right, window, block, true));
    } else {
        block = filter(algebra, node->left, window, block, true);
        block = filter(algebra, node->right, window, block, node->operation == SET_INTERSECTION);
    }
    update_next(node);
    return block;
}

static struct set_block generate(struct set_algebra *algebra, struct set_node *node, struct window window)
{
    if (node->next > window.high)
        return (struct set_block){0};
    algebra_spend(algebra, NODE_WORK);
    if (node->leaf)
        return algebra->domain->load(algebra, node->leaf, window.high);
    struct set_block left = generate(algebra, node->left, window);
    if (node_is_additive(node))
        return block_combine(algebra, node->operation, left, generate(algebra, node->right, window));
    return filter(algebra, node->right, window, left, node->operation == SET_INTERSECTION);
}

static bool walk_domain(struct set_algebra *algebra, const struct set_domain *domain, set_sink *sink,
                        void *context)
{
    struct set_node *root = algebra->root;
    algebra->domain = domain;
    start(algebra, root);
    for (bool more = true; root->next != POSITION_END;) {
        struct window window = {root->next, POSITION_END - 1};
        narrow(algebra, root, &window);
        struct set_block block = generate(algebra, root, window);
        if (block.count)
            more = sink(algebra, context, &block);
        scratch_release(algebra, block.scratch);
        if (!more)
            return false;
        advance(algebra, root, window.high + 1);
    }
    return true;
}

void algebra_walk(struct set_algebra *algebra, set_sink *sink, void *context)
{
    if (!algebra->root)
        return;
    algebra_prepare(algebra);
    algebra->quota = MAX(WINDOW_MEMBERS / algebra->leaf_count, 1);
    if (walk_domain(algebra, &integer_domain, sink, context))
        walk_domain(algebra, &string_domain, sink, context);
}
