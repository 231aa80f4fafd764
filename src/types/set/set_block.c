/* Algebra on the blocks of one window. The loops first mark members in words, without branching on the
 * data, and copy them afterwards: a branch on whether a member matches is often mispredicted. */
#include "types/set/set_algebra_internal.h"

enum {
    LEAST_SCRATCH = 256,
    BITMAP_WORK = 8,
    MEMBERS_PER_WORK = 4,
};

struct set_scratch *scratch_take(struct set_walker *walker, size_t size)
{
    struct set_scratch *scratch = walker->unused;
    if (scratch)
        walker->unused = scratch->next_unused;
    if (!scratch || scratch->capacity < size) {
        size_t capacity = MAX(size, scratch ? 2 * scratch->capacity : LEAST_SCRATCH);
        scratch = arena_allocate(&walker->arena, sizeof *scratch + capacity);
        scratch->capacity = capacity;
    }
    scratch->references = 1;
    return scratch;
}

void scratch_release(struct set_walker *walker, struct set_scratch *scratch)
{
    if (scratch && --scratch->references == 0) {
        scratch->next_unused = walker->unused;
        walker->unused = scratch;
    }
}

struct set_scratch *marks_take(struct set_walker *walker, size_t count)
{
    size_t size = howmany(count, 64) * sizeof(uint64_t);
    struct set_scratch *marks = scratch_take(walker, size);
    memset(marks->words, 0, size);
    return marks;
}

/* An array for the caller to fill. */
static struct set_block new_array(struct set_walker *walker, size_t count)
{
    struct set_scratch *scratch = scratch_take(walker, count * sizeof(uint64_t));
    return (struct set_block){.count = count, .items = scratch->words, .scratch = scratch};
}

struct set_block block_to_array(struct set_walker *walker, struct set_block block)
{
    if (!block.is_bitmap)
        return block;
    struct set_block array = new_array(walker, block.count);
    walker->kernel->extract(block.items, block.first, array.scratch->words);
    scratch_release(walker, block.scratch);
    return array;
}

static struct set_block new_bitmap(struct set_walker *walker, uint64_t base)
{
    struct set_scratch *scratch = scratch_take(walker, BITMAP_SIZE);
    return (struct set_block){.items = scratch->words, .first = base, .is_bitmap = true, .scratch = scratch};
}

static struct set_block to_bitmap(struct set_walker *walker, struct set_block block)
{
    if (block.is_bitmap)
        return block;
    struct set_block bitmap = new_bitmap(walker, bucket_first(block.items[0]));
    bitmap_fill(bitmap.scratch->words, block.items, block.count);
    bitmap.count = block.count;
    scratch_release(walker, block.scratch);
    return bitmap;
}

/* Locates up to 64 members in `other`, from its index `*start` on, which it moves forward. Returns a mark
 * for each that is there. */
static uint64_t locate(const struct set_walker *walker, const struct set_block *block, size_t from,
                       size_t count, const struct set_block *other, size_t *start, uint32_t *ranks)
{
    uint64_t marks =
        walker->kernel->locate64(block->items + from, count, other->items, *start, other->count, ranks);
    *start = ranks[count - 1];
    return marks;
}

static uint64_t test_word(const uint64_t *keys, size_t count, const uint64_t *bitmap)
{
    uint64_t marks = 0;
    while (count--)
        marks = marks << 1 | bitmap_test(bitmap, keys[count]);
    return marks;
}

size_t block_match(struct set_walker *walker, const struct set_block *block, size_t from, size_t to,
                   const struct set_block *other, uint64_t *marks)
{
    size_t matched = 0;
    uint32_t ranks[64];
    for (size_t start = 0, count; from < to; from += count) {
        count = MIN(to - from, 64 - from % 64);
        uint64_t word = other->is_bitmap ? test_word(block->items + from, count, other->items)
                                         : locate(walker, block, from, count, other, &start, ranks);
        marks[from / 64] |= word << from % 64;
        matched += (size_t)__builtin_popcountll(word);
    }
    return matched;
}

/* Copies members between the marked places of one array and the consecutive places of another. A word
 * of marks is first combined with `flip`. */
static inline void copy_marked(const struct set_block *source, const struct set_block *target,
                               const uint64_t *marks, uint64_t flip, bool spreads)
{
    const struct set_block from = *source;
    uint64_t *items = target->scratch->words;
    size_t size = spreads ? target->count : from.count;
    for (size_t base = 0, next = 0; base < size; base += 64) {
        uint64_t word = (marks[base / 64] ^ flip) & UINT64_MAX >> (64 - MIN(size - base, 64));
        for (; word; word &= word - 1, next++) {
            size_t marked = base + (size_t)__builtin_ctzll(word);
            items[spreads ? marked : next] = from.items[spreads ? next : marked];
        }
    }
}

static struct set_block only(struct set_walker *walker, struct set_block kept, struct set_block dropped)
{
    scratch_release(walker, dropped.scratch);
    return kept;
}

struct set_block block_select(struct set_walker *walker, struct set_block block, struct set_scratch *marks,
                              size_t marked, bool keep)
{
    size_t count = keep ? marked : block.count - marked;
    if (count < block.count) {
        struct set_block result = new_array(walker, count);
        copy_marked(&block, &result, marks->words, keep ? 0 : UINT64_MAX, false);
        block = only(walker, result, block);
    }
    scratch_release(walker, marks);
    return block;
}

/* The members of an array that `other` has or, without `keep`, lacks. */
static struct set_block sift(struct set_walker *walker, struct set_block block, const struct set_block *other,
                             bool keep)
{
    struct set_scratch *marks = marks_take(walker, block.count);
    return block_select(walker, block, marks,
                        block_match(walker, &block, 0, block.count, other, marks->words), keep);
}

/* Marks the places that the members of `right` take when they are merged with those of `left`. */
static void mark_places(const struct set_walker *walker, const struct set_block *left,
                        const struct set_block *right, uint64_t *marks)
{
    uint32_t ranks[64];
    uint64_t word = 0;
    for (size_t from = 0, start = 0, previous = 0; from < right->count; from += 64) {
        size_t count = MIN(right->count - from, 64);
        locate(walker, right, from, count, left, &start, ranks);
        for (size_t i = 0; i < count; i++) {
            size_t place = ranks[i] + from + i;
            word = (place / 64 == previous / 64 ? word : 0) | (uint64_t)1 << place % 64;
            marks[place / 64] = word;
            previous = place;
        }
    }
}

/* For arrays with no member in common. */
static struct set_block merge(struct set_walker *walker, struct set_block left, struct set_block right)
{
    if (!left.count || !right.count)
        return left.count ? only(walker, left, right) : only(walker, right, left);
    struct set_block result = new_array(walker, left.count + right.count);
    struct set_scratch *marks = marks_take(walker, result.count);
    mark_places(walker, &left, &right, marks->words);
    copy_marked(&left, &result, marks->words, UINT64_MAX, true);
    copy_marked(&right, &result, marks->words, 0, true);
    scratch_release(walker, marks);
    scratch_release(walker, left.scratch);
    return only(walker, result, right);
}

static struct set_block combine_bitmaps(struct set_walker *walker, enum set_operator operation,
                                        struct set_block left, struct set_block right)
{
    left = to_bitmap(walker, left);
    right = to_bitmap(walker, right);
    struct set_block result = new_bitmap(walker, left.first);
    result.count = walker->kernel->combine(operation, left.items, right.items, result.scratch->words);
    scratch_release(walker, left.scratch);
    return only(walker, result, right);
}

static size_t work_of(const struct set_block *block)
{
    return block->is_bitmap ? BITMAP_WORK : 1 + block->count / MEMBERS_PER_WORK;
}

struct set_block block_combine(struct set_walker *walker, enum set_operator operation, struct set_block left,
                               struct set_block right)
{
    if (!right.count)
        return operation == SET_INTERSECTION ? only(walker, right, left) : only(walker, left, right);
    bool shrinks = operation == SET_INTERSECTION || operation == SET_DIFFERENCE;
    if (!left.count)
        return shrinks ? only(walker, left, right) : only(walker, right, left);
    if (operation == SET_INTERSECTION && left.is_bitmap && !right.is_bitmap)
        return block_combine(walker, operation, right, left);

    walker_spend(walker, work_of(&left) + work_of(&right));
    if (shrinks && !left.is_bitmap)
        return only(walker, sift(walker, left, &right, operation == SET_INTERSECTION), right);
    if (left.is_bitmap || right.is_bitmap)
        return combine_bitmaps(walker, operation, left, right);
    struct set_block right_only = sift(walker, block_share(&right), &left, false);
    if (operation == SET_SYMMETRIC_DIFFERENCE)
        left = sift(walker, left, &right, false);
    return only(walker, merge(walker, left, right_only), right);
}
