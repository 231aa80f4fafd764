/* Turns an expression into a tree, and its inputs into keys. */
#include "base/memory.h"
#include "types/set/algebra/set_probe_internal.h"

enum {
    TERM_WORK = 8,
    /* Lookups that cost as much as hashing and sorting a packed set. */
    PACKED_LOOKUPS = 8,
    /* A sorted set is listed only to spare so many lookups for each of its members. */
    SORTED_LOOKUPS = 4,
    /* A union of so many leaves gathers them in bitmaps. */
    GATHERED_LEAVES = 4,
    /* So many runs take a unit of work to gather, and to pass one level of the tree. */
    GATHERED_RUNS = 6,
    MERGED_RUNS = 2,
    /* Long runs get windows of their own, so this many members count as one run more. */
    LONG_RUN_MEMBERS = 512,
    /* The most that the inputs of a small plan have together. */
    SMALL_MEMBERS = 2048,
};

/* Takes the next leaf, which the caller has filled. */
static struct set_node *new_leaf(struct set_walker *walker)
{
    struct set_leaf *leaf = &walker->leaves[walker->leaf_count++];
    struct set_node *node = node_create(walker, leaf->count);
    node->leaf = leaf;
    return node;
}

static void give_stretch(struct set_walker *walker, struct set_node *node, size_t leaves)
{
    if (leaves < GATHERED_LEAVES)
        return;
    node->stretch = arena_allocate(&walker->arena, sizeof *node->stretch);
    *node->stretch = (struct set_stretch){.leaves = leaves};
}

static void narrow_to_scores(struct set_leaf *leaf, const struct score_range *scores)
{
    leaf->first_rank = zset_count_below(leaf->input, scores->min.score, scores->min.is_exclusive);
    uint64_t end = zset_count_below(leaf->input, scores->max.score, !scores->max.is_exclusive);
    leaf->count = end - MIN(end, leaf->first_rank);
}

/* NULL if it is empty. `scores` may be NULL. */
static struct set_node *plan_input(struct set_algebra *algebra, const struct value *input,
                                   const struct score_range *scores)
{
    struct set_leaf *leaf = &algebra->walker.leaves[algebra->walker.leaf_count];
    leaf_open(leaf, input);
    if (scores && leaf->count)
        narrow_to_scores(leaf, scores);
    algebra_note_texts(algebra, leaf);
    algebra->has_sorted_sets |= input->type == VALUE_ZSET;
    algebra->needs_windows |= leaf->count && (input->type != VALUE_SET || input->encoding == SET_TABLE);
    algebra->member_count += leaf->count;
    algebra->keyless_count += leaf->has_keys ? 0 : leaf->count;
    return leaf->count ? new_leaf(&algebra->walker) : NULL;
}

/* Returns the new top of the stack of operands. */
static struct set_node **plan_term(struct set_algebra *algebra, const struct value *inputs,
                                   const struct set_expression *expression, struct set_term term,
                                   struct set_node **top)
{
    if (term.kind == TERM_INPUTS) {
        for (uint32_t i = 0; i < term.inputs.count; i++)
            *top++ = plan_input(algebra, &inputs[term.inputs.first + i], NULL);
        return top;
    }
    if (term.kind == TERM_SCORE_RANGE) {
        const struct score_range *scores = &expression->score_ranges[term.score_range];
        *top = plan_input(algebra, &inputs[scores->input], scores);
        return top + 1;
    }
    top -= term.operands;
    algebra->is_union &= term.kind == TERM_OPERATOR && term.operation == SET_UNION;
    algebra->needs_windows |= term.kind == TERM_THRESHOLD;
    *top = term.kind == TERM_OPERATOR ? node_combine(&algebra->walker, term.operation, top, term.operands)
                                      : node_threshold(&algebra->walker, term.least, top, term.operands);
    return top + 1;
}

static void make_room_for_leaves(struct set_walker *walker, size_t count)
{
    walker->leaves = arena_allocate(&walker->arena, count * sizeof *walker->leaves);
}

static void take_root(struct set_algebra *algebra, struct set_node *root)
{
    algebra->whole = algebra->walker.root = root;
    algebra->stream_count = 0;
    if (algebra->has_sorted_sets && root)
        algebra_find_streams(algebra);
}

struct set_algebra *set_algebra_plan(struct value_space *space, const struct value *inputs,
                                     struct set_expression expression, struct job *job)
{
    struct arena arena = space->spare_arena;
    space->spare_arena = (struct arena){0};
    struct set_algebra *algebra = arena_allocate(&arena, sizeof *algebra);
    *algebra = (struct set_algebra){{arena, &algebra->texts, kernel_fastest(), .job = job}, .texts = {space}};
    algebra->wanted = SET_NO_LIMIT;
    make_room_for_leaves(&algebra->walker, expression.leaf_count);
    struct set_node **stack = arena_allocate(&algebra->walker.arena, expression.leaf_count * sizeof *stack);
    struct set_node **top = stack;
    algebra->is_union = true;
    for (size_t i = 0; i < expression.count; i++)
        top = plan_term(algebra, inputs, &expression, expression.terms[i], top);
    take_root(algebra, stack[0]);
    return algebra;
}

const struct score_range *set_algebra_range_of_plain_set(const struct value *inputs,
                                                         struct set_expression expression)
{
    for (size_t i = 0; i < expression.score_range_count; i++) {
        const struct value *input = &inputs[expression.score_ranges[i].input];
        if (input->type != VALUE_ZSET && value_count(input))
            return &expression.score_ranges[i];
    }
    return NULL;
}

void set_algebra_want(struct set_algebra *algebra, uint64_t limit)
{
    algebra->wanted = limit;
}

void set_algebra_free(struct set_algebra *algebra)
{
    set_texts_free(&algebra->texts);
    memory_free(algebra->counted.items);
    struct arena *spare = &algebra->texts.space->spare_arena;
    arena_free(spare);
    *spare = algebra->walker.arena;
    arena_reset(spare);
}

static struct set_node *copy_node(struct set_walker *walker, const struct set_node *node)
{
    if (node->leaf) {
        memcpy(&walker->leaves[walker->leaf_count], node->leaf, offsetof(struct set_leaf, reader));
        return new_leaf(walker);
    }
    struct set_node *left = copy_node(walker, node->left);
    struct set_node *copy = node_rejoin(walker, node, left, copy_node(walker, node->right));
    give_stretch(walker, copy, node->stretch ? node->stretch->leaves : 0);
    return copy;
}

struct set_walker *walker_copy(const struct set_walker *first, struct job *job)
{
    struct arena arena = {0};
    struct set_walker *walker = arena_allocate(&arena, sizeof *walker);
    *walker = (struct set_walker){arena, first->texts, first->kernel, .job = job};
    make_room_for_leaves(walker, first->leaf_count);
    walker->root = copy_node(walker, first->root);
    return walker;
}

/* Whether asking every leaf about each member of the inputs takes less than evaluating the plan. */
static bool narrowing_pays(const struct set_algebra *algebra, const struct value *inputs, size_t count)
{
    uint64_t members = 0, size = node_size(algebra->whole);
    for (size_t i = 0; i < count && members < size; i++, job_spend(algebra->walker.job, 1))
        members += value_count(&inputs[i]);
    return members < size && members * SET_LOOKUP_WORK <
                                 set_algebra_estimate(algebra, false) / (algebra->walker.leaf_count + 1);
}

void algebra_narrow(struct set_algebra *algebra, const struct value *inputs, size_t count)
{
    if (!narrowing_pays(algebra, inputs, count))
        return;
    struct set_walker *walker = &algebra->walker;
    make_room_for_leaves(walker, walker->leaf_count + count);
    walker->leaf_count = 0;
    struct set_node *old = copy_node(walker, algebra->whole);
    struct set_node **operands = arena_allocate(&walker->arena, count * sizeof *operands);
    for (size_t i = 0; i < count; i++)
        operands[i] = plan_input(algebra, &inputs[i], NULL);
    algebra->is_union = false;
    take_root(algebra,
              node_join(walker, SET_INTERSECTION, node_combine(walker, SET_UNION, operands, count), old));
}

/* Whether the plan is a union whose leaves have so many runs in so few buckets that it gathers them. */
static bool gathers(const struct set_algebra *algebra, uint64_t weight)
{
    if (!algebra->is_union || algebra->walker.leaf_count < GATHERED_LEAVES)
        return false;
    struct run all = {UINT64_MAX, 0};
    for (size_t i = 0; i < algebra->walker.leaf_count; i++) {
        const struct set_leaf *leaf = &algebra->walker.leaves[i];
        if (!leaf->has_keys)
            continue;
        struct run range = leaf_range(leaf);
        all = (struct run){MIN(all.first, range.first), MAX(all.last, range.last)};
    }
    return (all.last - all.first) / BITMAP_BITS < weight / SET_GATHERED_BUCKET_RUNS;
}

/* The root's size is that of all generating leaves together, so no leaf is asked about more. */
uint64_t set_algebra_estimate(const struct set_algebra *algebra, bool visits)
{
    const struct set_walker *walker = &algebra->walker;
    uint64_t work = 0, weight = 0;
    for (const struct set_leaf *leaf = walker->leaves; leaf < walker->leaves + walker->leaf_count; leaf++) {
        uint64_t members = MIN(leaf->count, node_size(algebra->whole)), lookups = members * SET_LOOKUP_WORK;
        if (!visits && leaf->has_keys) {
            weight += MIN(leaf_weight(leaf) + leaf->count / LONG_RUN_MEMBERS, lookups * MERGED_RUNS);
            work += TERM_WORK;
        } else {
            work += leaf->input->type == VALUE_SET
                        ? set_work(leaf->input, members) + MIN(leaf->count, lookups)
                        : lookups;
        }
    }
    uint64_t levels = (uint64_t)(64 - __builtin_clzll((walker->leaf_count - 1) | 1));
    return work +
           (weight && gathers(algebra, weight) ? weight / GATHERED_RUNS : weight * levels / MERGED_RUNS);
}

uint64_t set_algebra_spent(const struct set_algebra *algebra)
{
    return algebra->walker.spent;
}

static bool have_same_members(const struct set_leaf *leaf, const struct set_leaf *other)
{
    return input_identity(leaf->input) == input_identity(other->input) &&
           leaf->first_rank == other->first_rank && leaf->count == other->count;
}

NOT_INLINED static const uint64_t *list_sorted_set(struct set_algebra *algebra, const struct set_leaf *leaf)
{
    struct set_walker *walker = &algebra->walker;
    uint64_t *keys = arena_allocate(&walker->arena, leaf->count * sizeof *keys), *end = keys;
    struct probe_reader reader;
    struct set_probe probe;
    for (probe_reader_start(&reader, leaf->input, leaf->first_rank, leaf->count, ZSET_ASCENDING);
         probe_read(walker, &reader, &probe); end += probe.count) {
        if (probe.has_keys)
            memcpy(end, probe.keys, probe.count * sizeof *keys);
        else
            set_texts_add(&algebra->texts, probe.members.texts, probe.count, end, &walker->arena,
                          walker->job);
    }
    set_keys_sort(keys, leaf->count, walker->job);
    return keys;
}

/* Gives a leaf the keys of its input's texts. An input that is named many times is read once. */
static void read_texts(struct set_algebra *algebra, struct set_leaf *leaf)
{
    struct set_walker *walker = &algebra->walker;
    size_t slots = 2 * walker->leaf_count, size = slots * sizeof *algebra->read_leaves;
    if (!algebra->read_leaves)
        algebra->read_leaves = memset(arena_allocate(&walker->arena, size), 0, size);
    size_t slot = hash_word((uintptr_t)input_identity(leaf->input)) * slots >> 32;
    for (; algebra->read_leaves[slot]; slot = slot + 1 < slots ? slot + 1 : 0) {
        if (have_same_members(algebra->read_leaves[slot], leaf)) {
            leaf->keys = algebra->read_leaves[slot]->keys;
            return;
        }
    }
    algebra->read_leaves[slot] = leaf;
    walker->spent += leaf->count * SET_LOOKUP_WORK;
    const uint64_t *keys = leaf->input->type == VALUE_ZSET
                               ? list_sorted_set(algebra, leaf)
                               : set_texts_read(&algebra->texts, leaf->input, &walker->arena, walker->job);
    leaf->keys = (struct set_keys){.flat = integers_layout_of_keys(keys, leaf->count)};
}

/* In all that follows, `lookups` is the most members that a node is asked about, or 0 if it generates. */
static uint64_t lookups_on_right(const struct set_node *node, uint64_t lookups)
{
    return lookups || node_is_additive(node) ? lookups : node->left->size;
}

/* For a leaf that comes without keys. */
static bool is_listed(const struct set_algebra *algebra, const struct set_leaf *leaf, uint64_t lookups)
{
    if (leaf->input->type == VALUE_SET)
        return !lookups || lookups > PACKED_LOOKUPS;
    return !lookups ||
           (lookups / SORTED_LOOKUPS > leaf->count && algebra->wanted > leaf->count / SORTED_LOOKUPS);
}

static uint64_t count_listed(const struct set_algebra *algebra, const struct set_node *node, uint64_t lookups)
{
    job_spend(algebra->walker.job, 1);
    if (node->leaf)
        return node->leaf->input->type == VALUE_ZSET && is_listed(algebra, node->leaf, lookups) ? node->size
                                                                                                : 0;
    return count_listed(algebra, node->left, lookups) +
           count_listed(algebra, node->right, lookups_on_right(node, lookups));
}

uint64_t set_algebra_listed(const struct set_algebra *algebra)
{
    return algebra->has_sorted_sets && algebra->walker.root ? count_listed(algebra, algebra->walker.root, 0)
                                                            : 0;
}

static void prepare_leaf(struct set_algebra *algebra, const struct set_node *node, uint64_t lookups)
{
    struct set_leaf *leaf = node->leaf;
    if (leaf->has_keys)
        return;
    leaf->has_keys = is_listed(algebra, leaf, lookups);
    if (leaf->has_keys)
        read_texts(algebra, leaf);
    else
        algebra->has_lookups = true;
}

/* If the node is a union of nothing but leaves with keys, it returns how many. */
static size_t prepare(struct set_algebra *algebra, struct set_node *node, uint64_t lookups)
{
    walker_spend(&algebra->walker, SET_NODE_WORK);
    if (node->leaf) {
        prepare_leaf(algebra, node, lookups);
        return node->leaf->has_keys;
    }
    size_t left = prepare(algebra, node->left, lookups);
    size_t right = prepare(algebra, node->right, lookups_on_right(node, lookups));
    if (node->operation == SET_UNION && !node->is_fork && left && right)
        return left + right;
    give_stretch(&algebra->walker, node->left, left);
    give_stretch(&algebra->walker, node->right, right);
    return 0;
}

/* Many intsets are better gathered. */
static bool is_small(const struct set_algebra *algebra)
{
    return !algebra->needs_windows && algebra->member_count <= SMALL_MEMBERS &&
           (algebra->keyless_count || algebra->walker.leaf_count < GATHERED_LEAVES);
}

void algebra_prepare(struct set_algebra *algebra)
{
    struct set_walker *walker = &algebra->walker;
    if (algebra->is_prepared || !walker->root)
        return;
    algebra->is_prepared = true;
    if (algebra->keyless_count && algebra->keyless_count <= SMALL_MEMBERS)
        set_texts_reserve(&algebra->texts, algebra->keyless_count, &walker->arena);
    if (is_small(algebra))
        algebra_evaluate_small(algebra);
    else
        give_stretch(walker, walker->root, prepare(algebra, walker->root, 0));
}
