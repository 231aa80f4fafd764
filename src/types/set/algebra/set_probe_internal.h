/* Asks about members in any order, where a walk needs the order of their keys.
 *
 * A *probe* is a few members that are looked up together, so that their cache misses overlap. A *mask* has a
 * bit for each of them. Nothing here changes a plan, so any thread may ask about one, with a walker of its
 * own that needs no tree. */
#pragma once

#include "types/set/algebra/set_algebra_internal.h"
#include "types/zset/zset.h"

enum {
    PROBE_SIZE = TEXT_BATCH
};

/* It starts with the members' keys or their texts, and gets the others when something needs them. */
struct set_probe {
    size_t count;
    bool has_keys, has_texts;
    /* If they were read from a sorted set: its identity, and the rank of the first. Otherwise NULL. */
    const void *source;
    uint64_t rank;
    enum zset_direction direction;
    uint64_t keys[PROBE_SIZE];
    struct text_batch members;
};

/* A walker for a part that only probes or reads leaves. It is for walker_free. */
static inline struct set_walker walker_for_part(const struct set_algebra *algebra, struct job *job)
{
    return (struct set_walker){.texts = &algebra->texts, .kernel = kernel_fastest(), .job = job};
}

/* set_probe.c */

static inline uint32_t probe_all(const struct set_probe *probe)
{
    return (uint32_t)(((uint64_t)1 << probe->count) - 1);
}

/* The keys ascend. */
void probe_fill(struct set_probe *probe, const uint64_t *keys, size_t count);
const uint64_t *probe_keys(struct set_walker *walker, struct set_probe *probe);
const struct slice *probe_texts(struct set_walker *walker, struct set_probe *probe);

struct probe_reader {
    const struct value *input;
    uint64_t rank, left;
    union {
        struct zset_iterator sorted;
        struct set_iterator plain;
    };
};

/* For `count` members from the one at `rank` on. A plain set is read whole, and ascending. */
void probe_reader_start(struct probe_reader *reader, const struct value *input, uint64_t rank, uint64_t count,
                        enum zset_direction direction);
/* False at the end. */
bool probe_read(struct set_walker *walker, struct probe_reader *reader, struct set_probe *probe);
/* The score of one member of the probe that it has just read. That is 1 in a plain set. */
double probe_reader_score(const struct probe_reader *reader, const struct set_probe *probe, size_t index);

/* These return the mask of the asked members that it has. The node may be NULL. */
uint32_t probe_leaf(struct set_walker *walker, const struct set_leaf *leaf, struct set_probe *probe,
                    uint32_t asked);
uint32_t probe_node(struct set_walker *walker, const struct set_node *node, struct set_probe *probe,
                    uint32_t asked);
/* The same for an input that comes without keys, which also gives their scores. */
uint32_t probe_scores(struct set_walker *walker, const struct value *input, struct set_probe *probe,
                      uint32_t asked, double *scores);

/* set_sieve.c. A *sieve* goes through a range of a sorted set in order, and passes on what a test lets
 * through. */

typedef uint32_t probe_test(struct set_walker *walker, const void *subject, struct set_probe *probe);

struct set_sieve {
    const struct value *zset;
    enum zset_direction direction;
    uint64_t first_rank, count; /* the lowest rank, in either direction */
    probe_test *test;           /* may run on any thread */
    const void *subject;
    uint64_t offset, limit; /* it visits the members that it finds from the first of those up to the second */
    zset_visitor *visit;    /* may be NULL */
    void *context;

    uint64_t tested, found; /* so far */
};

static inline bool sieve_has_ended(const struct set_sieve *sieve)
{
    return sieve->found == sieve->limit || sieve->tested == sieve->count;
}

/* Tests up to so many more members. */
void sieve_run(struct set_algebra *algebra, struct set_sieve *sieve, uint64_t most);

/* set_stream_visits.c */

static inline bool algebra_is_one_stream(const struct set_algebra *algebra)
{
    return algebra->stream_count && algebra->whole->leaf;
}

/* set_algebra_visit_ranks, for a plan that is one stream. */
void stream_visit_ranks(struct set_algebra *algebra, const uint64_t *ranks, size_t count, set_visitor *visit,
                        void *context);
/* Visits the members of the result that its walk leaves out, up to a limit, and returns how many. The visitor
 * may be NULL. */
uint64_t streams_visit(struct set_algebra *algebra, uint64_t limit, set_visitor *visit, void *context);
