/* Puts a draft in order: by scores, and where those are equal by the members' bytes, a few at a time. */
#include "base/memory.h"
#include "base/work.h"
#include "types/zset/zset_draft_internal.h"

enum {
    LOOKAHEAD = 24,  /* entries between the steps of a prefetch */
    DIGIT_BYTES = 7, /* of a member in one sort key; the last byte says how many there were */
    FEW_TIES = 6,
    DIGIT_WORK = 3,
    TIE_WORK = 6, /* of sorting one member among others of its score */
    SEARCH_WORK = 100,
};

static int compare_members(const struct draft_entry *a, const struct draft_entry *b)
{
    if (!draft_is_long(a) && !draft_is_long(b))
        return quick_compare(draft_bytes(a), draft_bytes(b));
    struct text_room rooms[2];
    return slice_compare(draft_text(a, &rooms[0]), draft_text(b, &rooms[1]));
}

/* Starts loading the entry and the member of items that come a little later. */
static void prefetch_after(const struct zset_draft *draft, const struct sort_item *items, size_t at,
                           size_t count)
{
    if (at + 2 * LOOKAHEAD >= count)
        return;
    prefetch_line(&draft->entries[items[at + 2 * LOOKAHEAD].value]);
    draft_prefetch_member(&draft->entries[items[at + LOOKAHEAD].value]);
}

/* The member's next bytes as a number that sorts like them. */
static uint64_t digit_of(struct slice member, size_t depth)
{
    size_t left = member.size - depth;
    if (left > DIGIT_BYTES)
        return __builtin_bswap64(load_u64(member.data + depth)) | UINT8_MAX;
    uint64_t digit = 0;
    slice_copy(&digit, slice_of(member.data + depth, left));
    return __builtin_bswap64(digit) | left;
}

static size_t run_length(const struct sort_item *items, size_t count, struct job *job)
{
    size_t length = 1;
    for (; length < count && items[length].key == items[0].key; length++)
        job_spend(job, 1);
    return length;
}

static void insert_by_member(const struct zset_draft *draft, struct sort_item *items, size_t count,
                             struct job *job)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_item item = items[i];
        const struct draft_entry *entry = &draft->entries[item.value];
        size_t at = i;
        for (; at > 0 && compare_members(&draft->entries[items[at - 1].value], entry) > 0; at--)
            items[at] = items[at - 1];
        items[at] = item;
        job_spend(job, 1 + work_of_bytes(draft_bytes(entry).size));
    }
}

/* Items whose members agree in their first `depth` bytes wherever their keys are equal. */
struct ties {
    const struct zset_draft *draft;
    struct sort_item *items;
    size_t count;
    size_t depth;
};

static void set_digits(void *context, uint64_t from, uint64_t to, struct job *job)
{
    const struct ties ties = *(struct ties *)context;
    for (size_t i = from; i < to; i++) {
        prefetch_after(ties.draft, ties.items, i, to);
        struct text_room room;
        ties.items[i].key =
            digit_of(draft_text(&ties.draft->entries[ties.items[i].value], &room), ties.depth);
        job_spend(job, DIGIT_WORK);
    }
}

/* Sorts distinct members that agree in their first `depth` bytes. It recurses only into runs of at most
 * half the items, so the stack stays shallow whatever the members are. */
static void sort_by_member(const struct zset_draft *draft, struct sort_item *items, size_t count,
                           size_t depth, struct job *job)
{
    while (count > FEW_TIES) {
        set_digits(&(struct ties){draft, items, count, depth}, 0, count, job);
        radix_sort(items, count, job);
        depth += DIGIT_BYTES;
        size_t majority_start = 0;
        size_t majority = 0;
        for (size_t start = 0, length; start < count; start += length) {
            length = run_length(items + start, count - start, job);
            if (length > count / 2) {
                majority_start = start;
                majority = length;
            } else if (length > 1) {
                sort_by_member(draft, items + start, length, depth, job);
            }
            job_spend(job, 1);
        }
        items += majority_start;
        count = majority;
    }
    insert_by_member(draft, items, count, job);
}

/* Finds runs of equal keys a batch at a time, so that the cache misses of their members overlap. */
static void sort_ties(struct ties ties, struct job *job)
{
    const struct zset_draft *draft = ties.draft;
    struct sort_item *order = ties.items;
    for (size_t at = 0; at < ties.count;) {
        struct sort_item *runs[ZSET_BATCH];
        size_t lengths[ZSET_BATCH];
        size_t found = 0;
        for (; at < ties.count && found < ZSET_BATCH; job_spend(job, 1)) {
            runs[found] = order + at;
            at += lengths[found] = run_length(order + at, ties.count - at, job);
            found += lengths[found] > 1;
        }
        for (size_t run = 0; run < found; run++)
            for (size_t i = 0; i < MIN(lengths[run], LOOKAHEAD); i++)
                prefetch_line(&draft->entries[runs[run][i].value]);
        for (size_t run = 0; run < found; run++)
            for (size_t i = 0; i < MIN(lengths[run], LOOKAHEAD); i++)
                draft_prefetch_member(&draft->entries[runs[run][i].value]);
        for (size_t run = 0; run < found; run++)
            sort_by_member(draft, runs[run], lengths[run], ties.depth, job);
    }
}

struct ties_list {
    struct ties *items;
    size_t count;
    size_t capacity;
};

static void add_ties(struct ties_list *list, struct ties all, size_t from, size_t to)
{
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = (struct ties){all.draft, all.items + from, to - from, all.depth};
}

static void sort_ties_of_part(void *context, size_t part, struct job *job)
{
    sort_ties(((const struct ties_list *)context)->items[part], job);
}

/* How many items have a lower key or, with `or_equal`, one that is not higher. */
static size_t count_below(struct ties ties, uint64_t key, bool or_equal)
{
    size_t low = 0;
    for (size_t high = ties.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ties.items[middle].key < key || (or_equal && ties.items[middle].key == key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Sorts the runs of equal keys, but lists those that are too long for one part. */
static void sort_short_runs(struct ties ties, struct ties_list *long_runs, struct job *job)
{
    size_t count = draft_part_count(job, ties.count * TIE_WORK);
    if (!count) {
        sort_ties(ties, job);
        return;
    }
    struct ties_list parts = {0};
    for (size_t at = 0, end; at < ties.count; at = end, job_spend(job, SEARCH_WORK)) {
        uint64_t last_key = ties.items[MIN(at + ties.count / count, ties.count - 1)].key;
        size_t start = count_below(ties, last_key, false);
        end = count_below(ties, last_key, true);
        bool is_long = end - start > FEW_TIES + job_part_work(job) / TIE_WORK;
        add_ties(&parts, ties, at, is_long ? start : end);
        if (is_long)
            add_ties(long_runs, ties, start, end);
    }
    job_split(job, parts.count, sort_ties_of_part, NULL, &parts);
    memory_free(parts.items);
}

struct scoring {
    const struct zset_draft *draft;
    uint8_t scale;
    atomic_bool lacks_one;
};

static void set_scores(void *context, uint64_t from, uint64_t to, struct job *job)
{
    struct scoring *scoring = context;
    const struct zset_draft draft = *scoring->draft;
    uint8_t scale = scoring->scale;
    job_populate(job, draft.order + from, (to - from) * sizeof *draft.order);
    for (size_t i = from; i < to; i++) {
        uint64_t key = score_key(draft.entries[i].score);
        if (!scale_has(scale, key)) {
            scoring->lacks_one = true;
            return;
        }
        draft.order[i] = (struct sort_item){key_ordinal(scale, key), i};
        job_spend(job, 1);
    }
}

void zset_draft_reuse(struct zset_draft *draft, struct zset_draft *spent)
{
    if (spent->capacity * sizeof *spent->entries < 2 * draft->count * sizeof *draft->scratch)
        return;
    draft->scratch = spent->block;
    spent->block = NULL;
}

struct sort_item *zset_draft_scratch(struct zset_draft *draft)
{
    if (!draft->scratch)
        draft->scratch = memory_allocate(2 * draft->count * sizeof *draft->scratch);
    return draft->scratch;
}

void zset_draft_sort(struct zset_draft *draft)
{
    if (draft->count < 2)
        return;
    struct job *job = draft->job;
    draft->order = zset_draft_scratch(draft) + draft->count;
    /* Whole numbers are spread more evenly than their keys, and so take fewer passes. */
    struct scoring scoring = {draft, .scale = 0};
    job_split_range(job, draft->count, draft->count, set_scores, &scoring);
    if (scoring.lacks_one) {
        scoring.scale = SCALE_BINARY;
        job_split_range(job, draft->count, draft->count, set_scores, &scoring);
    }
    radix_sort_with(draft->order, draft->scratch, draft->count, job);
    struct ties_list long_runs = {0};
    sort_short_runs((struct ties){draft, draft->order, draft->count, 0}, &long_runs, job);
    while (long_runs.count) {
        struct ties run = long_runs.items[--long_runs.count];
        job_split_range(job, run.count, run.count * DIGIT_WORK, set_digits, &run);
        radix_sort_with(run.items, draft->scratch, run.count, job);
        run.depth += DIGIT_BYTES;
        sort_short_runs(run, &long_runs, job);
    }
    memory_free(long_runs.items);
}

const struct draft_entry *zset_draft_at(const struct zset_draft *draft, size_t rank)
{
    if (!draft->order)
        return &draft->entries[rank];
    prefetch_after(draft, draft->order, rank, draft->count);
    return &draft->entries[draft->order[rank].value];
}
