#include "types/set/algebra/set_probe_internal.h"

#include "base/require.h"

#include <math.h>

enum {
    /* In job_spend's units, for one member. */
    TEXT_WORK = 2,
    KEY_WORK = 6,
    CONTAINS_WORK = 4,
    SCORE_WORK = 8,
    INTEGERS_PER_WORK = 4,
    /* A set with fewer pages is likely to be in a cache. */
    PREFETCHED_PAGES = 512,
};

#define FOR_EACH_BIT(index, mask)                                                                            \
    for (uint32_t rest_ = (mask), index; rest_ && ((index) = (uint32_t)__builtin_ctz(rest_), true);          \
         rest_ &= rest_ - 1)

void probe_fill(struct set_probe *probe, const uint64_t *keys, size_t count)
{
    probe->count = count;
    probe->has_keys = true;
    probe->has_texts = false;
    probe->source = NULL;
    memcpy(probe->keys, keys, count * sizeof *keys);
}

/* Long members take time to hash and to compare. */
static void spend_on_texts(struct set_walker *walker, const struct slice *texts, size_t count, size_t work)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += texts[i].size;
    walker_spend(walker, count * work + work_of_bytes(size));
}

const uint64_t *probe_keys(struct set_walker *walker, struct set_probe *probe)
{
    if (!probe->has_keys) {
        set_texts_find(walker->texts, probe->members.texts, probe->count, probe->keys);
        spend_on_texts(walker, probe->members.texts, probe->count, KEY_WORK);
        probe->has_keys = true;
    }
    return probe->keys;
}

const struct slice *probe_texts(struct set_walker *walker, struct set_probe *probe)
{
    struct text_batch *members = &probe->members;
    if (probe->has_texts)
        return members->texts;
    /* Keys ascend, unless all are integers. */
    if (probe->keys[0] >= STRANGER_KEYS_END)
        set_read_keys(walker->texts->dictionary, probe->keys, probe->count, members);
    else
        for (size_t i = 0; i < probe->count; i++)
            members->texts[i] = set_texts_text(walker->texts, probe->keys[i], &members->rooms[i]);
    walker_spend(walker, probe->count * TEXT_WORK);
    probe->has_texts = true;
    return members->texts;
}

void probe_reader_start(struct probe_reader *reader, const struct value *input, uint64_t rank, uint64_t count,
                        enum zset_direction direction)
{
    reader->input = input;
    reader->rank = rank;
    reader->left = count;
    if (input->type == VALUE_ZSET)
        zset_iterate(&reader->sorted, input, rank, direction);
    else
        set_iterate(&reader->plain, input);
}

/* The integers of a sorted set need not become texts. False if some member is not its own key. */
static bool read_integers(struct zset_iterator *iterator, uint64_t most, struct set_probe *probe)
{
    const struct series members = iterator->members;
    if (members.form != SERIES_INTEGERS)
        return false;
    bool ascends = iterator->direction == ZSET_ASCENDING;
    size_t at = iterator->at.index, step = ascends ? 1 : SIZE_MAX;
    size_t count = MIN(MIN(most, PROBE_SIZE), ascends ? iterator->block.count - at : at);
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0, index = at - !ascends; i < count; i++, index += step) {
        probe->keys[i] = integers_key(series_integer(&members, index));
        lowest = MIN(lowest, probe->keys[i]);
    }
    if (lowest < OWN_KEYS)
        return false;
    iterator->at = series_seek(&members, at + count * step);
    probe->count = count;
    return true;
}

bool probe_read(struct set_walker *walker, struct probe_reader *reader, struct set_probe *probe)
{
    if (!reader->left)
        return false;
    probe->source = NULL;
    probe->has_keys = false;
    if (reader->input->type == VALUE_ZSET) {
        REQUIRE(zset_has_next(&reader->sorted));
        probe->source = input_identity(reader->input);
        probe->rank = reader->rank;
        probe->direction = reader->sorted.direction;
        probe->has_keys = read_integers(&reader->sorted, reader->left, probe);
        REQUIRE(probe->has_keys || zset_read(&reader->sorted, reader->left, &probe->members, NULL));
    } else {
        REQUIRE(set_read(&reader->plain, &probe->members));
    }
    probe->has_texts = !probe->has_keys;
    probe->count = probe->has_keys ? probe->count : probe->members.count;
    reader->left -= probe->count;
    reader->rank += probe->source && probe->direction == ZSET_DESCENDING ? -probe->count : probe->count;
    walker_spend(walker, probe->has_keys ? 1 + probe->count / INTEGERS_PER_WORK : probe->count * TEXT_WORK);
    return true;
}

static uint64_t rank_in_source(const struct set_probe *probe, size_t index)
{
    return probe->direction == ZSET_ASCENDING ? probe->rank + index : probe->rank - index;
}

/* A probe lies within one block. */
double probe_reader_score(const struct probe_reader *reader, const struct set_probe *probe, size_t index)
{
    if (!probe->source)
        return 1;
    return ziplist_score(&reader->sorted.block, rank_in_source(probe, index) - reader->sorted.first_rank);
}

/* Among packed sets the strangers stay packed. */
static bool has_packed(const struct value *set, struct slice item)
{
    struct column column = set_packed_column(set->flat);
    return column_find(&column, 0, item) < column.count;
}

static uint32_t probe_flat_set(struct set_walker *walker, const struct value *set, struct set_probe *probe,
                               uint32_t asked)
{
    const struct set_texts *texts = walker->texts;
    uint32_t found = 0;
    FOR_EACH_BIT(i, asked)
    {
        bool has = !texts->reads_unpacked && probe->keys[i] < STRANGER_KEYS_END
                       ? has_packed(set, texts->strangers[probe->keys[i]])
                       : set_contains(set, probe_texts(walker, probe)[i]);
        found |= (uint32_t)has << i;
        walker_spend(walker, SET_LOOKUP_WORK);
    }
    return found;
}

uint32_t probe_scores(struct set_walker *walker, const struct value *input, struct set_probe *probe,
                      uint32_t asked, double *scores)
{
    if (input->type == VALUE_SET) {
        FOR_EACH_BIT(i, asked)
        scores[i] = 1;
        return probe_flat_set(walker, input, probe, asked);
    }
    _Static_assert((int)PROBE_SIZE <= (int)ZSET_BATCH, "a probe is looked up in one go");
    const struct slice *texts = probe_texts(walker, probe);
    struct zset_member members[PROBE_SIZE];
    uint32_t hashes[PROBE_SIZE], found = 0;
    size_t count = 0, size = 0;
    FOR_EACH_BIT(i, asked)
    {
        members[count] = (struct zset_member){.text = texts[i]};
        hashes[count++] = member_hash(input->space->heap, texts[i]);
        size += texts[i].size;
    }
    double answers[PROBE_SIZE];
    if (count)
        zset_scores(input, members, hashes, count, answers);
    walker_spend(walker, count * SCORE_WORK + work_of_bytes(size));
    const double *answer = answers;
    FOR_EACH_BIT(i, asked)
    {
        scores[i] = *answer++;
        found |= (uint32_t)!isnan(scores[i]) << i;
    }
    return found;
}

/* A range of scores has all the members whose scores lie between those of its two ends. */
static uint32_t keep_in_range(const struct set_leaf *leaf, const double *scores, uint32_t found)
{
    double lowest = zset_score_at(leaf->input, leaf->first_rank);
    double highest = zset_score_at(leaf->input, leaf->first_rank + leaf->count - 1);
    FOR_EACH_BIT(i, found)
    found ^= (uint32_t)(scores[i] < lowest || scores[i] > highest) << i;
    return found;
}

static uint32_t probe_own_keys(struct set_walker *walker, const struct set_keys *own, struct set_probe *probe,
                               uint32_t asked)
{
    const uint64_t *keys = probe_keys(walker, probe);
    uint32_t found = 0;
    if (own->set && own->set->tree.page_count > PREFETCHED_PAGES)
        FOR_EACH_BIT(i, asked)
    integers_prefetch(own->set, keys[i]);
    FOR_EACH_BIT(i, asked)
    found |= (uint32_t)(own->set ? integers_contains(own->set, keys[i])
                                 : integers_layout_contains(&own->flat, keys[i]))
             << i;
    walker_spend(walker, (size_t)__builtin_popcount(asked) * CONTAINS_WORK);
    return found;
}

/* Its arrays must stay out of the frames of probe_node, which goes as deep as the plan. */
NOT_INLINED uint32_t probe_leaf(struct set_walker *walker, const struct set_leaf *leaf,
                                struct set_probe *probe, uint32_t asked)
{
    if (probe->source && probe->source == input_identity(leaf->input)) {
        uint32_t found = 0;
        FOR_EACH_BIT(i, asked)
        found |= (uint32_t)(rank_in_source(probe, i) - leaf->first_rank < leaf->count) << i;
        return found;
    }
    if (leaf->has_keys)
        return probe_own_keys(walker, &leaf->keys, probe, asked);
    double scores[PROBE_SIZE];
    uint32_t found = probe_scores(walker, leaf->input, probe, asked, scores);
    return found && leaf->count < value_count(leaf->input) ? keep_in_range(leaf, scores, found) : found;
}

/* Takes each operand that has a member off what that member still `lacks`. Returns those that lack some. */
static uint32_t probe_operands(struct set_walker *walker, const struct set_node *node,
                               struct set_probe *probe, uint32_t asked, uint32_t *lacks)
{
    if (node->is_fork && asked)
        return probe_operands(walker, node->right, probe,
                              probe_operands(walker, node->left, probe, asked, lacks), lacks);
    FOR_EACH_BIT(i, probe_node(walker, node, probe, asked))
    asked ^= (uint32_t)(--lacks[i] == 0) << i;
    return asked;
}

static uint32_t probe_threshold(struct set_walker *walker, const struct set_node *node,
                                struct set_probe *probe, uint32_t asked)
{
    uint32_t lacks[PROBE_SIZE];
    for (size_t i = 0; i < PROBE_SIZE; i++)
        lacks[i] = node->least;
    uint32_t lacking = probe_operands(walker, node->left, probe, asked, lacks);
    return asked & ~probe_operands(walker, node->right, probe, lacking, lacks);
}

uint32_t probe_node(struct set_walker *walker, const struct set_node *node, struct set_probe *probe,
                    uint32_t asked)
{
    if (!node || !asked)
        return 0;
    walker_spend(walker, SET_NODE_WORK);
    if (node->leaf)
        return probe_leaf(walker, node->leaf, probe, asked);
    if (node->least)
        return probe_threshold(walker, node, probe, asked);
    uint32_t left = probe_node(walker, node->left, probe, asked);
    if (node->operation == SET_UNION)
        return left | probe_node(walker, node->right, probe, asked & ~left);
    if (node->operation == SET_SYMMETRIC_DIFFERENCE)
        return left ^ probe_node(walker, node->right, probe, asked);
    uint32_t both = probe_node(walker, node->right, probe, left);
    return node->operation == SET_INTERSECTION ? both : left & ~both;
}
