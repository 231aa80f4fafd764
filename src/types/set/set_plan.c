/* Turns an expression into a tree, and its inputs into sources. */
#include "base/memory.h"
#include "types/set/set_algebra_internal.h"

enum {
    /* Only the order of an intersection's first few operands matters much. */
    ORDERED_OPERANDS = 8,
    TERM_WORK = 8,
    /* Lookups that cost as much as hashing and sorting a packed set. */
    PACKED_LOOKUPS = 8,
    /* Members of an intset that can be unpacked in the time of one lookup. */
    UNPACKED_PER_LOOKUP = 32,
};

static struct set_node *new_node(struct set_walker *walker, struct set_node node)
{
    struct set_node *copy = arena_allocate(&walker->arena, sizeof *copy);
    *copy = node;
    walker_spend(walker, TERM_WORK);
    return copy;
}

static struct set_node *new_leaf(struct set_walker *walker, const struct value *input,
                                 const struct set_source *source, uint64_t size)
{
    struct set_leaf *leaf = &walker->leaves[walker->leaf_count++];
    leaf->input = input;
    leaf->source = source;
    return new_node(walker, (struct set_node){.leaf = leaf, .size = size});
}

/* In all that follows, NULL stands for an empty result. */
static struct set_node *plan_input(struct set_algebra *algebra, const struct value *input)
{
    uint64_t size = value_count(input);
    if (input->type == VALUE_SET && set_uses_dictionary(input))
        algebra->texts.dictionary = algebra->texts.space->dictionary;
    return size ? new_leaf(&algebra->walker, input, NULL, size) : NULL;
}

static struct set_node *join(struct set_algebra *algebra, enum set_operator operation, struct set_node *left,
                             struct set_node *right)
{
    struct set_node node = {.operation = operation, .left = left, .right = right};
    if (!left || !right)
        return operation == SET_INTERSECTION ? NULL : left || operation == SET_DIFFERENCE ? left : right;
    node.size = left->size + (node_is_additive(&node) ? right->size : 0);
    return new_node(&algebra->walker, node);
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
    for (size_t i = 0; i < expression.count; i++) {
        struct set_term term = expression.terms[i];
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
    if (node->leaf)
        return new_leaf(walker, node->leaf->input, node->leaf->source, node->size);
    struct set_node copy = {.operation = node->operation, .size = node->size};
    copy.left = copy_node(walker, node->left);
    copy.right = copy_node(walker, node->right);
    return new_node(walker, copy);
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

/* The root's size is that of all generating leaves together, so no leaf is asked about more. */
uint64_t set_algebra_estimate(const struct set_algebra *algebra)
{
    uint64_t work = 0;
    for (size_t i = 0; i < algebra->walker.leaf_count; i++) {
        const struct value *input = algebra->walker.leaves[i].input;
        uint64_t members = MIN(value_count(input), size_of(algebra->walker.root));
        if (input->type == VALUE_SET)
            work += set_work(input, members) + MIN(value_count(input), members * SET_LOOKUP_WORK);
        else
            work += members * SET_LOOKUP_WORK;
    }
    return work;
}

uint64_t set_algebra_spent(const struct set_algebra *algebra)
{
    return algebra->walker.spent;
}

static const uint64_t *read_keys(struct set_algebra *algebra, const struct value *input)
{
    struct set_walker *walker = &algebra->walker;
    if (input->type != VALUE_SET || input->encoding != SET_INTSET ||
        !set_intset_has_own_keys(intset_of(input->flat))) {
        walker->spent += value_count(input) * SET_LOOKUP_WORK;
        return set_texts_read(&algebra->texts, input, &walker->arena, walker->job);
    }
    walker_spend(walker, input->flat.size / 2);
    struct intset intset = intset_of(input->flat);
    uint64_t *keys = arena_allocate(&walker->arena, intset.count * sizeof *keys);
    set_intset_keys(intset, keys);
    return keys;
}

/* An input that is named many times is read once. */
static const struct set_source *source_of(struct set_algebra *algebra, const struct value *input)
{
    const void *identity = input->object ? (const void *)input->object : input->flat.data;
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    size_t slot = ((uintptr_t)identity * golden_ratio >> 32) * algebra->source_slots >> 32;
    for (; algebra->sources[slot]; slot = slot + 1 < algebra->source_slots ? slot + 1 : 0)
        if (algebra->sources[slot]->identity == identity)
            return algebra->sources[slot];
    struct set_source *source = arena_allocate(&algebra->walker.arena, sizeof *source);
    *source = (struct set_source){.identity = identity};
    algebra->sources[slot] = source;
    if (input->type == VALUE_SET && input->encoding == SET_TABLE)
        source->table = set_table_of(input);
    else
        source->integers = integers_layout_of_keys(read_keys(algebra, input), value_count(input));
    return source;
}

/* Whether that many lookups cost less than giving the leaf a source. */
static bool prefers_lookups(const struct set_node *node, uint64_t lookups)
{
    const struct value *input = node->leaf->input;
    if (input->type != VALUE_SET)
        return lookups <= node->size;
    if (input->encoding == SET_PACKED)
        return lookups <= PACKED_LOOKUPS;
    return input->encoding == SET_INTSET && lookups * UNPACKED_PER_LOOKUP <= node->size;
}

/* `lookups` is the most members that the node is asked about, or 0 if it generates. */
static void prepare(struct set_algebra *algebra, const struct set_node *node, uint64_t lookups)
{
    walker_spend(&algebra->walker, TERM_WORK);
    if (!node->leaf) {
        prepare(algebra, node->left, lookups);
        prepare(algebra, node->right, lookups || node_is_additive(node) ? lookups : node->left->size);
    } else if (!lookups || !prefers_lookups(node, lookups)) {
        node->leaf->source = source_of(algebra, node->leaf->input);
    } else {
        algebra->has_lookups = true;
    }
}

void algebra_prepare(struct set_algebra *algebra)
{
    if (algebra->sources)
        return;
    algebra->source_slots = 2 * algebra->walker.leaf_count;
    size_t size = algebra->source_slots * sizeof *algebra->sources;
    algebra->sources = memset(arena_allocate(&algebra->walker.arena, size), 0, size);
    prepare(algebra, algebra->walker.root, 0);
}
