/* The result of a sorted-set operation before it is stored or sent: entries gathered in any order,
 * sorted once, and then built into a value in bulk. Members that lie in overflow pages are
 * borrowed from the inputs. A draft that has only `job` set is empty. */
#pragma once

#include "base/radix_sort.h"
#include "types/zset/zset.h"
#include "types/zset/zset_draft_entry_internal.h"

struct zset_draft {
    struct job *job;
    struct draft_entry *entries; /* in `block`, where none lies across two cache lines */
    void *block;
    size_t count;
    size_t capacity;
    /* Twice as many items as there are entries. Fresh memory is much of the cost of a large result, so
     * sorting and building share it. */
    struct sort_item *scratch;
    struct sort_item *order; /* once sorted, its second half: the values are the entries' indexes, by rank */
    struct draft_text *texts;
    bool has_only_tags; /* the rest of an entry's hash is not that of its member */
};

/* As job_part_count. A draft that fits one core's cache is quicker to finish there than to share. */
static inline size_t draft_part_count(struct job *job, uint64_t work)
{
    enum {
        LEAST_PARTS = 4
    };
    return work < LEAST_PARTS * job_part_work(job) ? 0 : job_part_count(job, work);
}

/* Makes room for so many entries in all. */
void zset_draft_reserve(struct zset_draft *draft, size_t capacity);
/* Makes room for so many more, and some to spare. */
void zset_draft_make_room(struct zset_draft *draft, size_t more);

/* Points an entry at a copy of its member that lasts as long as the draft. */
void zset_draft_keep(struct zset_draft *draft, struct draft_entry *entry);

/* What the entry points at must last as long as the draft. */
static inline struct draft_entry *zset_draft_append(struct zset_draft *draft, const struct draft_entry *entry)
{
    if (draft->count == draft->capacity)
        zset_draft_make_room(draft, 1);
    draft->entries[draft->count] = *entry;
    return &draft->entries[draft->count++];
}

/* The member must be new. */
static inline void zset_draft_add(struct zset_draft *draft, const struct draft_entry *entry)
{
    struct draft_entry *added = zset_draft_append(draft, entry);
    if (draft_needs_copy(entry))
        zset_draft_keep(draft, added);
}

/* Moves the entries and the copies of another draft to the end of this one, and leaves the other empty. */
void zset_draft_absorb(struct zset_draft *draft, struct zset_draft *other);

/* For a draft that is complete. Takes its scratch from the entries of one that is then only to be freed. */
void zset_draft_reuse(struct zset_draft *draft, struct zset_draft *spent);

/* Allocates it the first time. */
struct sort_item *zset_draft_scratch(struct zset_draft *draft);

/* Needed once, unless the entries were added in order. None may be added afterwards. */
void zset_draft_sort(struct zset_draft *draft);

/* For a pass in the order of ranks, which it prefetches for. */
const struct draft_entry *zset_draft_at(const struct zset_draft *draft, size_t rank);

/* Unpacks the entries from a rank that exists on, as zset_read does. */
void zset_draft_read(const struct zset_draft *draft, size_t rank, struct text_batch *members, double *scores);

/* An owning value with the draft's entries. A draft that was sorted can then only be freed. */
struct value zset_draft_build(struct zset_draft *draft, struct value_space *space);
void zset_draft_free(struct zset_draft *draft);
