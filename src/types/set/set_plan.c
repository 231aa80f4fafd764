/* Turns an expression into a tree, and its inputs into keys. */
#include "base/memory.h"
#include "types/set/set_algebra_internal.h"

enum {
    /* Only the order of an intersection's first few operands matters much. */
    ORDERED_OPERANDS = 8,
    TERM_WORK = 8,
    /* Lookups that cost as much as hashing and sorting a packed set. */
    PACKED_LOOKUPS = 8,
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

static struct set_node *new_node(struct set_walker *walker, uint64_t size)
{
    struct set_node *node = arena_allocate(&walker->arena, sizeof *node);
    *node = (struct set_node){.size = size};
    walker_spend(walker, TERM_WORK);
    return node;
}

/* Takes the next leaf, which the caller has filled. */
static struct set_node *new_leaf(struct set_walker *walker)
{
    struct set_leaf *leaf = &walker->leaves[walker->leaf_count++];
    struct set_node *node = new_node(walker, leaf->count);
    node->leaf = leaf;
    return node;
}

static struct set_node *new_operator(struct set_walker *walker, enum set_operator operation,
                                     struct set_node *left, struct set_node *right)
{
    struct set_node *node =
        new_node(walker, left->size + (operator_is_additive(operation) ? right->size : 0));
    node->operation = operation;
    node->left = left;
    node->right = right;
    return node;
}

static void give_stretch(struct set_walker *walker, struct set_node *node, size_t leaves)
{
    if (leaves < GATHERED_LEAVES)
        return;
    node->stretch = arena_allocate(&walker->arena, sizeof *node->stretch);
    *node->stretch = (struct set_stretch){.leaves = leaves};
}

/* In all that follows, NULL stands for an empty result. */
static struct set_node *plan_input(struct set_algebra *algebra, const struct value *input)
{
    struct set_leaf *leaf = &algebra->walker.leaves[algebra->walker.leaf_count];
    leaf->input = input;
    leaf->keys.set = NULL;
    if (input->type == VALUE_SET && input->encoding == SET_INTSET) {
        leaf->keys.flat = intset_layout(input->flat);
        leaf->count = leaf->keys.flat.count;
        leaf->has_keys = set_intset_has_own_keys(&leaf->keys.flat);
    } else {
        leaf->count = value_count(input);
        leaf->has_keys = input->type == VALUE_SET && input->encoding == SET_TABLE;
        if (leaf->has_keys)
            leaf->keys.set = &set_table_of(input)->integers;
        if (leaf->has_keys && set_uses_dictionary(input))
            algebra->texts.dictionary = algebra->texts.space->dictionary;
    }
    algebra->texts.reads_unpacked |=
        algebra->texts.dictionary ||
        (!leaf->has_keys && !(input->type == VALUE_SET && input->encoding == SET_PACKED));
    algebra->has_large_forms |= leaf->count && (input->type != VALUE_SET || input->encoding == SET_TABLE);
    algebra->member_count += leaf->count;
    algebra->keyless_count += leaf->has_keys ? 0 : leaf->count;
    return leaf->count ? new_leaf(&algebra->walker) : NULL;
}

static struct set_node *join(struct set_algebra *algebra, enum set_operator operation, struct set_node *left,
                             struct set_node *right)
{
    if (!left || !right)
        return operation == SET_INTERSECTION ? NULL : left || operation == SET_DIFFERENCE ? left : right;
    return new_operator(&algebra->walker, operation, left, right);
}

static struct set_node *balance(struct set_algebra *algebra, enum set_operator operation,
                                struct set_node **operands, size_t count)
{
    if (count <= 1)
        return count ? operands[0] : NULL;
    size_t half = (count + 1) / 2;
    struct set_node *left = balance(algebra, operation, operands, half);
    return join(algebra, operation, left, balance(algebra, operation, operands + half, count - half));
}

static uint64_t size_of(const struct set_node *node)
{
    return node ? node->size : 0;
}

static void put_smallest_first(struct set_algebra *algebra, struct set_node **operands, size_t count)
{
    for (size_t place = 0; place < MIN(count, ORDERED_OPERANDS); place++) {
        for (size_t i = place + 1; i < count; i++) {
            struct set_node *operand = operands[i];
            if (size_of(operand) < size_of(operands[place])) {
                operands[i] = operands[place];
                operands[place] = operand;
            }
            walker_spend(&algebra->walker, 1);
        }
    }
}

static struct set_node *plan_operator(struct set_algebra *algebra, enum set_operator operation,
                                      struct set_node **operands, size_t count)
{
    if (operation == SET_DIFFERENCE)
        return join(algebra, operation, operands[0], balance(algebra, SET_UNION, operands + 1, count - 1));
    if (operation == SET_INTERSECTION)
        put_smallest_first(algebra, operands, count);
    return balance(algebra, operation, operands, count);
}

static void make_room_for_leaves(struct set_walker *walker, size_t count)
{
    walker->leaves = arena_allocate(&walker->arena, count * sizeof *walker->leaves);
}

struct set_algebra *set_algebra_plan(struct value_space *space, const struct value *inputs,
                                     struct set_expression expression, struct job *job)
{
    struct arena arena = {0};
    struct set_algebra *algebra = arena_allocate(&arena, sizeof *algebra);
    *algebra = (struct set_algebra){{arena, &algebra->texts, kernel_fastest(), .job = job}, .texts = {space}};
    make_room_for_leaves(&algebra->walker, expression.count);
    struct set_node **stack = arena_allocate(&algebra->walker.arena, expression.count * sizeof *stack);
    size_t depth = 0;
    algebra->is_union = true;
    for (size_t i = 0; i < expression.count; i++) {
        struct set_term term = expression.terms[i];
        algebra->is_union &= term.is_input || term.operation == SET_UNION;
        depth -= term.is_input ? 0 : term.number;
        algebra->walker.root = term.is_input
                                   ? plan_input(algebra, &inputs[term.number])
                                   : plan_operator(algebra, term.operation, stack + depth, term.number);
        stack[depth++] = algebra->walker.root;
    }
    return algebra;
}

void set_algebra_free(struct set_algebra *algebra)
{
    set_texts_free(&algebra->texts);
    memory_free(algebra->counted.items);
    walker_free(&algebra->walker);
}

static struct set_node *copy_node(struct set_walker *walker, const struct set_node *node)
{
    if (node->leaf) {
        memcpy(&walker->leaves[walker->leaf_count], node->leaf, offsetof(struct set_leaf, reader));
        return new_leaf(walker);
    }
    struct set_node *left = copy_node(walker, node->left);
    struct set_node *copy = new_operator(walker, node->operation, left, copy_node(walker, node->right));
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

void walker_free(struct set_walker *walker)
{
    struct arena arena = walker->arena;
    arena_free(&arena);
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
        struct run range = leaf->keys.set ? integers_range(leaf->keys.set)
                                          : (struct run){integers_layout_low(&leaf->keys.flat),
                                                         integers_layout_high(&leaf->keys.flat)};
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
        uint64_t members = MIN(leaf->count, size_of(walker->root)), lookups = members * SET_LOOKUP_WORK;
        if (!visits && leaf->has_keys) {
            uint64_t runs = leaf->keys.set ? integers_weight(leaf->keys.set) : leaf->keys.flat.size;
            weight += MIN(runs + leaf->count / LONG_RUN_MEMBERS, lookups * MERGED_RUNS);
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

static const void *identity_of(const struct value *input)
{
    return input->object ? (const void *)input->object : input->flat.data;
}

/* Gives a leaf the keys of its input's texts. An input that is named many times is read once. */
static void read_texts(struct set_algebra *algebra, struct set_leaf *leaf)
{
    struct set_walker *walker = &algebra->walker;
    size_t slots = 2 * walker->leaf_count, size = slots * sizeof *algebra->read_leaves;
    if (!algebra->read_leaves)
        algebra->read_leaves = memset(arena_allocate(&walker->arena, size), 0, size);
    size_t slot = hash_word((uintptr_t)identity_of(leaf->input)) * slots >> 32;
    for (; algebra->read_leaves[slot]; slot = slot + 1 < slots ? slot + 1 : 0) {
        if (identity_of(algebra->read_leaves[slot]->input) == identity_of(leaf->input)) {
            leaf->keys = algebra->read_leaves[slot]->keys;
            return;
        }
    }
    algebra->read_leaves[slot] = leaf;
    walker->spent += leaf->count * SET_LOOKUP_WORK;
    const uint64_t *keys = set_texts_read(&algebra->texts, leaf->input, &walker->arena, walker->job);
    leaf->keys = (struct set_keys){.flat = integers_layout_of_keys(keys, leaf->count)};
}

static void prepare_leaf(struct set_algebra *algebra, const struct set_node *node, uint64_t lookups)
{
    struct set_leaf *leaf = node->leaf;
    if (leaf->has_keys)
        return;
    leaf->has_keys = !lookups || lookups > (leaf->input->type == VALUE_SET ? PACKED_LOOKUPS : node->size);
    if (leaf->has_keys)
        read_texts(algebra, leaf);
    else
        algebra->has_lookups = true;
}

/* `lookups` is the most members that the node is asked about, or 0 if it generates. If the node is a union of
 * nothing but leaves with keys, it returns how many. */
static size_t prepare(struct set_algebra *algebra, struct set_node *node, uint64_t lookups)
{
    walker_spend(&algebra->walker, SET_NODE_WORK);
    if (node->leaf) {
        prepare_leaf(algebra, node, lookups);
        return node->leaf->has_keys;
    }
    size_t left = prepare(algebra, node->left, lookups);
    size_t right =
        prepare(algebra, node->right, lookups || node_is_additive(node) ? lookups : node->left->size);
    if (node->operation == SET_UNION && left && right)
        return left + right;
    give_stretch(&algebra->walker, node->left, left);
    give_stretch(&algebra->walker, node->right, right);
    return 0;
}

/* Many intsets are better gathered. */
static bool is_small(const struct set_algebra *algebra)
{
    return !algebra->has_large_forms && algebra->member_count <= SMALL_MEMBERS &&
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
