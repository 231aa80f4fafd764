/* A union gathers its inputs in temporary hash tables. An intersection or a difference *sifts*: it reads one
 * input and probes the others' own indexes, so ten members against ten million cost ten probes. Its parts are
 * ranges of the input that it reads. A probe of a skiplist costs as much as reading several members, so among
 * inputs of about one size it gathers some too, and probes that table instead. */
#include "types/zset/zset_algebra.h"

#include "base/memory.h"
#include "base/work.h"
#include "types/zset/zset_algebra_internal.h"
#include "types/zset/zset_internal.h"

enum {
    PROBE_WORK = 6,
    RESULT_WORK = 6,
    TABLE_PROBE_WORK = 2,
    /* A difference never probes an input that is more than this many times smaller than its first. */
    LOPSIDED = 4,
    /* Reading a skiplist beats probing it, unless it has more than this many members for each probe. */
    READS_A_PROBE = 2,
    TABLE_ENTRY_SIZE = sizeof(struct draft_entry) + 2 * sizeof(uint32_t),
};

/* Sizes as keys and the inputs' indexes as values, smallest first. The caller frees them. */
static struct sort_item *order_by_size(const struct zset_algebra *algebra, struct job *job)
{
    struct sort_item *order = memory_allocate(algebra->count * sizeof *order);
    for (size_t i = 0; i < algebra->count; i++) {
        order[i] = (struct sort_item){value_count(&algebra->inputs[i].value), i};
        job_spend(job, 1);
    }
    radix_sort(order, algebra->count, job);
    return order;
}

/* For both, an absent member gets NaN. */
static void look_up_sorted(const struct value *zset, const struct member_batch *batch, double *scores)
{
    struct zset_member members[ZSET_BATCH];
    uint32_t hashes[ZSET_BATCH];
    for (size_t i = 0; i < batch->count; i++) {
        const struct draft_entry *entry = &batch->entries[i];
        members[i] = draft_is_long(entry) ? (struct zset_member){.text = draft_bytes(entry)}
                                          : (struct zset_member){.item = draft_bytes(entry)};
        hashes[i] = entry->hash;
    }
    zset_scores(zset, members, hashes, batch->count, scores);
}

static void look_up_plain(const struct value *set, const struct member_batch *batch, double *scores)
{
    struct text_room rooms[ZSET_BATCH];
    struct slice members[ZSET_BATCH];
    for (size_t i = 0; i < batch->count; i++)
        members[i] = draft_text(&batch->entries[i], &rooms[i]);
    value_prefetch(set, members, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        scores[i] = set_contains(set, members[i]) ? 1 : NAN;
}

/* An intersection keeps the members that an input has, and a difference the others. */
static void keep(struct member_batch *batch, member_mask found, const struct zset_algebra *algebra)
{
    member_mask left = algebra->operation == ZSET_INTERSECTION ? found : first_members(batch->count) & ~found;
    size_t kept = 0;
    while (left)
        batch->entries[kept++] = batch->entries[take_first(&left)];
    batch->count = kept;
}

/* Keeps the batch's members that the input has, combining the scores, or else those that it lacks. */
static void filter(struct member_batch *batch, const struct zset_input *input,
                   const struct zset_algebra *algebra, struct job *job)
{
    double scores[ZSET_BATCH];
    (is_sorted_set(input) ? look_up_sorted : look_up_plain)(&input->value, batch, scores);
    member_mask found = 0;
    size_t size = 0;
    for (size_t i = 0; i < batch->count; i++) {
        found |= (member_mask)!isnan(scores[i]) << i;
        size += draft_bytes(&batch->entries[i]).size;
    }
    job_spend(job, batch->count * PROBE_WORK + work_of_bytes(size));
    for (member_mask left = found; algebra->operation == ZSET_INTERSECTION && left;) {
        size_t i = take_first(&left);
        double *score = &batch->entries[i].score;
        *score = combine(algebra->aggregate, *score, weighted(algebra->aggregate, input, scores[i]));
    }
    keep(batch, found, algebra);
}

/* The same for gathered inputs. In an intersection that is the one whose score comes first. */
static void filter_by_table(struct input_reader *reader, const struct gathering *gathered,
                            const struct zset_algebra *algebra)
{
    double scores[ZSET_BATCH];
    struct member_batch *batch = &reader->batch;
    member_mask found = gathering_find(gathered, batch, scores);
    job_spend(reader->job, batch->count * TABLE_PROBE_WORK);
    for (member_mask left = found; algebra->operation == ZSET_INTERSECTION && left;) {
        size_t i = take_first(&left);
        double *score = &batch->entries[i].score;
        *score = combine(algebra->aggregate, scores[i], weighted(algebra->aggregate, reader->input, *score));
    }
    keep(batch, found, algebra);
}

/* The ranks that are still to be read, and what was kept of the earlier ones. */
struct sifted {
    uint64_t from, to;
    uint64_t count;
    struct zset_draft draft;
};

/* An intersection or a difference. */
struct sifting {
    const struct zset_algebra *algebra;
    const struct zset_input *input; /* the one that is read */
    const struct sort_item *probed; /* in the order of their sizes */
    size_t probed_count;
    const struct gathering *gathered; /* or NULL */
    enum hashing hashing;
    bool only_counts;
    uint64_t limit; /* it may count a few more */
    struct sifted whole;
    struct sifted *parts;
};

static void sift_batch(const struct sifting *sifting, struct input_reader *reader)
{
    const struct zset_algebra *algebra = sifting->algebra;
    bool intersects = algebra->operation == ZSET_INTERSECTION;
    if (sifting->gathered)
        filter_by_table(reader, sifting->gathered, algebra);
    else if (intersects)
        reader_weigh(reader, algebra->aggregate);
    /* The input that is likely to remove most goes first. */
    for (size_t i = 0; i < sifting->probed_count && reader->batch.count > 0; i++) {
        const struct zset_input *probed =
            &algebra->inputs[sifting->probed[intersects ? i : sifting->probed_count - 1 - i].value];
        filter(&reader->batch, probed, algebra, reader->job);
    }
}

static void sift_range(const struct sifting *sifting, struct sifted *sifted, struct job *job)
{
    struct input_reader reader;
    const struct member_batch *batch = &reader.batch;
    reader_start(&reader, sifting->input, sifting->hashing, sifted->from, sifted->to, job);
    /* Only a table needs items, and most members may be dropped. */
    reader.packs_late = !sifting->gathered;
    while (reader_next(&reader)) {
        sift_batch(sifting, &reader);
        if (reader.packs_late && !sifting->only_counts)
            reader_pack(&reader);
        for (size_t i = 0; !sifting->only_counts && i < batch->count; i++)
            zset_draft_add(&sifted->draft, &batch->entries[i]);
        sifted->count += batch->count;
        if (sifted->count >= sifting->limit || (reader.left && job_part_breaks_off(job)))
            break;
    }
    sifted->from = sifted->to - reader.left;
}

static void sift_part(void *context, size_t part, struct job *job)
{
    const struct sifting *sifting = context;
    /* A copy, as its neighbours share its cache lines. */
    struct sifted sifted = sifting->parts[part];
    if (!sifting->only_counts)
        zset_draft_reserve(&sifted.draft, sifted.to - sifted.from);
    sift_range(sifting, &sifted, job);
    sifting->parts[part] = sifted;
}

static bool collect_sifted(void *context, size_t part)
{
    struct sifting *sifting = context;
    zset_draft_absorb(&sifting->whole.draft, &sifting->parts[part].draft);
    sifting->whole.count += sifting->parts[part].count;
    sifting->parts[part].count = 0;
    return sifting->whole.count < sifting->limit;
}

/* Goes on to the rank `to`. */
static void sift_in_parts(struct sifting *sifting, uint64_t to, size_t count, struct job *job)
{
    uint64_t from = sifting->whole.from;
    sifting->parts = memory_allocate(count * sizeof *sifting->parts);
    for (size_t part = 0; part < count; part++, job_spend(job, 1))
        sifting->parts[part] = (struct sifted){.from = from + part_start(to - from, count, part),
                                               .to = from + part_start(to - from, count, part + 1)};
    job_split(job, count, sift_part, collect_sifted, sifting);
    memory_free(sifting->parts);
}

static void sift(struct sifting *sifting, struct job *job)
{
    uint64_t size = value_count(&sifting->input->value);
    struct sifted *whole = &sifting->whole;
    *whole = (struct sifted){.to = size,
                             .draft = {.job = job, .has_only_tags = sifting->hashing != MEMBER_HASHES}};
    if (!sifting->only_counts)
        zset_draft_reserve(&whole->draft, size);
    uint64_t work = reading_work(sifting->input) + size * PROBE_WORK * sifting->probed_count;
    size_t parts = draft_part_count(job, work);
    /* A low limit is likely to be reached before a worker would have woken. */
    if (parts)
        whole->to = sifting->limit < size / parts ? size / parts : 0;
    sift_range(sifting, whole, job);
    if (whole->from < size && whole->count < sifting->limit)
        sift_in_parts(sifting, size, MIN(parts, size - whole->from), job);
}

static bool is_skiplist(const struct zset_input *input)
{
    return is_sorted_set(input) && input->value.object;
}

/* Which inputs a sifting gathers, which one it reads, and which it probes. */
struct roles {
    struct sort_item *order; /* by size: the gathered ones and then the probed ones. The caller frees it */
    size_t gathered_count, probed_count;
    const struct zset_input *read;
};

/* An intersection takes its scores from the smallest input first. A difference always unites the inputs that
 * are much smaller than its first, so that a thousand of them do not cost a thousand probes for each member.
 */
static struct roles choose_roles(const struct zset_algebra *algebra, bool uses_table, struct job *job)
{
    const struct zset_input *inputs = algebra->inputs;
    struct sort_item *order = order_by_size(algebra, job);
    size_t others = algebra->count - 1, gathered = 0, read = 0;
    bool intersects = algebra->operation == ZSET_INTERSECTION;
    if (intersects)
        read = gathered = uses_table && others > 0 && is_skiplist(&inputs[order[1].value]) &&
                          order[1].key <= order[0].key * READS_A_PROBE;
    while (!intersects && order[read].value != 0)
        read++;
    struct sort_item first = order[read];
    memmove(order + read, order + read + 1, (others - read) * sizeof *order);
    while (!intersects && gathered < others &&
           (order[gathered].key * LOPSIDED < first.key ||
            (uses_table && is_skiplist(&inputs[order[gathered].value]) &&
             order[gathered].key <= first.key * READS_A_PROBE)))
        gathered++;
    return (struct roles){order, gathered, others - gathered, &inputs[first.value]};
}

uint64_t zset_algebra_table_size(const struct zset_algebra *algebra, struct job *job)
{
    if (algebra->operation == ZSET_UNION)
        return 0;
    struct roles roles = choose_roles(algebra, true, job);
    uint64_t size = 0;
    for (size_t i = 0; i < roles.gathered_count; i++, job_spend(job, 1))
        size += roles.order[i].key * TABLE_ENTRY_SIZE +
                value_rough_footprint(&algebra->inputs[roles.order[i].value].value);
    memory_free(roles.order);
    return size;
}

static struct sifted sift_inputs(const struct zset_algebra *algebra, bool only_counts, uint64_t limit,
                                 struct job *job)
{
    /* With a low limit, most of a table would be made in vain. */
    bool uses_table = algebra->may_use_table && limit >= value_count(&algebra->inputs[0].value) / LOPSIDED;
    struct roles roles = choose_roles(algebra, uses_table, job);
    struct sifting sifting = {algebra,
                              roles.read,
                              roles.order + roles.gathered_count,
                              roles.probed_count,
                              .hashing = roles.gathered_count ? ITEM_HASHES : ONLY_TAGS,
                              .only_counts = only_counts,
                              .limit = limit};
    for (size_t i = 0; i < sifting.probed_count; i++)
        if (is_skiplist(&algebra->inputs[sifting.probed[i].value]))
            sifting.hashing = MEMBER_HASHES;
    struct gathering gathered;
    if (roles.gathered_count) {
        gathering_fill(&gathered, algebra, roles.order, roles.gathered_count, sifting.hashing, job);
        sifting.gathered = &gathered;
    }
    sift(&sifting, job);
    if (roles.gathered_count) {
        struct zset_draft draft = gathering_finish(&gathered);
        if (!only_counts && sifting.whole.count > 0)
            zset_draft_reuse(&sifting.whole.draft, &draft);
        zset_draft_free(&draft);
    }
    memory_free(roles.order);
    return sifting.whole;
}

static struct zset_draft unite(const struct zset_algebra *algebra, struct job *job)
{
    struct sort_item *order = order_by_size(algebra, job);
    struct gathering gathering;
    gathering_fill(&gathering, algebra, order, algebra->count, ITEM_HASHES, job);
    memory_free(order);
    return gathering_finish(&gathering);
}

/* The same operation, in a form that workers may read. */
struct shared_algebra {
    struct zset_algebra algebra;
    struct frozen_space frozen; /* if any input needs it, and the inputs are then copies */
};

static bool uses_dictionary(const struct zset_input *input)
{
    return !is_sorted_set(input) && set_uses_dictionary(&input->value);
}

static const struct zset_algebra *begin_sharing(struct shared_algebra *shared,
                                                const struct zset_algebra *algebra, struct job *job)
{
    *shared = (struct shared_algebra){.algebra = *algebra};
    size_t first = job_may_split(job) ? 0 : algebra->count;
    while (first < algebra->count && !uses_dictionary(&algebra->inputs[first]))
        first++;
    if (first == algebra->count)
        return algebra;
    shared->frozen = value_space_freeze(algebra->inputs[first].value.space);
    shared->algebra.inputs = memory_allocate(algebra->count * sizeof *algebra->inputs);
    for (size_t i = 0; i < algebra->count; i++, job_spend(job, 1)) {
        shared->algebra.inputs[i] = algebra->inputs[i];
        shared->algebra.inputs[i].value.space = &shared->frozen.space;
    }
    return &shared->algebra;
}

static void end_sharing(struct shared_algebra *shared, struct job *job)
{
    if (!shared->frozen.dictionary)
        return;
    memory_free(shared->algebra.inputs);
    value_space_thaw(&shared->frozen, job);
}

static struct zset_draft evaluate(const struct zset_algebra *algebra, struct job *job)
{
    return algebra->operation == ZSET_UNION ? unite(algebra, job)
                                            : sift_inputs(algebra, false, UINT64_MAX, job).draft;
}

struct zset_draft zset_algebra_run(const struct zset_algebra *algebra, struct job *job)
{
    struct shared_algebra shared;
    struct zset_draft draft = evaluate(begin_sharing(&shared, algebra, job), job);
    end_sharing(&shared, job);
    if (algebra->operation != ZSET_DIFFERENCE || !is_sorted_set(&algebra->inputs[0]))
        zset_draft_sort(&draft);
    return draft;
}

uint64_t zset_intersection_count(const struct zset_algebra *algebra, uint64_t limit, struct job *job)
{
    struct shared_algebra shared;
    uint64_t count = sift_inputs(begin_sharing(&shared, algebra, job), true, limit, job).count;
    end_sharing(&shared, job);
    return MIN(count, limit);
}

bool zset_algebra_is_empty(const struct zset_algebra *algebra, struct job *job)
{
    if (algebra->operation == ZSET_INTERSECTION)
        return zset_intersection_count(algebra, 1, job) == 0;
    uint64_t first = value_count(&algebra->inputs[0].value), others = 0;
    for (size_t i = 1; i < algebra->count; i++)
        others += value_count(&algebra->inputs[i].value);
    if (algebra->operation == ZSET_UNION)
        return first + others == 0;
    if (first > others)
        return false;
    struct shared_algebra shared;
    uint64_t count = sift_inputs(begin_sharing(&shared, algebra, job), true, 1, job).count;
    end_sharing(&shared, job);
    return count == 0;
}

uint64_t zset_algebra_work(const struct zset_algebra *algebra)
{
    const struct zset_input *driver = &algebra->inputs[0];
    for (size_t i = 1; algebra->operation == ZSET_INTERSECTION && i < algebra->count; i++)
        if (value_count(&algebra->inputs[i].value) < value_count(&driver->value))
            driver = &algebra->inputs[i];
    uint64_t work = algebra->count + value_count(&driver->value) * RESULT_WORK;
    for (size_t i = 0; i < algebra->count; i++) {
        const struct zset_input *input = &algebra->inputs[i];
        if (algebra->operation == ZSET_UNION)
            work += reading_work(input) + value_count(&input->value) * RESULT_WORK;
        else if (value_count(&input->value) * LOPSIDED < value_count(&driver->value))
            work += reading_work(input);
        else
            work += reading_work(driver);
    }
    return work;
}

struct value zset_copy_ranks(const struct value *zset, uint64_t first, uint64_t count, struct job *job)
{
    if (!zset->object && count > 0 && zset_stays_flat(zset->space, count, 0, 0)) {
        struct value copy = value_copy(zset, job);
        zset_remove_ranks(&copy, first + count, zset_count(zset) - first - count, job);
        zset_remove_ranks(&copy, 0, first, job);
        return copy;
    }
    struct zset_draft draft = {.job = job, .has_only_tags = true};
    zset_draft_reserve(&draft, count);
    struct zset_input input = {*zset, 1};
    struct input_reader reader;
    for (reader_start(&reader, &input, ONLY_TAGS, first, first + count, job); reader_next(&reader);)
        for (size_t i = 0; i < reader.batch.count; i++)
            zset_draft_add(&draft, &reader.batch.entries[i]);
    struct value copy = zset_draft_build(&draft, zset->space);
    zset_draft_free(&draft);
    return copy;
}
