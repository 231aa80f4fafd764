/* Cuts an evaluation into ranges of about equal work, and runs them as the parts of a job.
 *
 * Keys need not be spread evenly, so the cuts come from samples of the generating leaves:
 * one for each so much work. Only their page trees are read for that, and the pages that are sampled.
 *
 * A part takes over a walker that an earlier one has left. Parts start in order, so that walker only has to
 * move on, and a plan with thousands of leaves is set up once for each worker and not for each part. */
#include "base/memory.h"
#include "base/radix_sort.h"
#include "types/set/algebra/set_algebra_internal.h"

enum {
    SAMPLES_A_PART = 32,
    /* A split of less work than so many full parts is brief. */
    BRIEF_PARTS = 3,
    /* The job walks at least this share of a part by itself, so that light work is not even sampled. */
    BEGINNING_DIVISOR = 20,
    /* The workers wait meanwhile, so it is shorter if the walk must reach its end and has no reader to judge.
     */
    SHORT_BEGINNING_DIVISOR = 100,
    /* Sampling takes about a quarter of a unit of work for so many members. */
    SAMPLED_MEMBERS = 32,
    /* A limit that lies within so many beginnings is reached before sampling would have paid. */
    NEAR_LIMIT = 8,
    /* Each worker needs its own copy of the leaves, in one step. */
    MOST_LEAVES = 16384,
    BITMAP_MEMBERS = 100,      /* of an array, which cost as much as a bitmap does */
    PLAIN_BITMAP_COUNT = 2048, /* with fewer members, most bitmaps are compact */
    WINDOW_MEMBERS = 128,
    /* With fewer leaves, making a plain bitmap of the result costs less than handing its image over. */
    BITMAP_IMAGE_LEAVES = 32,
    /* The part that reaches a limit runs to its own end, so such parts are smaller. */
    LIMITED_PART_DIVISOR = 4,
    /* So that those which wait for a reader hold about a megabyte together. */
    READ_PART_DIVISOR = 12,
    /* That is worth its cost only if this share of the beginning's work went into the result's members. */
    DENSE_RESULT_DIVISOR = 4,
};

/* For one member of an array. */
#define LOAD_WORK 0.1
#define MATCH_WORK 0.25
#define MERGE_WORK 0.6
#define GATHER_WORK 0.1

struct sampler {
    struct job *job;
    uint64_t from; /* earlier places are done */
    struct set_walk walk;
    size_t bitmap_members; /* of an array, that a plain bitmap counts as */
    double step;           /* the mean work between samples */
    double due;            /* the work before the next */
    struct random random;
    struct sort_item *samples; /* with places as keys */
    size_t count;
    size_t capacity;
};

/* Takes the samples that fall on a run of members. Each call gives the index of one, until there is none. */
static bool next_sample(struct sampler *sampler, double work, size_t count, size_t *index)
{
    if (sampler->due >= work) {
        sampler->due -= work;
        return false;
    }
    *index = MIN((size_t)(sampler->due / work * (double)count), count - 1);
    /* Even steps could fall on the same spot of many inputs of one size. */
    sampler->due += sampler->step * (double)(64 + random_below(&sampler->random, 129)) / 128;
    return true;
}

static void add_sample(struct sampler *sampler, uint64_t place)
{
    job_spend(sampler->job, SET_LOOKUP_WORK);
    if (place < sampler->from || place >= sampler->walk.to)
        return;
    sampler->samples =
        memory_grow(sampler->samples, &sampler->capacity, sampler->count + 1, sizeof *sampler->samples);
    sampler->samples[sampler->count++] = (struct sort_item){.key = place};
}

/* Of a page, or else of flat keys. */
static void sample_page(struct sampler *sampler, const struct set_keys *keys, const struct page *page,
                        size_t count, bool is_bitmap, double member_work, bool is_gathered)
{
    double work = member_work * (double)(!is_bitmap                   ? count
                                         : count < PLAIN_BITMAP_COUNT ? BITMAP_MEMBERS
                                                                      : sampler->bitmap_members);
    if (!(is_bitmap || is_gathered) || sampler->walk.unpacks_bitmaps)
        work += (double)(sampler->walk.member_work * count);
    for (size_t index; next_sample(sampler, work, count, &index);) {
        struct integers_layout layout = page ? integers_layout_of(page) : keys->flat;
        add_sample(sampler, integers_layout_at(&layout, index) >> BITMAP_SHIFT);
    }
    job_spend(sampler->job, 1);
}

static void sample_keys(struct sampler *sampler, const struct set_keys *keys, double member_work,
                        bool is_gathered)
{
    if (!keys->set) {
        sample_page(sampler, keys, NULL, keys->flat.count, false, member_work, is_gathered);
        return;
    }
    struct page_tree_cursor at;
    const struct page_tree *tree = &keys->set->tree;
    for (bool more = page_tree_first(tree, &at); more; more = page_tree_next(tree, &at)) {
        /* A guess, which also takes long runs for a bitmap: they cost no more. */
        bool is_bitmap =
            at.count > INTEGERS_PAGE_RUNS || page_tree_next_key(tree, &at) - at.key == BITMAP_BITS;
        sample_page(sampler, keys, at.page, at.count, is_bitmap, member_work, is_gathered);
    }
}

/* Of asking a node about that many members. A small leaf is asked only in the windows where it has some. */
static double filter_work(const struct set_node *node, uint64_t members, struct job *job)
{
    job_spend(job, 1);
    if (!node->leaf)
        return filter_work(node->left, members, job) + filter_work(node->right, members, job);
    if (!node->leaf->has_keys)
        return (double)(members * SET_LOOKUP_WORK);
    return MATCH_WORK * (double)MIN(members, node->size * WINDOW_MEMBERS) +
           MIN(LOAD_WORK * (double)node->size, (double)(members * SET_LOOKUP_WORK));
}

/* Whether the beginning of the walk has found the members of a union dense enough to gather. */
static bool has_gathered(const struct set_node *node)
{
    return node->stretch && node->stretch->to > 0;
}

/* `member_work` is what the nodes above do for each of this one's members. */
static void sample(struct sampler *sampler, const struct set_node *node, double member_work, bool is_gathered)
{
    if (node->leaf) {
        sample_keys(sampler, &node->leaf->keys, member_work + LOAD_WORK, is_gathered);
    } else if (node_is_additive(node)) {
        member_work += is_gathered ? 0 : has_gathered(node) ? GATHER_WORK : MERGE_WORK;
        sample(sampler, node->left, member_work, is_gathered || has_gathered(node));
        sample(sampler, node->right, member_work, is_gathered || has_gathered(node));
    } else {
        double work = filter_work(node->right, node->size, sampler->job);
        sample(sampler, node->left, member_work + work / (double)node->size, false);
    }
}

static void add_part(struct set_parts *parts, uint64_t from, uint64_t to)
{
    parts->items[parts->count++] = (struct set_part){from, .rest = {from, to}};
}

static bool is_limited(struct set_walk walk)
{
    return walk.tour && walk.tour->limit != SET_NO_LIMIT;
}

static size_t part_divisor(struct set_walk walk, uint64_t beginning)
{
    if (walk.for_reader && walk.tour->passed * walk.member_work >= beginning / DENSE_RESULT_DIVISOR)
        return READ_PART_DIVISOR;
    return is_limited(walk) ? LIMITED_PART_DIVISOR : 1;
}

static struct set_parts cut(const struct set_walker *walker, uint64_t from, struct set_walk walk,
                            size_t divisor)
{
    struct job *job = walker->job;
    double step = (double)job_part_work(job) / SAMPLES_A_PART;
    size_t bitmap_members =
        walk.makes_pages && walker->leaf_count < BITMAP_IMAGE_LEAVES ? 0 : BITMAP_MEMBERS / 2;
    struct sampler sampler = {job, from, walk, bitmap_members, step, step / 2, .random = random_seeded(0)};
    sample(&sampler, walker->root, 0, false);
    uint64_t work = (uint64_t)(step * (double)sampler.count);
    /* Each part of a gathering union visits every leaf, which takes longer than a little work saves. */
    bool is_slight = has_gathered(walker->root) && work < job_part_work(job) && divisor == 1;
    size_t count = is_slight ? 0 : job_part_count(job, work) * divisor;
    struct set_parts parts = {.is_brief = work < BRIEF_PARTS * job_part_work(job)};
    /* Whoever ends first waits for the last part, which is then much of the time. */
    if (work < job_part_work(job) && divisor == 1)
        count *= 2;
    if (count) {
        radix_sort(sampler.samples, sampler.count, job);
        parts.items = memory_allocate((1 + count) * sizeof *parts.items);
        parts.items[parts.count++] = (struct set_part){.rest = {from, from}};
        for (size_t part = 1; part <= count; part++) {
            uint64_t to =
                part < count ? sampler.samples[part_start(sampler.count, count, part)].key : walk.to;
            if (to > from)
                add_part(&parts, from, to);
            from = to;
            job_spend(job, SET_PASS_WORK);
        }
    }
    memory_free(sampler.samples);
    return parts;
}

struct set_parts algebra_walk_or_cut(struct set_algebra *algebra, struct set_walk walk)
{
    struct set_walker *walker = &algebra->walker;
    struct set_parts parts = {0};
    if (!walker->root)
        return parts;
    algebra_prepare(algebra);
    walk.to = walk.to ? walk.to : POSITION_LIMIT;
    struct set_range rest = {walk.from, walk.to};
    if (job_may_split(walker->job) && walker->leaf_count <= MOST_LEAVES) {
        /* A walk that may end at any time does not begin with sampling that would cost more than itself. */
        uint64_t divisor = is_limited(walk) || walk.for_reader ? BEGINNING_DIVISOR : SHORT_BEGINNING_DIVISOR;
        uint64_t beginning = job_part_work(walker->job) / divisor +
                             (is_limited(walk) ? walker->root->size / SAMPLED_MEMBERS : 0);
        walker_walk(walker, &rest, beginning, walk.sink, walk.context);
        if (is_limited(walk) && walk.tour->passed >= walk.tour->limit / NEAR_LIMIT)
            walker_walk(walker, &rest, NEAR_LIMIT * beginning, walk.sink, walk.context);
        if (rest.from < rest.to)
            parts = cut(walker, rest.from, walk, part_divisor(walk, beginning));
    }
    if (!parts.count)
        walker_walk(walker, &rest, UINT64_MAX, walk.sink, walk.context);
    return parts;
}

struct set_split {
    const struct set_walker *first;
    struct job *job;
    struct set_part *parts;
    set_part_runner *run;
    set_part_collector *collect;
    void *context;
    pthread_mutex_t mutex; /* for what follows */
    struct set_walker *idle;
    struct buffer *outputs; /* that were emptied. Fresh memory would cost a page fault every few pages. */
    size_t output_count;
};

/* The idle walker that has come nearest to a place, if any has not passed it. */
static struct set_walker *take_walker(struct set_split *split, uint64_t place)
{
    struct set_walker **best = &split->idle;
    for (struct set_walker **link = best; *link; link = &(*link)->next_idle)
        if (place - (*link)->place < place - (*best)->place)
            best = link;
    struct set_walker *walker = *best;
    if (walker)
        *best = walker->next_idle;
    return walker;
}

static void run_part(void *context, size_t number, struct job *job)
{
    struct set_split *split = context;
    /* A copy, as its neighbours share its cache lines. */
    struct set_part part = split->parts[number];
    if (part.rest.from == part.rest.to)
        return;
    pthread_mutex_lock(&split->mutex);
    struct set_walker *walker = take_walker(split, part.rest.from);
    if (split->output_count)
        part.output = split->outputs[--split->output_count];
    pthread_mutex_unlock(&split->mutex);
    if (!walker)
        walker = walker_copy(split->first, job);

    walker->job = job;
    split->run(walker, split->context, &part);
    split->parts[number] = part;

    pthread_mutex_lock(&split->mutex);
    walker->next_idle = split->idle;
    split->idle = walker;
    pthread_mutex_unlock(&split->mutex);
}

static bool collect_part(void *context, size_t number)
{
    struct set_split *split = context;
    struct set_part *part = &split->parts[number];
    bool goes_on = split->collect(split->context, part, split->job);
    part->output.size = 0;
    pthread_mutex_lock(&split->mutex);
    if (part->output.data)
        split->outputs[split->output_count++] = part->output;
    pthread_mutex_unlock(&split->mutex);
    part->output = (struct buffer){0};
    return goes_on;
}

static void free_output(struct buffer *output, struct job *job)
{
    job_spend(job, 1 + work_of_bytes(output->capacity));
    buffer_free(output);
}

void algebra_split_with_texts(struct set_algebra *algebra, size_t count, part_runner *run,
                              part_collector *collect, void *context)
{
    struct set_texts *texts = &algebra->texts;
    struct job *job = algebra->walker.job;
    if (!texts->dictionary) {
        job_split(job, count, run, collect, context);
        return;
    }
    struct frozen_space frozen = value_space_freeze(texts->space);
    texts->dictionary = frozen.space.dictionary;
    job_split(job, count, run, collect, context);
    texts->dictionary = texts->space->dictionary;
    value_space_thaw(&frozen, job);
}

void algebra_split(struct set_algebra *algebra, struct set_parts parts, set_part_runner *run,
                   set_part_collector *collect, void *context)
{
    if (!parts.count)
        return;
    struct set_walker *first = &algebra->walker;
    struct set_split split = {first,
                              first->job,
                              parts.items,
                              run,
                              collect,
                              context,
                              PTHREAD_MUTEX_INITIALIZER,
                              .idle = first,
                              .outputs = memory_allocate(parts.count * sizeof *split.outputs)};
    first->next_idle = NULL;
    /* A worker reads texts only to look them up in a leaf that has no keys. */
    if (algebra->has_lookups)
        algebra_split_with_texts(algebra, parts.count, run_part, collect ? collect_part : NULL, &split);
    else
        (parts.is_brief ? job_split_brief : job_split)(split.job, parts.count, run_part,
                                                       collect ? collect_part : NULL, &split);
    first->job = split.job;
    for (struct set_walker *walker = split.idle, *next; walker; walker = next) {
        next = walker->next_idle;
        if (walker == first)
            continue;
        first->spent += walker->spent;
        walker_free(walker);
    }
    for (size_t i = 0; i < parts.count; i++)
        free_output(&parts.items[i].output, split.job);
    while (split.output_count)
        free_output(&split.outputs[--split.output_count], split.job);
    memory_free(split.outputs);
}
