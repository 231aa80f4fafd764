/* The result of a sorted-set operation before it is stored or sent: entries gathered in any order,
 * sorted once, and then built into a value in bulk. Members are borrowed from the inputs where they
 * can be. A draft that has only `job` set is empty. */
#pragma once

#include "base/prefetch.h"
#include "base/radix_sort.h"
#include "types/zset/zset.h"

struct draft_entry {
    const uint8_t *data;
    uint32_t size;
    uint32_t hash; /* member_hash */
    double score;
};

struct zset_draft {
    struct job *job;
    struct draft_entry *entries;
    size_t count;
    size_t capacity;
    struct sort_item *order; /* once sorted, the index of the entry at each rank is a value here */
    struct draft_text *texts;
};

static inline struct slice draft_member(const struct draft_entry *entry)
{
    return slice_of(entry->data, entry->size);
}

/* Even a short member often lies in two cache lines. */
static inline void draft_prefetch_member(const struct draft_entry *entry)
{
    prefetch_line(entry->data);
    prefetch_line(entry->data + MIN(entry->size, CACHE_LINE));
}

/* Makes room for so many entries in all. */
void zset_draft_reserve(struct zset_draft *draft, size_t capacity);
/* Makes room for so many more, and some to spare. */
void zset_draft_make_room(struct zset_draft *draft, size_t more);

/* The member must be new, and last as long as the draft. */
static inline void zset_draft_add(struct zset_draft *draft, struct slice member, uint32_t hash, double score)
{
    if (draft->count == draft->capacity)
        zset_draft_make_room(draft, 1);
    draft->entries[draft->count++] = (struct draft_entry){member.data, (uint32_t)member.size, hash, score};
}

/* A copy that lasts as long as the draft. */
struct slice zset_draft_keep(struct zset_draft *draft, struct slice member);

/* Moves the entries and the copies of another draft to the end of this one, and leaves the other empty. */
void zset_draft_absorb(struct zset_draft *draft, struct zset_draft *other);

/* Needed once, unless the entries were added in order. None may be added afterwards. */
void zset_draft_sort(struct zset_draft *draft);

/* For a pass in the order of ranks, which it prefetches for. */
const struct draft_entry *zset_draft_at(const struct zset_draft *draft, size_t rank);

/* An owning value with the draft's entries. */
struct value zset_draft_build(const struct zset_draft *draft, struct value_space *space);
void zset_draft_free(struct zset_draft *draft);

/* An owning value with `count` members of another from rank `first` on. */
struct value zset_copy_ranks(const struct value *zset, uint64_t first, uint64_t count, struct job *job);
