/* The insides of set algebra, for its own files.
 *
 * Every member is a 64-bit key here, whether it is an integer or a string. The plan is a binary tree. A leaf
 * either generates members or only filters those of others. A member's *position* is its key's bucket.
 * Evaluation takes one window of positions at a time, about a page wide, and passes its members up the tree
 * in blocks. Heavy work is split into ranges of positions. */
#pragma once

#include "base/buffer.h"
#include "base/work.h"
#include "types/set/set_algebra.h"
#include "types/set/set_texts_internal.h"

#define POSITION_END UINT64_MAX
#define POSITION_LIMIT ((uint64_t)1 << (64 - BITMAP_SHIFT))

struct set_range {
    uint64_t from, to; /* positions; the second is not included */
};

/* Reused from one window to the next. */
struct set_scratch {
    struct set_scratch *next_unused;
    size_t capacity;
    size_t references;
    uint64_t words[];
};

/* Members of one window, in order. All zeros is an empty block.
 *
 * - An array has their keys in `items`.
 * - A bitmap has its words in `items` and its base in `first`. Its window is one bucket. */
struct set_block {
    size_t count;
    const uint64_t *items;
    uint64_t first;
    bool is_bitmap;
    struct set_scratch *scratch; /* NULL if it lies in an input */
};

/* An input in a form that can be walked in order. */
struct set_source {
    const void *identity;          /* the input's object or bytes */
    const struct set_table *table; /* or else the layout holds everything */
    struct integers_layout integers;
};

struct set_leaf {
    const struct value *input;
    const struct set_source *source; /* NULL if the input is asked member by member */
    struct integers_iterator integers;
};

struct set_node {
    struct set_leaf *leaf; /* or else an operator */
    enum set_operator operation;
    struct set_node *left, *right;
    uint64_t size; /* no result is larger */
    uint64_t next; /* no member that is still to come has a lower position */
};

/* All that changes during an evaluation. Each part that is running has a walker to itself. */
struct set_walker {
    struct arena arena;
    const struct set_texts *texts;
    const struct kernel *kernel;
    struct job *job;
    uint64_t spent;

    struct set_node *root; /* NULL if the result is known to be empty */
    struct set_leaf *leaves;
    size_t leaf_count;
    struct set_scratch *unused;

    bool has_started;
    uint64_t place; /* the leaves have passed no member from here on */
    size_t quota;   /* about the most members that one leaf adds to a window */
    struct set_walker *next_idle;
};

/* What has become of the members of a result, or of a part's. */
struct set_tour {
    uint64_t passed; /* members of earlier blocks */
    uint64_t limit;
    const uint64_t *ranks; /* those still wanted; NULL for all */
    set_visitor *visit;
    void *context;
    struct buffer *kept; /* in a part: takes the keys, in place of the visitor */
    const bool *stops;   /* optional, and only in the job itself */
};

struct set_part {
    uint64_t first_place;
    struct set_range rest; /* still to be walked */
    struct set_tour tour;
    struct buffer output; /* keys to visit, or images of pages */
};

struct set_parts {
    struct set_part *items; /* for memory_free */
    size_t count;
};

struct set_algebra {
    struct set_walker walker; /* its arena holds the plan too, this struct included */
    struct set_texts texts;
    bool has_lookups;            /* some leaf has no source */
    struct set_source **sources; /* open addressing by identity; NULL until the first evaluation */
    size_t source_slots;
    struct set_parts counted; /* of a count without a limit, if that was split */
    const bool *stops;
};

static inline void walker_spend(struct set_walker *walker, size_t work)
{
    walker->spent += work;
    job_spend(walker->job, work);
}

/* Whether both operands generate, if the node does. */
static inline bool node_is_additive(const struct set_node *node)
{
    return node->operation == SET_UNION || node->operation == SET_SYMMETRIC_DIFFERENCE;
}

/* set_plan.c */

/* Gives the leaves their sources, once. */
void algebra_prepare(struct set_algebra *algebra);
/* Another walker of a prepared plan. It reads nothing of the first that a walk changes. */
struct set_walker *walker_copy(const struct set_walker *first, struct job *job);
void walker_free(struct set_walker *walker);

/* set_walk.c */

/* It only borrows the block, and returns whether the walk goes on. */
typedef bool set_sink(struct set_walker *walker, void *context, const struct set_block *block);
/* Hands the blocks of the result in a range to `sink`, and leaves in the range what it has not walked. That
 * is nothing, unless it has spent `most_work` or its part breaks off. A range that lies after the walker's
 * last one needs no fresh start. */
void walker_walk(struct set_walker *walker, struct set_range *range, uint64_t most_work, set_sink *sink,
                 void *context);

/* set_split.c */

struct set_walk {
    set_sink *sink;
    void *context;
    size_t member_work; /* the sink's, for each member that it handles by itself */
    bool unpacks_bitmaps;
    bool makes_pages;
    const struct set_tour *tour; /* the sink's, if it has one */
    uint64_t from;               /* the first position */
    bool for_reader;             /* its parts may have to wait for a slow client */
};

/* Walks the result in the job itself, and returns no parts. If that is heavy and the job splits its work, it
 * walks only the beginning. That is then the first part, with nothing left to walk. */
struct set_parts algebra_walk_or_cut(struct set_algebra *algebra, struct set_walk walk);

typedef void set_part_runner(struct set_walker *walker, void *context, struct set_part *part);
typedef bool set_part_collector(void *context, struct set_part *part, struct job *job);
/* job_split over the parts that have something left to walk. It frees their buffers. */
void algebra_split(struct set_algebra *algebra, struct set_parts parts, set_part_runner *run,
                   set_part_collector *collect, void *context);

/* set_leaf.c. These read a leaf that has a source. It only moves forward. */

void leaf_start(struct set_leaf *leaf);
/* Moves to the first member from a position on, and returns that member's position. */
uint64_t leaf_seek(struct set_leaf *leaf, uint64_t position);
/* The last position that a window which starts at `low` may have, for this leaf's sake. */
uint64_t leaf_horizon(const struct set_leaf *leaf, uint64_t low, size_t quota);
/* The members from the current one through the position `high`. */
struct set_block leaf_load(struct set_walker *walker, struct set_leaf *leaf, uint64_t high);
/* Marks the members of an array that the leaf has, and returns how many. */
size_t leaf_match(struct set_walker *walker, struct set_leaf *leaf, const struct set_block *block,
                  uint64_t *marks);

/* set_block.c. A call that takes a block by value takes over its reference. */

struct set_scratch *scratch_take(struct set_walker *walker, size_t size);
/* `scratch` may be NULL. */
void scratch_release(struct set_walker *walker, struct set_scratch *scratch);

static inline struct set_block block_share(const struct set_block *block)
{
    if (block->scratch)
        block->scratch->references++;
    return *block;
}

/* Leaves any block but a bitmap as it is. */
struct set_block block_to_array(struct set_walker *walker, struct set_block block);
/* Marks are a bit for each member of an array, in `words`. These start clear. */
struct set_scratch *marks_take(struct set_walker *walker, size_t count);

static inline size_t mark_if(uint64_t *marks, size_t index, bool condition)
{
    marks[index / 64] |= (uint64_t)condition << index % 64;
    return condition;
}

/* Marks the members of an array, from `from` up to `to`, that `other` has too, and returns how many.
 * Neither run is empty. */
size_t block_match(struct set_walker *walker, const struct set_block *block, size_t from, size_t to,
                   const struct set_block *other, uint64_t *marks);
/* The `marked` members of an array or, without `keep`, all the others. It releases the marks. */
struct set_block block_select(struct set_walker *walker, struct set_block block, struct set_scratch *marks,
                              size_t marked, bool keep);
struct set_block block_combine(struct set_walker *walker, enum set_operator operation, struct set_block left,
                               struct set_block right);
