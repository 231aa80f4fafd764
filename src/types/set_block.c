/* Algebra on the blocks of one window. The loops list indexes without branching on the data, and copy
 * members afterwards: a branch on whether a member matches would be mispredicted half the time. */
#include "base/number.h"
#include "structures/short_bytes.h"
#include "types/set_evaluation.h"

enum {
    LEAST_SCRATCH = 256,
    BITMAP_WORK = 8,
    MEMBERS_PER_WORK = 4,
};

struct set_scratch *scratch_take(struct set_algebra *algebra, size_t size)
{
    struct set_scratch *scratch = algebra->unused;
    if (scratch)
        algebra->unused = scratch->next_unused;
    if (!scratch || scratch->capacity < size) {
        size_t capacity = MAX(size, scratch ? 2 * scratch->capacity : LEAST_SCRATCH);
        scratch = arena_allocate(&algebra->arena, sizeof *scratch + capacity);
        scratch->capacity = capacity;
    }
    scratch->references = 1;
    return scratch;
}

void scratch_release(struct set_algebra *algebra, struct set_scratch *scratch)
{
    if (scratch && --scratch->references == 0) {
        scratch->next_unused = algebra->unused;
        algebra->unused = scratch;
    }
}

static struct set_scratch *take_indexes(struct set_algebra *algebra, size_t count, uint32_t **indexes)
{
    struct set_scratch *scratch = scratch_take(algebra, count * sizeof **indexes);
    *indexes = (void *)scratch->words;
    return scratch;
}

/* An array for the caller to fill. */
static struct set_block new_array(struct set_algebra *algebra, size_t count, bool of_strings)
{
    struct set_scratch *scratch =
        scratch_take(algebra, count * (sizeof(uint64_t) + (of_strings ? sizeof(uint32_t) : 0)));
    return (struct set_block){.count = count,
                              .items = scratch->words,
                              .hashes = of_strings ? (void *)(scratch->words + count) : NULL,
                              .scratch = scratch};
}

static uint32_t *writable_hashes(const struct set_block *array)
{
    return (void *)(array->scratch->words + array->count);
}

struct set_block block_to_array(struct set_algebra *algebra, struct set_block block)
{
    if (!block.is_bitmap)
        return block;
    struct set_block array = new_array(algebra, block.count, false);
    algebra->kernel->extract(block.items, block.first, array.scratch->words);
    scratch_release(algebra, block.scratch);
    return array;
}

static struct set_block new_bitmap(struct set_algebra *algebra, uint64_t base)
{
    struct set_scratch *scratch = scratch_take(algebra, BITMAP_SIZE);
    return (struct set_block){.items = scratch->words, .first = base, .is_bitmap = true, .scratch = scratch};
}

static struct set_block to_bitmap(struct set_algebra *algebra, struct set_block block)
{
    if (block.is_bitmap)
        return block;
    struct set_block bitmap = new_bitmap(algebra, bucket_first(block.items[0]));
    bitmap_fill(bitmap.scratch->words, block.items, block.count);
    bitmap.count = block.count;
    scratch_release(algebra, block.scratch);
    return bitmap;
}

void block_member(const struct set_algebra *algebra, const struct set_block *block, size_t index,
                  struct set_entry *entry)
{
    uint64_t item = block_item(block, index);
    if (!block->hashes) {
        entry->member = integer_format(integers_value(item), entry->room.room);
        return;
    }
    hashtable_view_entry(reference_view(algebra, item), (uint32_t)item, &entry->room);
    entry->member = entry->room.key;
}

static void locate(const struct set_algebra *algebra, const struct set_block *block, size_t from, size_t to,
                   const struct set_block *other, uint32_t *ranks)
{
    if (block->hashes)
        algebra->kernel->locate32(block->hashes + from, to - from, other->hashes, other->count, ranks);
    else
        algebra->kernel->locate64(block->items + from, to - from, other->items, other->count, ranks);
}

/* Remembers whether the entries of the last two pages can be compared as they lie. */
struct comparer {
    const struct hashtable_view *left, *right;
    bool alike;
};

static inline bool strings_equal(struct set_algebra *algebra, struct comparer *comparer, uint64_t left,
                                 uint64_t right)
{
    const struct hashtable_view *a = reference_view(algebra, left);
    const struct hashtable_view *b = reference_view(algebra, right);
    if (a != comparer->left || b != comparer->right)
        *comparer = (struct comparer){
            a, b, !a->ends && !b->ends && a->stride == b->stride && slice_equal(a->prefix, b->prefix)};
    if (comparer->alike)
        return short_equal(a->data + (uint32_t)left * a->stride, b->data + (uint32_t)right * a->stride,
                           a->stride);
    algebra_spend(algebra, reference_weight(algebra, left));
    return hashtable_view_keys_equal(a, (uint32_t)left, b, (uint32_t)right);
}

/* Keeps those of the listed members, whose hashes `other` has at `ranks`, that it really has. */
static size_t confirm_strings(struct set_algebra *algebra, const struct set_block *block,
                              const struct set_block *other, const uint32_t *ranks, uint32_t *matches,
                              size_t count)
{
    struct comparer comparer = {0};
    size_t confirmed = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t index = matches[i];
        uint64_t reference = block_item(block, index);
        size_t rank = ranks[i];
        do {
            if (strings_equal(algebra, &comparer, reference, block_item(other, rank))) {
                matches[confirmed++] = index;
                break;
            }
        } while (++rank < other->count && other->hashes[rank] == block->hashes[index]);
    }
    return confirmed;
}

size_t block_match(struct set_algebra *algebra, const struct set_block *block, size_t from, size_t to,
                   const struct set_block *other, uint32_t *matches)
{
    size_t count = 0;
    if (other->is_bitmap) {
        for (size_t i = from; i < to; i++) {
            matches[count] = (uint32_t)i;
            count += bitmap_test(other->items, block->items[i]);
        }
        return count;
    }
    uint32_t *ranks;
    struct set_scratch *scratch = take_indexes(algebra, to - from, &ranks);
    locate(algebra, block, from, to, other, ranks);
    size_t last = other->count - 1;
    if (block->hashes) {
        for (size_t i = from; i < to; i++) {
            uint32_t rank = ranks[i - from];
            matches[count] = (uint32_t)i;
            ranks[count] = rank;
            count += other->hashes[MIN(rank, last)] == block->hashes[i];
        }
        count = confirm_strings(algebra, block, other, ranks, matches, count);
    } else {
        for (size_t i = from; i < to; i++) {
            matches[count] = (uint32_t)i;
            count += other->items[MIN(ranks[i - from], last)] == block->items[i];
        }
    }
    scratch_release(algebra, scratch);
    return count;
}

/* Lists the indexes below `size` that are not listed. `others` has room for `size`. */
static void complement(const uint32_t *indexes, size_t count, size_t size, uint32_t *others)
{
    memset(others, 0, size * sizeof *others);
    for (size_t i = 0; i < count; i++)
        others[indexes[i]] = 1;
    for (size_t i = 0, next = 0; i < size; i++) {
        uint32_t listed = others[i];
        others[next] = (uint32_t)i;
        next += 1 - listed;
    }
}

static struct set_block gather(struct set_algebra *algebra, struct set_block block, const uint32_t *indexes,
                               size_t count)
{
    struct set_block result = new_array(algebra, count, block.hashes);
    uint64_t *items = result.scratch->words;
    for (size_t i = 0; i < count; i++)
        items[i] = block_item(&block, indexes[i]);
    uint32_t *hashes = writable_hashes(&result);
    for (size_t i = 0; block.hashes && i < count; i++)
        hashes[i] = block.hashes[indexes[i]];
    scratch_release(algebra, block.scratch);
    return result;
}

static void scatter(struct set_algebra *algebra, struct set_block block, const uint32_t *indexes,
                    const struct set_block *target)
{
    uint64_t *items = target->scratch->words;
    for (size_t i = 0; i < block.count; i++)
        items[indexes[i]] = block_item(&block, i);
    uint32_t *hashes = writable_hashes(target);
    for (size_t i = 0; block.hashes && i < block.count; i++)
        hashes[indexes[i]] = block.hashes[i];
    scratch_release(algebra, block.scratch);
}

struct set_block block_select(struct set_algebra *algebra, struct set_block block, const uint32_t *indexes,
                              size_t count, bool keep)
{
    size_t selected = keep ? count : block.count - count;
    if (selected == block.count)
        return block;
    if (keep || !selected)
        return gather(algebra, block, indexes, selected);
    uint32_t *others;
    struct set_scratch *scratch = take_indexes(algebra, block.count, &others);
    complement(indexes, count, block.count, others);
    block = gather(algebra, block, others, selected);
    scratch_release(algebra, scratch);
    return block;
}

/* The members of an array that `other` has or, without `keep`, lacks. */
static struct set_block sift(struct set_algebra *algebra, struct set_block block,
                             const struct set_block *other, bool keep)
{
    uint32_t *matches;
    struct set_scratch *scratch = take_indexes(algebra, block.count, &matches);
    size_t count = block_match(algebra, &block, 0, block.count, other, matches);
    block = block_select(algebra, block, matches, count, keep);
    scratch_release(algebra, scratch);
    return block;
}

static struct set_block only(struct set_algebra *algebra, struct set_block kept, struct set_block dropped)
{
    scratch_release(algebra, dropped.scratch);
    return kept;
}

/* For arrays with no member in common. */
static struct set_block merge(struct set_algebra *algebra, struct set_block left, struct set_block right)
{
    if (!left.count || !right.count)
        return left.count ? only(algebra, left, right) : only(algebra, right, left);
    struct set_block result = new_array(algebra, left.count + right.count, left.hashes);
    uint32_t *right_places;
    struct set_scratch *scratch = take_indexes(algebra, right.count + result.count, &right_places);
    uint32_t *left_places = right_places + right.count;
    locate(algebra, &right, 0, right.count, &left, right_places);
    for (size_t i = 0; i < right.count; i++)
        right_places[i] += (uint32_t)i;
    complement(right_places, right.count, result.count, left_places);
    scatter(algebra, left, left_places, &result);
    scatter(algebra, right, right_places, &result);
    scratch_release(algebra, scratch);
    return result;
}

static struct set_block combine_bitmaps(struct set_algebra *algebra, enum set_operator operation,
                                        struct set_block left, struct set_block right)
{
    left = to_bitmap(algebra, left);
    right = to_bitmap(algebra, right);
    struct set_block result = new_bitmap(algebra, left.first);
    result.count = algebra->kernel->combine(operation, left.items, right.items, result.scratch->words);
    scratch_release(algebra, left.scratch);
    return only(algebra, result, right);
}

static size_t work_of(const struct set_block *block)
{
    return block->is_bitmap ? BITMAP_WORK : 1 + block->count / MEMBERS_PER_WORK;
}

struct set_block block_combine(struct set_algebra *algebra, enum set_operator operation,
                               struct set_block left, struct set_block right)
{
    if (!right.count)
        return operation == SET_INTERSECTION ? only(algebra, right, left) : only(algebra, left, right);
    bool shrinks = operation == SET_INTERSECTION || operation == SET_DIFFERENCE;
    if (!left.count)
        return shrinks ? only(algebra, left, right) : only(algebra, right, left);
    if (operation == SET_INTERSECTION && left.is_bitmap && !right.is_bitmap)
        return block_combine(algebra, operation, right, left);

    algebra_spend(algebra, work_of(&left) + work_of(&right));
    if (shrinks && !left.is_bitmap)
        return only(algebra, sift(algebra, left, &right, operation == SET_INTERSECTION), right);
    if (left.is_bitmap || right.is_bitmap)
        return combine_bitmaps(algebra, operation, left, right);
    struct set_block right_only = sift(algebra, block_share(&right), &left, false);
    if (operation == SET_SYMMETRIC_DIFFERENCE)
        left = sift(algebra, left, &right, false);
    return only(algebra, merge(algebra, left, right_only), right);
}
