/* A large sorted set that would generate members is not listed, which would copy it. The walk takes it to be
 * empty, and so yields a part of the result. Every other member is in one of those *streams*, and is found by
 * going through them and asking the whole plan.
 *
 * Taking members away from a generating leaf only takes members from the result, except below a symmetric
 * difference. So the walk also leaves out all members of the streams that lie there. */
#include "types/set/algebra/set_algebra_internal.h"

enum {
    /* Listing fewer members takes little time or memory. */
    LEAST_STREAMED = 1024,
    /* Each member of a stream may be looked up in every leaf, and in every earlier stream. */
    MOST_LEAVES = 16,
};

static bool is_stream(const struct set_algebra *algebra, const struct set_leaf *leaf)
{
    for (size_t i = 0; i < algebra->stream_count; i++)
        if (algebra->streams[i] == leaf)
            return true;
    return false;
}

/* Keeps the largest, in descending order. */
static void choose_streams(struct set_algebra *algebra, const struct set_node *node)
{
    const struct set_leaf *leaf = node->leaf;
    if (!leaf) {
        choose_streams(algebra, node->left);
        if (node_is_additive(node))
            choose_streams(algebra, node->right);
        return;
    }
    if (leaf->input->type != VALUE_ZSET || leaf->count < LEAST_STREAMED)
        return;
    for (size_t i = 0; i < algebra->stream_count; i++) {
        const struct set_leaf *other = algebra->streams[i];
        if (leaf->count > other->count) {
            algebra->streams[i] = leaf;
            leaf = other;
        }
    }
    if (algebra->stream_count < SET_MOST_STREAMS)
        algebra->streams[algebra->stream_count++] = leaf;
}

/* The node without its streams. `excluded` is the union of those that the walk must leave out. */
static struct set_node *prune(struct set_algebra *algebra, struct set_node *node, bool is_monotone,
                              struct set_node **excluded)
{
    struct set_walker *walker = &algebra->walker;
    if (node->leaf && !is_stream(algebra, node->leaf))
        return node;
    if (node->leaf) {
        if (!is_monotone)
            *excluded = node_join(walker, SET_UNION, *excluded, node);
        return NULL;
    }
    is_monotone &= node->operation != SET_SYMMETRIC_DIFFERENCE;
    struct set_node *left = prune(algebra, node->left, is_monotone, excluded);
    return node_rejoin(walker, node, left,
                       node_is_additive(node) ? prune(algebra, node->right, is_monotone, excluded)
                                              : node->right);
}

void algebra_find_streams(struct set_algebra *algebra)
{
    struct set_walker *walker = &algebra->walker;
    if (walker->leaf_count <= MOST_LEAVES)
        choose_streams(algebra, algebra->whole);
    if (!algebra->stream_count)
        return;
    struct set_node *excluded = NULL;
    struct set_node *rest = prune(algebra, algebra->whole, true, &excluded);
    walker->root = node_join(walker, SET_DIFFERENCE, rest, excluded);
}
