/* Runs of consecutive keys, unpacked for algebra.
 *
 * The runs of a list ascend and do not overlap, but one may begin right after another. No run crosses the end
 * of a bucket, so a list can be cut at any bucket without cutting a run. */
#pragma once

#include "base/macros.h"
#include "structures/integers/bucket.h"

struct run {
    uint64_t first, last;
};

/* In a list of *singles*, where every run is one key, both arrays may be the same. Whatever writes a run
 * writes both its ends, and so needs no case for that. */
struct runs {
    uint64_t *firsts, *lasts;
    size_t size;
};

static inline struct runs runs_of_keys(uint64_t *keys, size_t count)
{
    return (struct runs){keys, keys, count};
}

static inline bool runs_are_singles(struct runs runs)
{
    return runs.firsts == runs.lasts;
}

static inline struct runs runs_slice(struct runs runs, size_t from, size_t to)
{
    return (struct runs){runs.firsts + from, runs.lasts + from, to - from};
}

static inline void runs_push(struct runs *runs, struct run run)
{
    runs->firsts[runs->size] = run.first;
    runs->lasts[runs->size++] = run.last;
}

/* Whether a run that ends at `last` could go on with `first`. */
static inline bool run_continues(uint64_t last, uint64_t first)
{
    return (last + 1 == first) & (first % BITMAP_BITS != 0);
}

/* How many keys they hold. */
size_t runs_count(struct runs runs);
/* The first index from `from` on whose run ends at `key` or later, or the size. */
size_t runs_search(struct runs runs, size_t from, uint64_t key);
/* The same for a run that begins above `key`. */
size_t runs_search_above(struct runs runs, size_t from, uint64_t key);
/* Writes all their keys. */
void runs_list_keys(struct runs runs, uint64_t *keys);
/* Sets the bit `key - base` for each key. */
void runs_mark(struct runs runs, uint64_t base, uint64_t *words);

/* The rest append to `result`, which has room for all runs of the operands and one more. It may be a list of
 * singles if what it gets can only be singles. */

/* These two take runs that follow those of `result`. The second joins those that touch, so it cannot make
 * singles. */
void runs_append(struct runs *result, struct runs runs);
void runs_join(struct runs *result, struct runs runs);
void runs_intersect(struct runs *result, struct runs left, struct runs right);
void runs_unite(struct runs *result, struct runs left, struct runs right);
void runs_subtract(struct runs *result, struct runs left, struct runs right);
/* The keys that the bitmap of their bucket has too, as singles. `result` needs room for all keys of `runs`,
 * or all of the bitmap, and one more. */
void runs_intersect_bitmap(struct runs *result, struct runs runs, const uint64_t *bitmap);
