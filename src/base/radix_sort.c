#include "base/radix_sort.h"

#include "base/macros.h"
#include "base/memory.h"

#include <string.h>

enum {
    MAX_DIGIT_BITS = 11,
    FEW = 24 /* items that are left to insertion */
};

/* Linear when no item is far from its place. The two arrays may be one. */
static void insert_all(struct sort_item *target, const struct sort_item *source, size_t count,
                       struct job *job)
{
    for (size_t i = 0; i < count; i++) {
        struct sort_item item = source[i];
        size_t at = i;
        for (; at > 0 && target[at - 1].key > item.key; at--)
            target[at] = target[at - 1];
        target[at] = item;
        job_spend(job, 1);
    }
}

static unsigned bits_of(uint64_t value)
{
    return 64 - (unsigned)__builtin_clzll(value);
}

/* Deals the items into buckets that divide the range of their keys, sorts the large buckets likewise,
 * and leaves the small ones to one pass of insertion on the way back. */
static void sort_range(struct sort_item *items, struct sort_item *spare, size_t count, struct job *job)
{
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = MIN(lowest, items[i].key);
        highest = MAX(highest, items[i].key);
        job_spend(job, 1);
    }
    if (lowest == highest)
        return;
    unsigned range_bits = bits_of(highest - lowest);
    unsigned shift = range_bits - MIN(range_bits, MIN(bits_of(count), MAX_DIGIT_BITS));
    size_t buckets = ((highest - lowest) >> shift) + 1;

    size_t next[1 << MAX_DIGIT_BITS];
    memset(next, 0, buckets * sizeof *next);
    for (size_t i = 0; i < count; i++) {
        next[(items[i].key - lowest) >> shift]++;
        job_spend(job, 1);
    }
    for (size_t bucket = 0, start = 0; bucket < buckets; bucket++) {
        size_t size = next[bucket];
        next[bucket] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) {
        spare[next[(items[i].key - lowest) >> shift]++] = items[i];
        job_spend(job, 1);
    }
    for (size_t bucket = 0, start = 0; bucket < buckets; start = next[bucket++])
        if (next[bucket] - start > FEW)
            sort_range(spare + start, items + start, next[bucket] - start, job);
    insert_all(items, spare, count, job);
}

void radix_sort(struct sort_item *items, size_t count, struct job *job)
{
    if (count <= FEW) {
        insert_all(items, items, count, job);
        return;
    }
    struct sort_item *spare = memory_allocate(count * sizeof *spare);
    /* Touching it in order spreads the page faults, which dealing would take all at once. */
    if (job)
        job_zero(job, spare, count * sizeof *spare);
    sort_range(items, spare, count, job);
    memory_free(spare);
}
