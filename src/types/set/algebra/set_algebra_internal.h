/* The insides of set algebra, for its own files.
 *
 * Every member is a 64-bit key here, whether it is an integer or a string. The plan is a binary tree. A leaf
 * either generates members or only filters those of others. A member's *position* is its key's bucket.
 * Evaluation takes one window of positions at a time, about a page wide, and passes its members up the tree
 * in blocks. Heavy work is split into ranges of positions. A *small* plan, of a few flat sets, needs no
 * windows: its whole result is one block.
 *
 * A sorted set is not in the order of keys. So it is either *listed*, which sorts its members' keys in an
 * array, or asked member by member, or it is a *stream* (set_streams.c). */
#pragma once

#include "base/buffer.h"
#include "base/work.h"
#include "types/set/algebra/set_algebra.h"
#include "types/set/set_texts_internal.h"

#define POSITION_END UINT64_MAX
#define POSITION_LIMIT ((uint64_t)1 << (64 - BITMAP_SHIFT))

enum {
    /* In job_spend's units: visiting a node, and one pass over a bitmap. */
    SET_NODE_WORK = 2,
    SET_BITMAP_WORK = 12,
    /* From so many members in a bucket, marking them in a bitmap costs less than testing each in one. */
    SET_DENSE_MEMBERS = 256,
    /* With fewer runs in a bucket, merging many leaves costs less than clearing and reading a bitmap. */
    SET_GATHERED_BUCKET_RUNS = 6,
    SET_MOST_STREAMS = 4,
};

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

enum block_form {
    BLOCK_RUNS,
    BLOCK_BITMAP,  /* its window is one bucket */
    BLOCK_MATCHED, /* the same in the compact form that the kernel's `match` makes */
    BLOCK_PAGE,    /* a whole page of an input, which is not unpacked unless something needs that */
};

/* Members of one window, in order. All zeros is an empty block. */
struct set_block {
    size_t count;
    enum block_form form;
    union {
        struct runs runs;
        struct {
            const uint64_t *words;
            uint64_t base;
        } bitmap;
        const struct page *page;
    };
    struct set_scratch *scratch; /* NULL if it lies elsewhere */
};

/* An input in a form that can be walked in order. */
struct set_keys {
    const struct integers *set; /* or else the layout holds everything */
    struct integers_layout flat;
};

struct set_leaf {
    const struct value *input;
    uint64_t count;
    uint64_t first_rank; /* of a sorted set, of which the leaf may be only a range */
    bool has_keys;       /* or else the input is asked member by member */
    struct set_keys keys;
    struct integers_reader reader; /* all that a walk changes */
};

/* The members of a union of many leaves at the positions from `from` up to `to`, as bitmaps. The leaves may
 * have passed them. */
struct set_stretch {
    size_t leaves;
    uint64_t from, to;
    size_t buckets; /* that the next should have */
    struct set_scratch *scratch;
};

/* A *threshold* has the members that `least` of its operands have. All but `least` - 1 of those lie on its
 * left, so every such member is there. It thus moves as a difference does, which is its operation. */
struct set_node {
    struct set_leaf *leaf; /* or else an operator */
    uint8_t operation;     /* enum set_operator */
    bool is_fork;          /* it only leads to the operands of a threshold, and moves as a union */
    uint16_t height;       /* 0 for a leaf */
    uint32_t least;        /* 0 unless it is a threshold */
    struct set_node *left, *right;
    uint64_t size;               /* no result is larger */
    uint64_t next;               /* no member that is still to come has a lower position */
    struct set_stretch *stretch; /* only at the top of a union of many leaves */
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

    bool is_small;
    struct runs whole; /* the result of a small plan, once that is prepared */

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
    struct buffer *kept;            /* in a part: takes the keys, in place of the visitor */
    const bool *stops;              /* optional, and only in the job itself */
    set_batch_visitor *visit_batch; /* optional, in place of `visit` */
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
    bool is_brief;
};

struct set_algebra {
    struct set_walker walker; /* its arena holds the plan too, this struct included */
    struct set_texts texts;
    struct set_node *whole; /* the walker's root, before the streams were taken out */
    const struct set_leaf *streams[SET_MOST_STREAMS];
    size_t stream_count;
    uint64_t walked_count; /* of the last count without a limit, the members that no stream brought */
    uint64_t wanted;       /* no evaluation goes past so many members */
    bool has_sorted_sets;
    uint64_t member_count, keyless_count; /* of all leaves, and of those that come without keys */
    bool needs_windows;                   /* some input is paged or sorted, or it has a threshold */
    bool is_union;                        /* it has no other operator */
    bool is_prepared;
    bool has_lookups; /* some leaf has no keys */
    /* Those whose inputs were read as texts, by open addressing. NULL until there is one. */
    const struct set_leaf **read_leaves;
    struct set_parts counted; /* of a count without a limit, if that was split */
    const bool *stops;
    set_batch_visitor *visit_batch;
};

static inline void walker_spend(struct set_walker *walker, size_t work)
{
    walker->spent += work;
    job_spend(walker->job, work);
}

/* The walker may lie in its own arena. */
static inline void walker_free(struct set_walker *walker)
{
    struct arena arena = walker->arena;
    arena_free(&arena);
}

static inline bool operator_is_additive(enum set_operator operation)
{
    return operation == SET_UNION || operation == SET_SYMMETRIC_DIFFERENCE;
}

/* Whether both operands generate, if the node does. */
static inline bool node_is_additive(const struct set_node *node)
{
    return operator_is_additive(node->operation);
}

static inline const void *input_identity(const struct value *input)
{
    return input->object ? (const void *)input->object : input->flat.data;
}

/* Makes a leaf of a whole input, but for its reader. */
static inline void leaf_open(struct set_leaf *leaf, const struct value *input)
{
    leaf->input = input;
    leaf->first_rank = 0;
    leaf->keys.set = NULL;
    leaf->keys.flat.size = 0;
    if (input->type == VALUE_SET && input->encoding == SET_INTSET) {
        leaf->keys.flat = intset_layout(input->flat);
        leaf->count = leaf->keys.flat.count;
        leaf->has_keys = set_intset_has_own_keys(&leaf->keys.flat);
    } else {
        leaf->count = value_count(input);
        leaf->has_keys = input->type == VALUE_SET && input->encoding == SET_TABLE;
        if (leaf->has_keys)
            leaf->keys.set = &set_table_of(input)->integers;
    }
}

/* Makes the plan's keys fit those of a leaf that was just opened. */
static inline void algebra_note_texts(struct set_algebra *algebra, const struct set_leaf *leaf)
{
    const struct value *input = leaf->input;
    if (leaf->keys.set && set_uses_dictionary(input))
        algebra->texts.dictionary = algebra->texts.space->dictionary;
    algebra->texts.reads_unpacked |=
        algebra->texts.dictionary ||
        (!leaf->has_keys && !(input->type == VALUE_SET && input->encoding == SET_PACKED));
}

/* The first and the last key of the buckets that a leaf with keys has members in. */
static inline struct run leaf_range(const struct set_leaf *leaf)
{
    return leaf->keys.set
               ? integers_range(leaf->keys.set)
               : (struct run){integers_layout_low(&leaf->keys.flat), integers_layout_high(&leaf->keys.flat)};
}

/* About how many runs a leaf with keys takes as long to read as. */
static inline uint64_t leaf_weight(const struct set_leaf *leaf)
{
    return leaf->keys.set ? integers_weight(leaf->keys.set) : leaf->keys.flat.size;
}

/* set_nodes.c. NULL stands for an empty result. */

struct set_node *node_create(struct set_walker *walker, uint64_t size);
struct set_node *node_join(struct set_walker *walker, enum set_operator operation, struct set_node *left,
                           struct set_node *right);
/* An operator like another, over other operands. */
struct set_node *node_rejoin(struct set_walker *walker, const struct set_node *model, struct set_node *left,
                             struct set_node *right);
/* Both may reorder the operands. */
struct set_node *node_combine(struct set_walker *walker, enum set_operator operation,
                              struct set_node **operands, size_t count);
struct set_node *node_threshold(struct set_walker *walker, uint32_t least, struct set_node **operands,
                                size_t count);

static inline uint64_t node_size(const struct set_node *node)
{
    return node ? node->size : 0;
}

/* set_streams.c */

/* Chooses the streams of a new plan, and takes them out of its walker's tree. */
void algebra_find_streams(struct set_algebra *algebra);

/* set_plan.c */

/* For a new plan of which only the members that these inputs have matter. If those are few, it becomes its
 * intersection with their union. */
void algebra_narrow(struct set_algebra *algebra, const struct value *inputs, size_t count);
/* Gives the leaves their keys, or evaluates a small plan, once. */
void algebra_prepare(struct set_algebra *algebra);
/* Another walker of a prepared plan. It reads nothing of the first that a walk changes. */
struct set_walker *walker_copy(const struct set_walker *first, struct job *job);

/* set_walk.c */

/* It only borrows the block, and returns whether the walk goes on. */
typedef bool set_sink(struct set_walker *walker, void *context, const struct set_block *block);
/* Hands the blocks of the result in a range to `sink`, and leaves in the range what it has not walked. That
 * is nothing, unless it has spent `most_work` or its part breaks off. A range that lies after the walker's
 * last one needs no fresh start. */
void walker_walk(struct set_walker *walker, struct set_range *range, uint64_t most_work, set_sink *sink,
                 void *context);

/* set_tally.c. Counts how many operands of a threshold have each member of one window. */

struct set_tally {
    uint32_t least;
    struct set_block candidates;
    struct set_scratch *counters;
    size_t planes; /* of bitmaps that hold one bit of each counter; 0 if each candidate has a number */
    struct set_block reached;
    /* Without planes, until it is closed: keys in no order, each with a count. */
    struct set_scratch *nominees;
    size_t nominee_count;
};

/* Its candidates are those of a block, which it takes over, and which is open. */
struct set_tally tally_among(struct set_walker *walker, uint32_t least, struct set_block block,
                             bool is_bucket);
/* Its candidates are the members of all blocks that it gets before tally_close. */
struct set_tally tally_open(struct set_walker *walker, uint32_t least, uint64_t low, uint64_t high);
void tally_nominate(struct set_walker *walker, struct set_tally *tally, struct set_block block);
void tally_close(struct set_walker *walker, struct set_tally *tally);
/* The block has only candidates. */
void tally_count(struct set_walker *walker, struct set_tally *tally, struct set_block block);
struct set_block tally_finish(struct set_walker *walker, struct set_tally *tally);

/* set_small.c */

/* Works out the whole result of a small plan. */
void algebra_evaluate_small(struct set_algebra *algebra);
/* Hands the part of that which lies in a range to `sink`. */
void small_walk(struct set_walker *walker, struct set_range range, set_sink *sink, void *context);
/* Makes an empty value that result, if it is an intset or a packed set as it stands. */
bool small_build(const struct set_algebra *algebra, struct value *empty);

/* set_split.c */

struct set_walk {
    set_sink *sink;
    void *context;
    size_t member_work; /* the sink's, for each member that it handles by itself */
    bool unpacks_bitmaps;
    bool makes_pages;
    const struct set_tour *tour; /* the sink's, if it has one */
    uint64_t from, to;           /* positions; a `to` of 0 is the end */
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

/* job_split for parts that read texts, and so need the dictionary frozen. */
void algebra_split_with_texts(struct set_algebra *algebra, size_t count, part_runner *run,
                              part_collector *collect, void *context);

/* set_leaf.c. All but the last read a leaf that has keys. It only moves forward. */

static inline uint64_t leaf_position(const struct set_leaf *leaf)
{
    return integers_reader_ended(&leaf->reader) ? POSITION_END
                                                : integers_reader_key(&leaf->reader) >> BITMAP_SHIFT;
}

/* Stands no further than its first member from a position on. */
void leaf_start(struct set_leaf *leaf, uint64_t position);
/* Moves to the first member from a position on, and returns that member's position. */
uint64_t leaf_seek(struct set_leaf *leaf, uint64_t position);
/* The last position that a window which starts at `low` may have, for this leaf's sake. */
uint64_t leaf_horizon(const struct set_leaf *leaf, uint64_t low, size_t quota);
bool leaf_has_long_runs(const struct set_leaf *leaf);
/* The members from the current one through the position `high`, of which there is one. It moves past them. */
struct set_block leaf_load(struct set_walker *walker, struct set_leaf *leaf, uint64_t high);
/* The members of some runs that the leaf has. */
struct set_block leaf_intersect(struct set_walker *walker, struct set_leaf *leaf, struct runs runs);

/* The members of a block that a leaf without keys has. It takes over the block. */
struct set_block leaf_look_up(struct set_walker *walker, const struct set_leaf *leaf, struct set_block block);

/* set_gather.c. These are for a node that has a stretch, and whose leaves have moved to its next position. */

/* Fills the stretch from that position on, and below `limit`. False if the members there are too sparse. */
bool gather_stretch(struct set_walker *walker, struct set_node *node, uint64_t limit);
/* The members at a position of the stretch. */
struct set_block gather_load(struct set_walker *walker, const struct set_stretch *stretch, uint64_t position);
/* The members at one position, for a node that filters. */
struct set_block gather_bucket(struct set_walker *walker, struct set_node *node, uint64_t position);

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

static inline bool block_is_bitmap(const struct set_block *block)
{
    return block->form == BLOCK_PAGE ? integers_layout_of(block->page).form != FORM_RUNS
                                     : block->form != BLOCK_RUNS;
}

/* For a block whose window is one bucket. */
static inline bool block_is_dense(const struct set_block *block)
{
    return block->count >= SET_DENSE_MEMBERS || block_is_bitmap(block);
}

/* Both are for the caller to fill and to count. */
struct set_block block_new_runs(struct set_walker *walker, size_t capacity, bool of_singles);
struct set_block block_new_bitmap(struct set_walker *walker, uint64_t base);
/* Makes room for more runs in a new block. One of singles was made with room for all that it can get. */
void block_reserve(struct set_walker *walker, struct set_block *block, size_t more);
struct set_block block_unpack(struct set_walker *walker, const struct integers_layout *layout, size_t from,
                              size_t to);
/* Turns any block into runs or a plain bitmap. */
struct set_block block_open(struct set_walker *walker, struct set_block block);
/* Turns any block into runs whose `firsts` are all its members. */
struct set_block block_to_keys(struct set_walker *walker, struct set_block block);
struct set_block block_combine(struct set_walker *walker, enum set_operator operation, struct set_block left,
                               struct set_block right);
