/* A union of many leaves. Merging them in pairs would pass each member once for each level of the tree, and
 * visit each leaf in every window. So where their members are not too sparse, all leaves set bits in one
 * bitmap of several buckets, and the windows then take those buckets one by one. */
#include "types/set/algebra/set_algebra_internal.h"

enum {
    /* A stretch is as wide as it takes for each leaf to bring about so many runs. */
    LEAF_RUNS = 256,
    MOST_GROWTH = 16,
    LEAVES_A_BUCKET = 4,
    MOST_BUCKETS = 256,
    RUNS_PER_WORK = 8,
};

/* About how many runs the leaves have up to a position. It stops counting at `enough`. */
static size_t weigh(struct set_walker *walker, const struct set_node *node, uint64_t high, size_t enough)
{
    if (node->next > high)
        return 0;
    walker_spend(walker, SET_NODE_WORK);
    if (node->leaf) {
        const struct integers_reader *reader = &node->leaf->reader;
        if (reader->layout.form != FORM_RUNS)
            return INTEGERS_MANY_RUNS;
        return packed_search_beyond(&reader->layout, reader->index, high << BITMAP_SHIFT) - reader->index;
    }
    size_t runs = weigh(walker, node->left, high, enough);
    return runs < enough ? runs + weigh(walker, node->right, high, enough - runs) : runs;
}

struct marking {
    struct set_walker *walker;
    uint64_t low, high;
    uint64_t *words;
    size_t full_words; /* so many at the start are known to have every bit set */
    size_t runs;
};

/* The first position whose bucket is not full. Below it, the leaves that are left have nothing to add. */
static uint64_t first_open(struct marking *marking)
{
    size_t count = (marking->high - marking->low + 1) * BITMAP_WORDS;
    while (marking->full_words < count && marking->words[marking->full_words] == UINT64_MAX)
        marking->full_words++;
    return marking->low + marking->full_words / BITMAP_WORDS;
}

static void mark(struct marking *marking, struct set_node *node)
{
    uint64_t open = first_open(marking);
    if (node->next > marking->high || open > marking->high)
        return;
    if (!node->leaf) {
        mark(marking, node->left);
        mark(marking, node->right);
        node->next = MIN(node->left->next, node->right->next);
        return;
    }
    if (node->next < open)
        leaf_seek(node->leaf, open);
    size_t runs = integers_reader_mark(&node->leaf->reader, marking->low << BITMAP_SHIFT,
                                       marking->high << BITMAP_SHIFT, marking->words);
    node->next = leaf_position(node->leaf);
    marking->runs += runs;
    walker_spend(marking->walker, 2 * SET_NODE_WORK + runs / RUNS_PER_WORK);
}

/* Returns about how many runs that was the work of. */
static size_t fill(struct set_walker *walker, struct set_node *node, uint64_t low, size_t buckets,
                   uint64_t *words)
{
    memset(words, 0, buckets * BITMAP_SIZE);
    walker_spend(walker, buckets * SET_BITMAP_WORK / 2);
    struct marking marking = {walker, low, low + buckets - 1, words, 0, 0};
    mark(&marking, node);
    return marking.runs;
}

struct set_block gather_bucket(struct set_walker *walker, struct set_node *node, uint64_t position)
{
    struct set_block block = block_new_bitmap(walker, position << BITMAP_SHIFT);
    fill(walker, node, position, 1, block.scratch->words);
    block.count = walker->kernel->count(block.bitmap.words);
    return block;
}

bool gather_stretch(struct set_walker *walker, struct set_node *node, uint64_t limit)
{
    struct set_stretch *stretch = node->stretch;
    uint64_t low = node->next;
    size_t buckets = MIN(MAX(stretch->buckets, 1), limit - low);
    if (weigh(walker, node, low + buckets - 1, buckets * SET_GATHERED_BUCKET_RUNS) <
        buckets * SET_GATHERED_BUCKET_RUNS) {
        stretch->buckets /= 2;
        return false;
    }
    scratch_release(walker, stretch->scratch);
    stretch->scratch = scratch_take(walker, buckets * BITMAP_SIZE);
    size_t runs = fill(walker, node, low, buckets, stretch->scratch->words);
    node->next = stretch->from = low;
    stretch->to = low + buckets;
    size_t most = MIN(MIN(stretch->leaves / LEAVES_A_BUCKET, MOST_BUCKETS), buckets * MOST_GROWTH);
    stretch->buckets = MIN(buckets * stretch->leaves * LEAF_RUNS / MAX(runs, 1), most);
    return true;
}

struct set_block gather_load(struct set_walker *walker, const struct set_stretch *stretch, uint64_t position)
{
    const uint64_t *words = stretch->scratch->words + (position - stretch->from) * BITMAP_WORDS;
    walker_spend(walker, SET_BITMAP_WORK / 2);
    return (struct set_block){walker->kernel->count(words), BLOCK_BITMAP,
                              .bitmap = {words, position << BITMAP_SHIFT}};
}
