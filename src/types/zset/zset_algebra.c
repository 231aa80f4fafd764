/* Inputs are read in batches, so that the cache misses of a batch overlap. A union gathers them in a
 * temporary hash table. An intersection or a difference reads one input and probes the others' own
 * indexes, so ten members against ten million cost ten probes. */
#include "types/zset/zset_algebra.h"

#include "base/memory.h"
#include "base/prefetch.h"
#include "base/require.h"
#include "base/work.h"
#include "structures/short_bytes.h"
#include "types/set/set.h"

#include <math.h>

enum {
    NEAR_SLOTS = 4, /* from its home, where nearly every member lies */
    PROBE_WORK = 6,
    RESULT_WORK = 6,
    /* A difference probes only inputs that are at most this many times smaller than its first. */
    LOPSIDED = 4
};

struct batch {
    size_t count;
    struct slice members[ZSET_BATCH];
    uint32_t hashes[ZSET_BATCH];
    double scores[ZSET_BATCH];
};

struct input_reader {
    const struct zset_input *input;
    struct job *job;
    struct batch batch;
    struct zset_iterator sorted;
    struct set_iterator plain;
    struct set_entry rooms[ZSET_BATCH]; /* a plain set's members last only until the next batch */
};

static bool is_sorted_set(const struct zset_input *input)
{
    return input->value.type == VALUE_ZSET;
}

static void start_reading(struct input_reader *reader, const struct zset_input *input, struct job *job)
{
    reader->input = input;
    reader->job = job;
    if (is_sorted_set(input))
        zset_iterate(&reader->sorted, &input->value, 0, ZSET_ASCENDING);
    else
        set_iterate(&reader->plain, &input->value);
}

static bool read_entry(struct input_reader *reader, struct set_entry *room, struct zset_entry *entry)
{
    if (is_sorted_set(reader->input))
        return zset_next(&reader->sorted, entry);
    if (!set_next(&reader->plain, room))
        return false;
    *entry = (struct zset_entry){room->member, 1};
    return true;
}

static bool read_batch(struct input_reader *reader)
{
    struct batch *batch = &reader->batch;
    size_t count = 0;
    for (struct zset_entry entry; count < ZSET_BATCH && read_entry(reader, &reader->rooms[count], &entry);
         count++) {
        batch->members[count] = entry.member;
        batch->hashes[count] = member_hash(reader->input->value.space->heap, entry.member);
        batch->scores[count] = entry.score;
        job_spend(reader->job, 1 + work_of_bytes(entry.member.size));
    }
    batch->count = count;
    return count > 0;
}

static void add_to_draft(struct zset_draft *draft, const struct input_reader *reader, size_t at, double score)
{
    struct slice member = reader->batch.members[at];
    if (!is_sorted_set(reader->input))
        member = zset_draft_keep(draft, member);
    zset_draft_add(draft, member, reader->batch.hashes[at], score);
}

static double number_or_zero(double score)
{
    return isnan(score) ? 0 : score;
}

static double weighted(enum zset_aggregate aggregate, const struct zset_input *input, double score)
{
    return aggregate == AGGREGATE_COUNT ? input->weight : input->weight * score;
}

/* A `next` that is NaN leaves a minimum or maximum alone. */
static double combine(enum zset_aggregate aggregate, double so_far, double next)
{
    if (aggregate == AGGREGATE_MIN)
        return next < so_far ? next : so_far;
    if (aggregate == AGGREGATE_MAX)
        return next > so_far ? next : so_far;
    return number_or_zero(so_far + next);
}

/* A draft with a hash table over its entries, by linear probing. A slot is 0, or a hash above the
 * index of its entry plus one. */
struct gathering {
    struct zset_draft draft;
    uint64_t *slots;
    size_t slot_count;
};

static uint64_t *home_slot(const struct gathering *gathering, uint32_t hash)
{
    return &gathering->slots[hash * (uint64_t)(gathering->slot_count - NEAR_SLOTS) >> 32];
}

static struct draft_entry *entry_in(const struct gathering *gathering, uint64_t slot)
{
    return &gathering->draft.entries[(uint32_t)slot - 1];
}

/* The member's slot, or the empty one where it would go. */
static uint64_t *find_slot(const struct gathering *gathering, struct slice member, uint32_t hash)
{
    uint64_t *slot = home_slot(gathering, hash);
    while (*slot) {
        const struct draft_entry *entry = entry_in(gathering, *slot);
        if (*slot >> 32 == hash && entry->size == member.size &&
            short_equal(entry->data, member.data, member.size))
            break;
        if (++slot == gathering->slots + gathering->slot_count)
            slot = gathering->slots;
    }
    return slot;
}

static void make_room(struct gathering *gathering, size_t capacity)
{
    struct zset_draft *draft = &gathering->draft;
    memory_free(gathering->slots);
    zset_draft_reserve(draft, capacity);
    gathering->slot_count = capacity + capacity / 3 + NEAR_SLOTS;
    REQUIRE(gathering->slot_count < UINT32_MAX);
    gathering->slots = memory_allocate(gathering->slot_count * sizeof *gathering->slots);
    job_zero(draft->job, gathering->slots, gathering->slot_count * sizeof *gathering->slots);
    for (size_t i = 0; i < draft->count; i++) {
        const struct draft_entry *entry = &draft->entries[i];
        prefetch_line(home_slot(gathering, draft->entries[MIN(i + ZSET_BATCH, draft->count - 1)].hash));
        *find_slot(gathering, draft_member(entry), entry->hash) = (uint64_t)entry->hash << 32 | (i + 1);
        job_spend(draft->job, 1);
    }
}

static void prefetch_slots(const struct gathering *gathering, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        prefetch_line(home_slot(gathering, batch->hashes[i]));
        prefetch_line(home_slot(gathering, batch->hashes[i]) + NEAR_SLOTS - 1);
    }
    const struct draft_entry *likely[ZSET_BATCH];
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const uint64_t *home = home_slot(gathering, batch->hashes[i]);
        uint64_t match = 0;
        for (size_t near = 0; near < NEAR_SLOTS; near++)
            match |= home[near] & -(uint64_t)(home[near] >> 32 == batch->hashes[i]);
        if ((uint32_t)match - 1 < gathering->draft.count)
            likely[count++] = entry_in(gathering, match);
    }
    for (size_t i = 0; i < count; i++) {
        prefetch_line(likely[i]);
        prefetch_line(&likely[i]->score);
    }
    for (size_t i = 0; i < count; i++)
        draft_prefetch_member(likely[i]);
}

static void gather(struct gathering *gathering, const struct zset_input *input, enum zset_aggregate aggregate)
{
    struct zset_draft *draft = &gathering->draft;
    struct input_reader reader;
    const struct batch *batch = &reader.batch;
    for (start_reading(&reader, input, draft->job); read_batch(&reader);) {
        if (draft->count + batch->count > draft->capacity)
            make_room(gathering, 2 * draft->capacity + batch->count);
        prefetch_slots(gathering, batch);
        for (size_t i = 0; i < batch->count; i++) {
            double score = number_or_zero(weighted(aggregate, input, batch->scores[i]));
            uint64_t *slot = find_slot(gathering, batch->members[i], batch->hashes[i]);
            if (*slot) {
                struct draft_entry *entry = entry_in(gathering, *slot);
                entry->score = combine(aggregate, entry->score, score);
            } else {
                add_to_draft(draft, &reader, i, score);
                *slot = (uint64_t)batch->hashes[i] << 32 | draft->count;
            }
        }
        job_spend(draft->job, batch->count);
    }
}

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

static struct zset_draft unite(const struct zset_algebra *algebra, struct job *job)
{
    struct sort_item *order = order_by_size(algebra, job);
    uint64_t total = 0;
    for (size_t i = 0; i < algebra->count; i++)
        total += order[i].key;
    struct gathering gathering = {.draft = {.job = job}};
    make_room(&gathering, MIN(total, 2 * order[algebra->count - 1].key));
    for (size_t i = 0; i < algebra->count; i++)
        gather(&gathering, &algebra->inputs[order[i].value], algebra->aggregate);
    memory_free(gathering.slots);
    memory_free(order);
    return gathering.draft;
}

/* An absent member gets NaN. */
static void look_up(const struct zset_input *input, const struct batch *batch, double *scores)
{
    const struct value *value = &input->value;
    if (is_sorted_set(input)) {
        zset_scores(value, batch->members, batch->hashes, batch->count, scores);
        return;
    }
    value_prefetch(value, batch->members, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        scores[i] = set_contains(value, batch->members[i]) ? 1 : NAN;
}

/* Keeps the batch's members that the input has, combining the scores, or else those that it lacks. */
static void filter(struct batch *batch, const struct zset_input *input, const struct zset_algebra *algebra,
                   struct job *job)
{
    double found[ZSET_BATCH];
    look_up(input, batch, found);
    bool intersects = algebra->operation == ZSET_INTERSECTION;
    size_t kept = 0;
    size_t size = 0;
    for (size_t i = 0; i < batch->count; i++) {
        double score = batch->scores[i];
        size += batch->members[i].size;
        if (intersects ? isnan(found[i]) : !isnan(found[i]))
            continue;
        batch->members[kept] = batch->members[i];
        batch->hashes[kept] = batch->hashes[i];
        batch->scores[kept++] =
            intersects ? combine(algebra->aggregate, score, weighted(algebra->aggregate, input, found[i]))
                       : score;
    }
    job_spend(job, batch->count * PROBE_WORK + work_of_bytes(size));
    batch->count = kept;
}

/* Adds to the draft, if there is one, until there are `limit` members or a few more. */
static uint64_t intersect(const struct zset_algebra *algebra, uint64_t limit, struct zset_draft *draft,
                          struct job *job)
{
    struct sort_item *order = order_by_size(algebra, job);
    const struct zset_input *smallest = &algebra->inputs[order[0].value];
    if (draft)
        zset_draft_reserve(draft, order[0].key);
    uint64_t count = 0;
    struct input_reader reader;
    struct batch *batch = &reader.batch;
    for (start_reading(&reader, smallest, job); count < limit && read_batch(&reader); count += batch->count) {
        for (size_t i = 0; i < batch->count; i++)
            batch->scores[i] = number_or_zero(weighted(algebra->aggregate, smallest, batch->scores[i]));
        for (size_t i = 1; i < algebra->count && batch->count > 0; i++)
            filter(batch, &algebra->inputs[order[i].value], algebra, job);
        for (size_t i = 0; draft && i < batch->count; i++)
            add_to_draft(draft, &reader, i, batch->scores[i]);
    }
    memory_free(order);
    return count;
}

/* Much smaller inputs are united first, so that a thousand of them do not cost a thousand probes for
 * each member. */
static void subtract(const struct zset_algebra *algebra, struct zset_draft *draft, struct job *job)
{
    uint64_t size = value_count(&algebra->inputs[0].value);
    struct sort_item *order = order_by_size(algebra, job);
    struct gathering small = {.draft = {.job = job}};
    size_t small_count = 0;
    for (; order[small_count].key * LOPSIDED < size; small_count++)
        gather(&small, &algebra->inputs[order[small_count].value], AGGREGATE_SUM);

    zset_draft_reserve(draft, size);
    struct input_reader reader;
    struct batch *batch = &reader.batch;
    for (start_reading(&reader, &algebra->inputs[0], job); read_batch(&reader);) {
        for (size_t i = algebra->count; i-- > small_count && batch->count > 0;)
            if (order[i].value != 0)
                filter(batch, &algebra->inputs[order[i].value], algebra, job);
        if (small.slots)
            prefetch_slots(&small, batch);
        for (size_t i = 0; i < batch->count; i++)
            if (!small.slots || !*find_slot(&small, batch->members[i], batch->hashes[i]))
                add_to_draft(draft, &reader, i, batch->scores[i]);
    }
    memory_free(small.slots);
    zset_draft_free(&small.draft);
    memory_free(order);
}

struct zset_draft zset_algebra_run(const struct zset_algebra *algebra, struct job *job)
{
    struct zset_draft draft = {.job = job};
    if (algebra->operation == ZSET_UNION)
        draft = unite(algebra, job);
    else if (algebra->operation == ZSET_INTERSECTION)
        intersect(algebra, UINT64_MAX, &draft, job);
    else
        subtract(algebra, &draft, job);
    if (algebra->operation != ZSET_DIFFERENCE || !is_sorted_set(&algebra->inputs[0]))
        zset_draft_sort(&draft);
    return draft;
}

uint64_t zset_intersection_count(const struct zset_algebra *algebra, uint64_t limit, struct job *job)
{
    uint64_t count = intersect(algebra, limit, NULL, job);
    return MIN(count, limit);
}

static uint64_t reading_work(const struct zset_input *input)
{
    uint64_t count = value_count(&input->value);
    return is_sorted_set(input) ? zset_work(&input->value, count) : set_work(&input->value, count);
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
