#include "base/memory.h"
#include "types/set/algebra/queries/set_queries_internal.h"

enum {
    /* A bitmap may take so many bits for each member, and more as long as it is small. */
    BITS_A_MEMBER = 256,
    SMALL_BITS_A_MEMBER = 8192,
    SMALL_BITS = 8 * MIB,
    SKETCH_BITS_A_MEMBER = 16,
    /* A key in a buffer that grows, and its share of a bitmap or a sketch. */
    KEY_SIZE = 2 * sizeof(uint64_t) + BITS_A_MEMBER / 8,
    /* The same for a member of a sorted set, which is also sorted and may be a stranger. */
    SORTED_MEMBER_SIZE = KEY_SIZE + 128,
    KEYS_PER_WORK = 8,
};

void algebra_admit_inputs(struct set_algebra *algebra, const struct value *inputs, size_t count)
{
    struct set_texts *texts = &algebra->texts;
    texts->reads_unpacked |= algebra->member_count > SELECTION_FEW_MEMBERS;
    for (size_t i = 0; i < count && !texts->dictionary; i++, job_spend(algebra->walker.job, 1)) {
        struct set_leaf leaf;
        leaf_open(&leaf, &inputs[i]);
        algebra_note_texts(algebra, &leaf);
    }
}

uint64_t selection_work(const struct set_algebra *algebra)
{
    return set_algebra_estimate(algebra, false);
}

/* Whole buckets that hold all the members of a prepared node. */
static struct run range_of(const struct set_node *node, struct job *job)
{
    job_spend(job, SET_NODE_WORK);
    if (node->leaf)
        return leaf_range(node->leaf);
    struct run left = range_of(node->left, job);
    if (!node_is_additive(node))
        return left;
    struct run right = range_of(node->right, job);
    return (struct run){MIN(left.first, right.first), MAX(left.last, right.last)};
}

static bool suits_bitmap(struct run range, uint64_t count)
{
    uint64_t span = range.last - range.first;
    return span / BITS_A_MEMBER < count || (span < SMALL_BITS && span / SMALL_BITS_A_MEMBER < count);
}

static void start_bitmap(struct set_selection *selection, struct run range, struct job *job)
{
    selection->low = range.first;
    selection->bits = range.last - range.first + 1;
    selection->words = memory_aligned(64, selection->bits / 8);
    job_zero(job, selection->words, selection->bits / 8);
}

/* Parts mark buckets of their own in the bitmap, or hand their keys over. */
struct filling {
    struct set_selection *selection;
    struct buffer *keys;
    uint64_t count;
};

static bool fill_block(struct set_walker *walker, void *context, const struct set_block *block)
{
    struct filling *filling = context;
    const struct set_selection *selection = filling->selection;
    struct set_block open = (selection->words ? block_open : block_to_keys)(walker, block_share(block));
    if (!selection->words)
        buffer_append(filling->keys, slice_of(open.runs.firsts, open.count * sizeof(uint64_t)));
    else if (open.form == BLOCK_RUNS)
        runs_mark(open.runs, selection->low, selection->words);
    else
        memcpy(selection->words + (open.bitmap.base - selection->low) / 64, open.bitmap.words, BITMAP_SIZE);
    walker_spend(walker, open.form == BLOCK_RUNS ? 1 + open.runs.size / KEYS_PER_WORK : SET_BITMAP_WORK / 2);
    filling->count += open.count;
    scratch_release(walker, open.scratch);
    return true;
}

static void fill_part(struct set_walker *walker, void *context, struct set_part *part)
{
    struct filling filling = {((const struct filling *)context)->selection, &part->output, 0};
    walker_walk(walker, &part->rest, UINT64_MAX, fill_block, &filling);
    part->tour.passed = filling.count;
}

static bool collect_keys(void *context, struct set_part *part, struct job *job)
{
    struct filling *filling = context;
    if (part->output.size)
        job_copy(job, buffer_extend(filling->keys, part->output.size), part->output.data, part->output.size);
    filling->count += part->tour.passed;
    part->tour.passed = 0;
    return true;
}

struct streaming {
    struct set_algebra *algebra;
    struct buffer *keys;
    struct buffer texts; /* slices of those that are not integers */
};

/* Texts get their keys only after the sieve, whose parts read the table of strangers. */
static void keep_member(void *context, struct slice member)
{
    struct streaming *streaming = context;
    uint64_t key;
    if (member_is_integer(member, &key)) {
        store_u64(buffer_extend(streaming->keys, sizeof key), key);
        return;
    }
    if (member.size <= TEXT_MAX_SIZE)
        member = arena_copy(&streaming->algebra->walker.arena, member);
    buffer_append(&streaming->texts, slice_of(&member, sizeof member));
}

static void add_streams(struct set_algebra *algebra, struct buffer *keys)
{
    struct set_walker *walker = &algebra->walker;
    struct streaming streaming = {.algebra = algebra, .keys = keys};
    streams_visit(algebra, SET_NO_LIMIT, keep_member, &streaming);
    const struct slice *texts = (const void *)streaming.texts.data;
    for (size_t done = 0, count = streaming.texts.size / sizeof *texts; done < count;
         done += DICTIONARY_BATCH) {
        size_t batch = MIN(count - done, DICTIONARY_BATCH);
        set_texts_add(&algebra->texts, texts + done, batch,
                      (void *)buffer_extend(keys, batch * sizeof(uint64_t)), &walker->arena, walker->job);
    }
    buffer_free(&streaming.texts);
    set_keys_sort((void *)keys->data, keys->size / sizeof(uint64_t), walker->job);
}

static uint64_t sketch_bit(const struct set_selection *selection, uint64_t key)
{
    return key * 0x9e3779b97f4a7c15 >> selection->sketch_shift;
}

/* Gives a selection that has only keys its bitmap or its sketch. */
static void index_keys(struct set_selection *selection, struct job *job)
{
    const uint64_t *keys = selection->keys;
    struct run range = {bucket_first(keys[0]), bucket_last(keys[selection->count - 1])};
    if (suits_bitmap(range, selection->count)) {
        start_bitmap(selection, range, job);
    } else {
        selection->sketch_shift = (unsigned)__builtin_clzll(selection->count * SKETCH_BITS_A_MEMBER | 63);
        size_t size = (UINT64_MAX >> selection->sketch_shift) / 8 + 1;
        selection->sketch = memory_allocate(size);
        job_zero(job, selection->sketch, size);
    }
    uint64_t *words = selection->words ? selection->words : selection->sketch;
    for (size_t i = 0; i < selection->count; i++, job_spend(job, 1)) {
        uint64_t bit = selection->words ? keys[i] - selection->low : sketch_bit(selection, keys[i]);
        words[bit / 64] |= (uint64_t)1 << bit % 64;
    }
}

bool selection_make(struct set_algebra *algebra, struct set_budget budget, struct set_selection *selection)
{
    struct set_walker *walker = &algebra->walker;
    *selection = (struct set_selection){0};
    /* All members of a union get keys anyway. */
    if (algebra->is_union) {
        walker->root = algebra->whole;
        algebra->stream_count = 0;
    }
    uint64_t streamed = node_size(algebra->whole) - node_size(walker->root);
    if (!budget_allows(budget, selection_work(algebra), set_algebra_listed(algebra) * SORTED_MEMBER_SIZE))
        return false;
    algebra_prepare(algebra);
    bool may_mark =
        node_size(walker->root) > SELECTION_FEW_MEMBERS && !walker->is_small && !algebra->stream_count;
    struct run range = may_mark ? range_of(walker->root, walker->job) : (struct run){0};
    bool marks = may_mark && suits_bitmap(range, walker->root->size);
    if (!budget_allows(budget, 0,
                       marks ? (range.last - range.first) / 8
                             : node_size(walker->root) * KEY_SIZE + streamed * SORTED_MEMBER_SIZE))
        return false;
    if (marks)
        start_bitmap(selection, range, walker->job);
    struct buffer keys = {0};
    struct filling filling = {selection, &keys, 0};
    struct set_parts parts = algebra_walk_or_cut(
        algebra, (struct set_walk){fill_block, &filling, .member_work = !marks, .unpacks_bitmaps = !marks});
    algebra_split(algebra, parts, fill_part, collect_keys, &filling);
    memory_free(parts.items);
    if (algebra->stream_count)
        add_streams(algebra, &keys);
    selection->count = marks ? filling.count : keys.size / sizeof(uint64_t);
    selection->keys = (void *)keys.data;
    if (!marks && selection->count > SELECTION_FEW_MEMBERS)
        index_keys(selection, walker->job);
    return true;
}

bool selection_list(struct set_walker *walker, struct set_budget budget, struct set_selection *selection)
{
    if (selection->keys)
        return true;
    size_t size = selection->count * sizeof *selection->keys;
    if (!budget_allows(budget, selection->count / KEYS_PER_WORK, size))
        return false;
    uint64_t *end = selection->keys = memory_allocate(size);
    for (uint64_t bit = 0; bit < selection->bits; bit += BITMAP_BITS) {
        size_t count = walker->kernel->count(selection->words + bit / 64);
        walker->kernel->extract(selection->words + bit / 64, selection->low + bit, end);
        end += count;
        walker_spend(walker, SET_BITMAP_WORK + count / KEYS_PER_WORK);
    }
    return true;
}

void selection_free(struct set_selection *selection)
{
    memory_free(selection->keys);
    memory_free(selection->words);
    memory_free(selection->sketch);
}

static bool lists_key(const struct set_selection *selection, uint64_t key)
{
    uint64_t bit = sketch_bit(selection, key);
    if (selection->sketch && !(selection->sketch[bit / 64] >> bit % 64 & 1))
        return false;
    size_t at = runs_search(runs_of_keys(selection->keys, selection->count), 0, key);
    return at < selection->count && selection->keys[at] == key;
}

uint32_t selection_test(struct set_walker *walker, const void *subject, struct set_probe *probe)
{
    const struct set_selection selection = *(const struct set_selection *)subject;
    const uint64_t *keys = probe_keys(walker, probe);
    uint32_t found = 0;
    if (selection.words) {
        for (size_t i = 0; i < probe->count; i++) {
            uint64_t bit = keys[i] - selection.low;
            if (bit < selection.bits)
                found |= (uint32_t)(selection.words[bit / 64] >> bit % 64 & 1) << i;
        }
        return found;
    }
    for (size_t i = 0; i < probe->count; i++)
        found |= (uint32_t)lists_key(&selection, keys[i]) << i;
    walker_spend(walker, probe->count / 2 + (size_t)__builtin_popcount(found) * SET_PASS_WORK);
    return found;
}
