#include "base/radix_sort.h"

#include "base/macros.h"
#include "base/memory.h"
#include "base/work.h"

#include <string.h>

enum {
    MAX_DIGIT_BITS = 11,
    FEWEST_SHARED_BITS = 6, /* of the digit by which parts deal */
    MAX_BUCKETS = 1 << MAX_DIGIT_BITS,
    FEW = 24,        /* items that are left to insertion */
    SPARE_BITS = 3,  /* more than it takes to number the items, so that few agree in all that is dealt by */
    BUCKET_WORK = 2, /* for each item, once they were dealt */
};

/* Linear when no item is far from its place. The two arrays may be one. */
static inline void insert_all(struct sort_item *target, const struct sort_item *source, size_t count,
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

struct extent {
    uint64_t lowest, highest;
};

static inline struct extent extent_of(const struct sort_item *items, size_t count, struct job *job)
{
    struct extent extent = {UINT64_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        extent = (struct extent){MIN(extent.lowest, items[i].key), MAX(extent.highest, items[i].key)};
        job_spend(job, 1);
    }
    return extent;
}

/* A few bits of each key's distance from the lowest, which choose its bucket. */
struct buckets {
    uint64_t lowest;
    unsigned shift;
    size_t count; /* a power of two */
};

/* By the highest `bits` of an extent of more than one key, or by all if it has fewer. */
static struct buckets buckets_for(struct extent extent, unsigned bits)
{
    unsigned all = bits_of(extent.highest - extent.lowest);
    bits = MIN(bits, all);
    return (struct buckets){extent.lowest, all - bits, (size_t)1 << bits};
}

static inline size_t bucket_of(struct buckets buckets, struct sort_item item)
{
    return (item.key - buckets.lowest) >> buckets.shift & (buckets.count - 1);
}

static inline void measure_buckets(struct buckets buckets, size_t *sizes, const struct sort_item *items,
                                   size_t count, struct job *job)
{
    memset(sizes, 0, buckets.count * sizeof *sizes);
    for (size_t i = 0; i < count; i++) {
        sizes[bucket_of(buckets, items[i])]++;
        job_spend(job, 1);
    }
}

/* Turns a size into its start, and returns the next start. */
static size_t lay_out(size_t *size, size_t start)
{
    size_t end = start + *size;
    *size = start;
    return end;
}

static inline void deal(struct buckets buckets, size_t *next, struct sort_item *target,
                        const struct sort_item *items, size_t count, struct job *job)
{
    for (size_t i = 0; i < count; i++) {
        target[next[bucket_of(buckets, items[i])]++] = items[i];
        job_spend(job, 1);
    }
}

ALWAYS_INLINED static inline void deal_all(struct buckets buckets, struct sort_item *target,
                                           const struct sort_item *items, size_t count, struct job *job)
{
    size_t next[MAX_BUCKETS];
    measure_buckets(buckets, next, items, count, job);
    for (size_t bucket = 0, start = 0; bucket < buckets.count; bucket++)
        start = lay_out(&next[bucket], start);
    deal(buckets, next, target, items, count, job);
}

static void sort_range(struct sort_item *items, struct sort_item *spare, size_t count, struct job *job);

/* Sorts the runs of items in one bucket that are too long for insertion. */
static void sort_long_runs(struct buckets buckets, struct sort_item *items, struct sort_item *spare,
                           size_t count, struct job *job)
{
    for (size_t start = 0, end; start + FEW < count; start = end, job_spend(job, 1)) {
        size_t bucket = bucket_of(buckets, items[start]);
        end = start + FEW;
        if (bucket_of(buckets, items[end]) != bucket)
            continue;
        while (start > 0 && bucket_of(buckets, items[start - 1]) == bucket)
            start--;
        for (; end < count && bucket_of(buckets, items[end]) == bucket; job_spend(job, 1))
            end++;
        sort_range(items + start, spare + start, end - start, job);
    }
}

/* Deals the items there and back by two digits, the lower first. That leaves so few out of order that the
 * last pass, of insertion, seldom guesses wrong. */
ALWAYS_INLINED static inline void deal_and_sort(struct sort_item *items, struct sort_item *spare,
                                                size_t count, struct job *job)
{
    struct extent extent = extent_of(items, count, job);
    if (extent.lowest == extent.highest)
        return;
    struct buckets both = buckets_for(extent, MIN(bits_of(count) + SPARE_BITS, 2 * MAX_DIGIT_BITS));
    unsigned lower_bits = (bits_of(both.count) - 1) / 2;
    struct buckets lower = {both.lowest, both.shift, (size_t)1 << lower_bits};
    struct buckets upper = {both.lowest, both.shift + lower_bits, both.count >> lower_bits};
    deal_all(lower, spare, items, count, job);
    deal_all(upper, items, spare, count, job);
    if (both.shift == 0)
        return;
    sort_long_runs(both, items, spare, count, job);
    insert_all(items, items, count, job);
}

/* Spending for each item in each pass would take a good part of the time, so a short range pays ahead. */
static void sort_range(struct sort_item *items, struct sort_item *spare, size_t count, struct job *job)
{
    if (job && count > MAX_BUCKETS) {
        deal_and_sort(items, spare, count, job);
        return;
    }
    job_spend(job, count * BUCKET_WORK);
    deal_and_sort(items, spare, count, NULL);
}

/* The same steps in parts. Each deals its share of the items to places of its own in every bucket. */
struct share {
    size_t start, count;
    struct extent extent;
    size_t next[MAX_BUCKETS];
};

struct sorting {
    struct sort_item *items, *spare;
    struct share *shares;
    struct buckets buckets;
    const size_t *ends; /* of the buckets */
    size_t largest;     /* that one part sorts */
};

static void find_share_extent(void *context, size_t part, struct job *job)
{
    struct sorting *sorting = context;
    struct share *share = &sorting->shares[part];
    share->extent = extent_of(sorting->items + share->start, share->count, job);
}

static void measure_share(void *context, size_t part, struct job *job)
{
    struct sorting *sorting = context;
    struct share *share = &sorting->shares[part];
    measure_buckets(sorting->buckets, share->next, sorting->items + share->start, share->count, job);
    job_populate(job, sorting->spare + share->start, share->count * sizeof *sorting->spare);
}

static void deal_share(void *context, size_t part, struct job *job)
{
    struct sorting *sorting = context;
    struct share *share = &sorting->shares[part];
    deal(sorting->buckets, share->next, sorting->spare, sorting->items + share->start, share->count, job);
}

/* Brings a range back from the spare items: the small buckets that start in it, and what it has of the large
 * ones, which are sorted already. */
static void finish_buckets(void *context, uint64_t from, uint64_t to, struct job *job)
{
    const struct sorting *sorting = context;
    struct sort_item *items = sorting->items, *spare = sorting->spare;
    for (size_t bucket = 0, start = 0; start < to; start = sorting->ends[bucket++]) {
        size_t end = sorting->ends[bucket];
        if (end > from && end - start > sorting->largest) {
            size_t first = MAX(start, from);
            job_copy(job, items + first, spare + first, (MIN(end, to) - first) * sizeof *items);
        } else if (start >= from) {
            if (end - start > FEW) {
                sort_range(spare + start, items + start, end - start, job);
                job_copy(job, items + start, spare + start, (end - start) * sizeof *items);
            } else {
                insert_all(items + start, spare + start, end - start, job);
            }
        }
    }
}

/* False if all keys are equal. */
static bool deal_in_parts(struct sorting *sorting, size_t count, size_t parts, struct job *job)
{
    struct share *shares = sorting->shares;
    for (size_t part = 0; part < parts; part++) {
        shares[part].start = part_start(count, parts, part);
        shares[part].count = part_start(count, parts, part + 1) - shares[part].start;
        job_spend(job, work_of_bytes(sizeof *shares));
    }
    job_split(job, parts, find_share_extent, NULL, sorting);
    struct extent extent = shares[0].extent;
    for (size_t part = 1; part < parts; part++)
        extent = (struct extent){MIN(extent.lowest, shares[part].extent.lowest),
                                 MAX(extent.highest, shares[part].extent.highest)};
    if (extent.lowest == extent.highest)
        return false;
    /* Dealing to few buckets is quicker, and one of a few thousand items still fits the nearest caches. */
    unsigned bits = MAX(bits_of(count), MAX_DIGIT_BITS + FEWEST_SHARED_BITS) - MAX_DIGIT_BITS;
    sorting->buckets = buckets_for(extent, MIN(bits, MAX_DIGIT_BITS));
    job_split(job, parts, measure_share, NULL, sorting);
    for (size_t bucket = 0, start = 0; bucket < sorting->buckets.count; bucket++, job_spend(job, parts))
        for (size_t part = 0; part < parts; part++)
            start = lay_out(&shares[part].next[bucket], start);
    job_split(job, parts, deal_share, NULL, sorting);
    sorting->ends = shares[parts - 1].next;
    return true;
}

static void sort_in_parts(struct sort_item *items, struct sort_item *spare, size_t count, struct job *job)
{
    size_t parts = job_part_count(job, count);
    if (!parts) {
        /* Touching it in order spreads the page faults, which dealing would take all at once. */
        if (job)
            job_populate(job, spare, count * sizeof *spare);
        sort_range(items, spare, count, job);
        return;
    }
    struct sorting sorting = {items, spare, memory_allocate(parts * sizeof *sorting.shares),
                              .largest = job_part_work(job) / BUCKET_WORK + FEW};
    if (deal_in_parts(&sorting, count, parts, job)) {
        for (size_t bucket = 0, start = 0; start < count; start = sorting.ends[bucket++])
            if (sorting.ends[bucket] - start > sorting.largest)
                sort_in_parts(spare + start, items + start, sorting.ends[bucket] - start, job);
        job_split_range(job, count, count * BUCKET_WORK, finish_buckets, &sorting);
    }
    memory_free(sorting.shares);
}

void radix_sort_with(struct sort_item *items, struct sort_item *spare, size_t count, struct job *job)
{
    if (count <= FEW)
        insert_all(items, items, count, job);
    else
        sort_in_parts(items, spare, count, job);
}

void radix_sort(struct sort_item *items, size_t count, struct job *job)
{
    struct sort_item *spare = count > FEW ? memory_allocate(count * sizeof *spare) : NULL;
    radix_sort_with(items, spare, count, job);
    memory_free(spare);
}
