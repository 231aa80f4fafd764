/* Evaluates a plan window by window. Each node knows where its next member may be, so a window visits
 * only the operands that have members in it, however many there are. */
#include "types/set/algebra/set_algebra_internal.h"

enum {
    WINDOW_MEMBERS = 16384,
    /* With fewer, a window over thousands of leaves would end after a member or two. */
    LEAST_QUOTA = 8,
    /* If a window of a threshold spans fewer buckets, its members are dense enough to count in bitmaps. */
    TALLIED_BUCKETS = 32,
};

struct window {
    uint64_t low, high; /* both included */
    uint64_t limit;     /* the end of the range that is being walked */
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
    walker_spend(walker, SET_NODE_WORK);
    if (node->stretch)
        node->stretch->to = 0;
    if (!node->leaf) {
        start(walker, node->left, position);
        start(walker, node->right, position);
        update_next(node);
    } else if (node->leaf->has_keys) {
        leaf_start(node->leaf, position);
        node->next = leaf_seek(node->leaf, position);
    } else {
        node->next = 0;
    }
}

/* Whether the node's members at a position are at hand in its stretch. */
static bool is_gathered(const struct set_node *node, uint64_t position)
{
    return node->stretch && position < node->stretch->to;
}

/* Moves the generating leaves to a position. One below an intersection that is already further on may
 * stay behind, until a window gets there. */
static void advance(struct set_walker *walker, struct set_node *node, uint64_t position)
{
    if (node->next >= position)
        return;
    if (node->leaf) {
        if (node->leaf->has_keys)
            node->next = leaf_seek(node->leaf, position);
        return;
    }
    if (is_gathered(node, position)) {
        node->next = position;
        return;
    }
    walker_spend(walker, SET_NODE_WORK);
    advance(walker, node->left, position);
    if (node_is_additive(node))
        advance(walker, node->right, position);
    update_next(node);
}

/* Lowers the window's end to what the generating leaves allow, and returns whether one of them brings long
 * runs. The leaves that filter those have their say too, so that long runs meet a bitmap as a bitmap. */
static bool narrow(struct set_walker *walker, struct set_node *node, struct window *window, bool generates)
{
    advance(walker, node, window->low);
    if (node->next > window->high || (node->leaf && !node->leaf->has_keys))
        return false;
    if (node->leaf) {
        uint64_t horizon = leaf_horizon(node->leaf, window->low, walker->quota);
        window->high = MIN(window->high, horizon);
        return leaf_has_long_runs(node->leaf);
    }
    if (generates && node->stretch &&
        (is_gathered(node, node->next) || gather_stretch(walker, node, window->limit))) {
        window->high = node->next - (node->next > window->low);
        return false;
    }
    walker_spend(walker, SET_NODE_WORK);
    bool has_long_runs = narrow(walker, node->left, window, generates);
    if (node_is_additive(node))
        return narrow(walker, node->right, window, generates) || has_long_runs;
    if (has_long_runs || !generates)
        narrow(walker, node->right, window, false);
    /* A tally holds all the window's members at once, and the last bucket may have far more than the quota.
     */
    if (node->least && generates)
        window->high = window->high - window->low < TALLIED_BUCKETS ? window->low : window->high - 1;
    return has_long_runs;
}

/* The members of an open block that a leaf has. */
static struct set_block ask_leaf(struct set_walker *walker, struct set_node *node, struct window window,
                                 struct set_block block)
{
    if (!node->leaf->has_keys)
        return leaf_look_up(walker, node->leaf, block);
    struct set_block found = leaf_intersect(walker, node->leaf, block.runs);
    /* It may have nothing for many windows to come, and those can then pass it by. */
    if (!found.count)
        advance(walker, node, window.high + 1);
    scratch_release(walker, block.scratch);
    return found;
}

static struct set_block load_leaf(struct set_walker *walker, struct set_node *node, uint64_t high)
{
    struct set_block block = leaf_load(walker, node->leaf, high);
    node->next = leaf_position(node->leaf);
    return block;
}

/* All members of a leaf, or of a union of many, in a window of one bucket. */
static struct set_block load_bucket(struct set_walker *walker, struct set_node *node, uint64_t position)
{
    advance(walker, node, position);
    if (!node->leaf)
        return node->next > position ? (struct set_block){0} : gather_bucket(walker, node, position);
    return leaf_position(node->leaf) > position ? (struct set_block){0} : load_leaf(walker, node, position);
}

static struct set_block filter(struct set_walker *walker, struct set_node *node, struct window window,
                               struct set_block block, bool keep);

/* Asks the operands below a threshold about its candidates. */
static void ask_operands(struct set_walker *walker, struct set_node *node, struct window window,
                         struct set_tally *tally)
{
    if (node->next > window.high || !tally->candidates.count)
        return;
    if (!node->is_fork) {
        tally_count(walker, tally, filter(walker, node, window, block_share(&tally->candidates), true));
        return;
    }
    walker_spend(walker, SET_NODE_WORK);
    ask_operands(walker, node->left, window, tally);
    ask_operands(walker, node->right, window, tally);
    update_next(node);
}

/* The members of the block that the node has or, without `keep`, lacks. */
static struct set_block filter(struct set_walker *walker, struct set_node *node, struct window window,
                               struct set_block block, bool keep)
{
    if (!block.count || node->next > window.high) {
        if (!keep)
            return block;
        scratch_release(walker, block.scratch);
        return (struct set_block){0};
    }
    if (window.low == window.high && block_is_dense(&block) &&
        (node->leaf ? node->leaf->has_keys : !!node->stretch))
        return block_combine(walker, keep ? SET_INTERSECTION : SET_DIFFERENCE, block,
                             load_bucket(walker, node, window.low));
    block = block_open(walker, block);
    if (!keep)
        return block_combine(walker, SET_DIFFERENCE, block,
                             filter(walker, node, window, block_share(&block), true));
    if (node->leaf)
        return ask_leaf(walker, node, window, block);

    walker_spend(walker, SET_NODE_WORK);
    if (node->least) {
        struct set_tally tally = tally_among(walker, node->least, block, window.low == window.high);
        ask_operands(walker, node->left, window, &tally);
        ask_operands(walker, node->right, window, &tally);
        block = tally_finish(walker, &tally);
    } else if (node_is_additive(node)) {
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

static struct set_block generate(struct set_walker *walker, struct set_node *node, struct window window);

static void nominate(struct set_walker *walker, struct set_node *node, struct window window,
                     struct set_tally *tally)
{
    if (node->next > window.high)
        return;
    if (!node->is_fork) {
        tally_nominate(walker, tally, generate(walker, node, window));
        return;
    }
    walker_spend(walker, SET_NODE_WORK);
    nominate(walker, node->left, window, tally);
    nominate(walker, node->right, window, tally);
}

static struct set_block generate_threshold(struct set_walker *walker, struct set_node *node,
                                           struct window window)
{
    struct set_tally tally = tally_open(walker, node->least, window.low, window.high);
    nominate(walker, node->left, window, &tally);
    tally_close(walker, &tally);
    ask_operands(walker, node->right, window, &tally);
    return tally_finish(walker, &tally);
}

static struct set_block generate(struct set_walker *walker, struct set_node *node, struct window window)
{
    if (node->next > window.high)
        return (struct set_block){0};
    walker_spend(walker, SET_NODE_WORK);
    if (is_gathered(node, node->next))
        return gather_load(walker, node->stretch, node->next);
    if (node->leaf)
        return load_leaf(walker, node, window.high);
    if (node->least)
        return generate_threshold(walker, node, window);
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
    if (walker->is_small) {
        small_walk(walker, *range, sink, context);
        range->from = range->to;
        return;
    }
    struct set_node *root = walker->root;
    uint64_t spent = walker->spent;
    walker->quota = MAX(WINDOW_MEMBERS / walker->leaf_count, LEAST_QUOTA);
    for (uint64_t place = range->from; place < range->to;) {
        move_to(walker, place);
        struct window window = {root->next, range->to - 1, range->to};
        if (window.low > window.high)
            break;
        narrow(walker, root, &window, true);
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
