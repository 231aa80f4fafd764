/* The insides of sorted-set algebra, for its own files. Inputs are read in batches, so that the cache misses
 * of a batch overlap. */
#pragma once

#include "types/set/set.h"
#include "types/zset/zset_algebra.h"

#include <math.h>

/* What its entries point at may last only until the next batch. */
struct member_batch {
    size_t count;
    struct draft_entry entries[ZSET_BATCH];
};

/* A bit for each member of a batch. */
typedef uint64_t member_mask;

static inline member_mask first_members(size_t count)
{
    return ((member_mask)1 << count) - 1;
}

/* Clears the lowest bit, and returns its index. */
static inline size_t take_first(member_mask *mask)
{
    size_t index = (size_t)__builtin_ctzll(*mask);
    *mask &= *mask - 1;
    return index;
}

static inline bool is_sorted_set(const struct zset_input *input)
{
    return input->value.type == VALUE_ZSET;
}

static inline double number_or_zero(double score)
{
    return isnan(score) ? 0 : score;
}

static inline double weighted(enum zset_aggregate aggregate, const struct zset_input *input, double score)
{
    return aggregate == AGGREGATE_COUNT ? input->weight : input->weight * score;
}

/* A `next` that is NaN leaves a minimum or maximum alone. */
static inline double combine(enum zset_aggregate aggregate, double so_far, double next)
{
    if (aggregate == AGGREGATE_MIN)
        return next < so_far ? next : so_far;
    if (aggregate == AGGREGATE_MAX)
        return next > so_far ? next : so_far;
    return number_or_zero(so_far + next);
}

/* zset_algebra_reader.c */

/* Members are compared as items, so only the index of a skiplist needs their member_hash. An *item hash*
 * takes a fraction of the time, as nothing is unpacked for it. It is keyed too, is never stored, and has the
 * tag of the member as its low byte. For a long member the two hashes are the same. */
enum hashing {
    ONLY_TAGS, /* enough for a flat set, and for building a result */
    ITEM_HASHES,
    MEMBER_HASHES,
};

struct input_reader {
    const struct zset_input *input;
    enum hashing hashing;
    bool packs_late; /* set it to get the members of a plain set as if they were long, until reader_pack */
    struct job *job;
    uint64_t left;
    struct member_batch batch;
    struct zset_iterator sorted;
    struct set_iterator plain;
    struct text_batch texts;
    struct text_room items[ZSET_BATCH];
};

/* For the ranks from `from` up to `to`. */
void reader_start(struct input_reader *reader, const struct zset_input *input, enum hashing hashing,
                  uint64_t from, uint64_t to, struct job *job);
/* Fills the batch. False at the end. */
bool reader_next(struct input_reader *reader);
/* For the members that are left in the batch. */
void reader_pack(struct input_reader *reader);
/* Gives the batch the scores with which its members enter a union or an intersection. */
void reader_weigh(struct input_reader *reader, enum zset_aggregate aggregate);
/* Of reading all of it. */
uint64_t reading_work(const struct zset_input *input);

/* zset_algebra_union.c */

/* The members of some inputs, in a draft in no order, with hash tables over its entries. */
struct gathering {
    struct zset_draft draft;
    enum zset_aggregate aggregate;
    enum hashing hashing;
    struct slot_table *tables; /* they share the range of hashes evenly */
    size_t table_count;
    size_t index_bits;           /* of a slot */
    uint8_t padding[CACHE_LINE]; /* the workers keep reading what is above, and changing what is below */
    atomic_size_t claimed;       /* entries that the tables have taken for their own use */
    uint8_t more_padding[CACHE_LINE];
};

/* `order` has at least one input, smallest first: its size as the key, and its index as the value. */
void gathering_fill(struct gathering *gathering, const struct zset_algebra *algebra,
                    const struct sort_item *order, size_t count, enum hashing hashing, struct job *job);
/* Which members of a batch were gathered, and the scores of those. For any thread. */
member_mask gathering_find(const struct gathering *gathering, const struct member_batch *batch,
                           double *scores);
/* Frees all but the draft, which is the caller's. */
struct zset_draft gathering_finish(struct gathering *gathering);
