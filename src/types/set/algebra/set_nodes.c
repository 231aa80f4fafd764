/* Builds the tree of a plan. */
#include "base/radix_sort.h"
#include "types/set/algebra/set_algebra_internal.h"

enum {
    /* Only the order of an intersection's first few operands matters much. */
    ORDERED_OPERANDS = 8,
    CREATION_WORK = 8,
    /* A higher operand is not balanced with the others. */
    BALANCED_HEIGHT = 16,
};

struct set_node *node_create(struct set_walker *walker, uint64_t size)
{
    struct set_node *node = arena_allocate(&walker->arena, sizeof *node);
    *node = (struct set_node){.size = size};
    walker_spend(walker, CREATION_WORK);
    return node;
}

struct set_node *node_join(struct set_walker *walker, enum set_operator operation, struct set_node *left,
                           struct set_node *right)
{
    if (!left || !right)
        return operation == SET_INTERSECTION ? NULL : left || operation == SET_DIFFERENCE ? left : right;
    struct set_node *node =
        node_create(walker, left->size + (operator_is_additive(operation) ? right->size : 0));
    node->operation = (uint8_t)operation;
    node->height = (uint16_t)(1 + MAX(left->height, right->height));
    node->left = left;
    node->right = right;
    return node;
}

struct set_node *node_rejoin(struct set_walker *walker, const struct set_node *model, struct set_node *left,
                             struct set_node *right)
{
    struct set_node *node = node_join(walker, model->operation, left, right);
    if (left && right) {
        node->is_fork = model->is_fork;
        node->least = model->least;
    }
    return node;
}

static struct set_node *balance(struct set_walker *walker, const struct set_node *model,
                                struct set_node **operands, size_t count)
{
    if (count <= 1)
        return count ? operands[0] : NULL;
    size_t half = (count + 1) / 2;
    struct set_node *left = balance(walker, model, operands, half);
    return node_rejoin(walker, model, left, balance(walker, model, operands + half, count - half));
}

/* Joins operands in any order, but for the first. Every pass over a plan recurses, and nested operators would
 * each add the logarithm of their width to its height. So the highest operand goes right below the top. */
static struct set_node *join_all(struct set_walker *walker, const struct set_node *model,
                                 struct set_node **operands, size_t count)
{
    size_t highest = count, height = BALANCED_HEIGHT;
    for (size_t i = 0; i < count; i++) {
        if (operands[i] && operands[i]->height > height) {
            highest = i;
            height = operands[i]->height;
        }
    }
    if (highest == count || count == 1)
        return balance(walker, model, operands, count);
    struct set_node *high = operands[highest];
    memmove(operands + 1, operands, highest * sizeof *operands);
    struct set_node *rest = balance(walker, model, operands + 1, count - 1);
    return highest ? node_rejoin(walker, model, rest, high) : node_rejoin(walker, model, high, rest);
}

static void put_smallest_first(struct set_walker *walker, struct set_node **operands, size_t count)
{
    for (size_t place = 0; place < MIN(count, ORDERED_OPERANDS); place++) {
        for (size_t i = place + 1; i < count; i++) {
            struct set_node *operand = operands[i];
            if (node_size(operand) < node_size(operands[place])) {
                operands[i] = operands[place];
                operands[place] = operand;
            }
            walker_spend(walker, 1);
        }
    }
}

struct set_node *node_combine(struct set_walker *walker, enum set_operator operation,
                              struct set_node **operands, size_t count)
{
    if (operation == SET_DIFFERENCE)
        return node_join(walker, operation, operands[0],
                         node_combine(walker, SET_UNION, operands + 1, count - 1));
    if (operation == SET_INTERSECTION)
        put_smallest_first(walker, operands, count);
    return join_all(walker, &(struct set_node){.operation = (uint8_t)operation}, operands, count);
}

/* Leaves out the empty operands, and returns how many are left. */
static size_t order_by_size(struct set_walker *walker, struct set_node **operands, size_t count)
{
    struct sort_item *items = arena_allocate(&walker->arena, count * sizeof *items);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++, walker_spend(walker, 1))
        if (operands[i])
            items[kept++] = (struct sort_item){operands[i]->size, (uintptr_t)operands[i]};
    radix_sort(items, kept, walker->job);
    for (size_t i = 0; i < kept; i++)
        operands[i] = (struct set_node *)(uintptr_t)items[i].value;
    return kept;
}

/* The largest operands go to the right, where they are only asked about the members of the others. */
struct set_node *node_threshold(struct set_walker *walker, uint32_t least, struct set_node **operands,
                                size_t count)
{
    count = order_by_size(walker, operands, count);
    if (least > count)
        return NULL;
    if (least == 1 || least == count)
        return node_combine(walker, least == 1 ? SET_UNION : SET_INTERSECTION, operands, count);
    const struct set_node fork = {.operation = SET_UNION, .is_fork = true};
    size_t generating = count - least + 1;
    struct set_node *left = join_all(walker, &fork, operands, generating);
    return node_rejoin(walker, &(struct set_node){.operation = SET_DIFFERENCE, .least = least}, left,
                       join_all(walker, &fork, operands + generating, count - generating));
}
