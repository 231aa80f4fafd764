/* Evaluates a plan window by window. Each node knows where its next member may be, so a window visits
 * only the operands that have members in it, however many there are. */
#include "types/set/set_algebra_internal.h"
#include "types/zset/zset.h"

enum {
    WINDOW_MEMBERS = 16384,
    /* With fewer, a window over thousands of leaves would end after a member or two. */
    LEAST_QUOTA = 8,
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

static void start(struct set_walker *walker, struct set_node *node, uint64_t position)
{
    walker_spend(walker, NODE_WORK);
    if (!node->leaf) {
        start(walker, node->left, position);
        start(walker, node->right, position);
        update_next(node);
    } else if (node->leaf->source) {
        leaf_start(node->leaf);
        node->next = leaf_seek(node->leaf, position);
    } else {
        node->next = 0;
    }
}

/* Moves the generating leaves to a position. One below an intersection that is already further on may
 * stay behind, until a window gets there. */
static void advance(struct set_walker *walker, struct set_node *node, uint64_t position)
{
    if (node->leaf) {
        if (node->next < position)
            node->next = leaf_seek(node->leaf, position);
        return;
    }
    if (node->next >= position)
        return;
    walker_spend(walker, NODE_WORK);
    advance(walker, node->left, position);
    if (node_is_additive(node))
        advance(walker, node->right, position);
    update_next(node);
}

/* Lowers the window's end to what the generating leaves allow. */
static void narrow(struct set_walker *walker, struct set_node *node, struct window *window)
{
    advance(walker, node, window->low);
    if (node->next > window->high)
        return;
    if (node->leaf) {
        uint64_t horizon = leaf_horizon(node->leaf, window->low, walker->quota);
        window->high = MIN(window->high, horizon);
        return;
    }
    walker_spend(walker, NODE_WORK);
    narrow(walker, node->left, window);
    if (node_is_additive(node))
        narrow(walker, node->right, window);
}

static size_t look_up_each(struct set_walker *walker, const struct value *input,
                           const struct set_block *block, uint64_t *marks)
{
    size_t count = 0;
    for (size_t i = 0; i < block->count; i++) {
        struct set_entry entry;
        set_texts_member(walker->texts, block->items[i], &entry);
        count += mark_if(marks, i,
                         input->type == VALUE_SET ? set_contains(input, entry.member)
                                                  : zset_contains(input, entry.member));
        walker_spend(walker, SET_LOOKUP_WORK + work_of_bytes(entry.member.size));
    }
    return count;
}

static struct set_block filter_by_leaf(struct set_walker *walker, struct set_node *node, struct window window,
                                       struct set_block block, bool keep)
{
    struct set_leaf *leaf = node->leaf;
    if (block.is_bitmap && leaf->source)
        return block_combine(walker, keep ? SET_INTERSECTION : SET_DIFFERENCE, block,
                             leaf_load(walker, leaf, window.high));
    block = block_to_array(walker, block);
    struct set_scratch *marks = marks_take(walker, block.count);
    size_t count = leaf->source ? leaf_match(walker, leaf, &block, marks->words)
                                : look_up_each(walker, leaf->input, &block, marks->words);
    /* It may have nothing for many windows to come, and those can then pass it by. */
    if (!count && leaf->source)
        advance(walker, node, window.high + 1);
    return block_select(walker, block, marks, count, keep);
}

/* The members of the block that the node has or, without `keep`, lacks. */
static struct set_block filter(struct set_walker *walker, struct set_node *node, struct window window,
                               struct set_block block, bool keep)
{
    if (block.is_bitmap && node->leaf && node->leaf->source)
        advance(walker, node, window.low);
    if (!block.count || node->next > window.high) {
        if (!keep)
            return block;
        scratch_release(walker, block.scratch);
        return (struct set_block){0};
    }
    if (node->leaf)
        return filter_by_leaf(walker, node, window, block, keep);
    if (!keep)
        return block_combine(walker, SET_DIFFERENCE, block,
                             filter(walker, node, window, block_share(&block), true));

    walker_spend(walker, NODE_WORK);
    if (node_is_additive(node)) {
        struct set_block left = filter(walker, node->left, window, block_share(&block), true);
        block =
            block_combine(walker, node->operation, left, filter(walker, node->right, window, block, true));
    } else {
        block = filter(walker, node->left, window, block, true);
        block = filter(walker, node->right, window, block, node->operation == SET_INTERSECTION);
    }
    update_next(node);
    return block;
}

static struct set_block generate(struct set_walker *walker, struct set_node *node, struct window window)
{
    if (node->next > window.high)
        return (struct set_block){0};
    walker_spend(walker, NODE_WORK);
    if (node->leaf)
        return leaf_load(walker, node->leaf, window.high);
    struct set_block left = generate(walker, node->left, window);
    if (node_is_additive(node))
        return block_combine(walker, node->operation, left, generate(walker, node->right, window));
    return filter(walker, node->right, window, left, node->operation == SET_INTERSECTION);
}

/* Moves to the first member from a position on. */
static void move_to(struct set_walker *walker, uint64_t place)
{
    if (!walker->has_started || place < walker->place)
        start(walker, walker->root, place);
    walker->has_started = true;
    advance(walker, walker->root, place);
    walker->place = place;
}

void walker_walk(struct set_walker *walker, struct set_range *range, uint64_t most_work, set_sink *sink,
                 void *context)
{
    struct set_node *root = walker->root;
    uint64_t spent = walker->spent;
    walker->quota = MAX(WINDOW_MEMBERS / walker->leaf_count, LEAST_QUOTA);
    for (uint64_t place = range->from; place < range->to;) {
        move_to(walker, place);
        struct window window = {root->next, range->to - 1};
        if (window.low > window.high)
            break;
        narrow(walker, root, &window);
        struct set_block block = generate(walker, root, window);
        bool goes_on = !block.count || sink(walker, context, &block);
        scratch_release(walker, block.scratch);
        walker->place = place = window.high + 1;
        if (!goes_on)
            break;
        if (place < range->to && (walker->spent - spent > most_work || job_part_breaks_off(walker->job))) {
            range->from = place;
            return;
        }
    }
    range->from = range->to;
}
