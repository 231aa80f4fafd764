#include "types/zset/zset_draft_internal.h"

#include "base/memory.h"
#include "base/work.h"
#include "types/zset/zset_internal.h"

enum {
    FIRST_TEXT_SIZE = 512,
    LARGEST_TEXT_SIZE = 4 * 1024 * 1024,
    LOOKAHEAD = 24,  /* entries between the steps of a prefetch */
    DIGIT_BYTES = 7, /* of a member in one sort key; the last byte says how many there were */
    FEW_TIES = 6
};

struct draft_text {
    struct draft_text *next;
    size_t size; /* of the whole block */
    size_t used;
};

void zset_draft_reserve(struct zset_draft *draft, size_t capacity)
{
    if (capacity <= draft->capacity)
        return;
    draft->entries = memory_resize(draft->entries, capacity * sizeof *draft->entries);
    draft->capacity = capacity;
}

struct slice zset_draft_keep(struct zset_draft *draft, struct slice member)
{
    struct draft_text *text = draft->texts;
    if (!text || member.size > text->size - text->used) {
        size_t size = text ? MIN(2 * text->size, LARGEST_TEXT_SIZE) : FIRST_TEXT_SIZE;
        size = MAX(size, sizeof *text + member.size);
        text = memory_allocate(size);
        *text = (struct draft_text){draft->texts, size, sizeof *text};
        draft->texts = text;
    }
    uint8_t *copy = (uint8_t *)text + text->used;
    text->used += member.size;
    slice_copy(copy, member);
    return slice_of(copy, member.size);
}

static struct slice member_of(const struct zset_draft *draft, struct sort_item item)
{
    return draft_member(&draft->entries[item.value]);
}

/* Starts loading the entry and the member of items that come a little later. */
static void prefetch_after(const struct zset_draft *draft, const struct sort_item *items, size_t at,
                           size_t count)
{
    if (at + 2 * LOOKAHEAD >= count)
        return;
    const struct draft_entry *later = &draft->entries[items[at + 2 * LOOKAHEAD].value];
    prefetch_line(later);
    prefetch_line(&later->score);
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

static void insert_by_member(const struct zset_draft *draft, struct sort_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_item item = items[i];
        struct slice member = member_of(draft, item);
        size_t at = i;
        for (; at > 0 && slice_compare(member_of(draft, items[at - 1]), member) > 0; at--)
            items[at] = items[at - 1];
        items[at] = item;
        job_spend(draft->job, 1 + work_of_bytes(member.size));
    }
}

/* Sorts distinct members that agree in their first `depth` bytes. It recurses only into runs of at most
 * half the items, so the stack stays shallow whatever the members are. */
static void sort_by_member(const struct zset_draft *draft, struct sort_item *items, size_t count,
                           size_t depth)
{
    while (count > FEW_TIES) {
        for (size_t i = 0; i < count; i++) {
            prefetch_after(draft, items, i, count);
            items[i].key = digit_of(member_of(draft, items[i]), depth);
            job_spend(draft->job, 1);
        }
        radix_sort(items, count, draft->job);
        depth += DIGIT_BYTES;
        size_t majority_start = 0;
        size_t majority = 0;
        for (size_t start = 0, length; start < count; start += length) {
            length = run_length(items + start, count - start, draft->job);
            if (length > count / 2) {
                majority_start = start;
                majority = length;
            } else if (length > 1) {
                sort_by_member(draft, items + start, length, depth);
            }
            job_spend(draft->job, 1);
        }
        items += majority_start;
        count = majority;
    }
    insert_by_member(draft, items, count);
}

/* Finds runs of equal scores a batch at a time, so that the cache misses of their members overlap. */
static void sort_ties(const struct zset_draft *draft)
{
    struct sort_item *order = draft->order;
    for (size_t at = 0; at < draft->count;) {
        struct sort_item *runs[ZSET_BATCH];
        size_t lengths[ZSET_BATCH];
        size_t found = 0;
        for (; at < draft->count && found < ZSET_BATCH; job_spend(draft->job, 1)) {
            runs[found] = order + at;
            at += lengths[found] = run_length(order + at, draft->count - at, draft->job);
            found += lengths[found] > 1;
        }
        for (size_t run = 0; run < found; run++)
            for (size_t i = 0; i < MIN(lengths[run], LOOKAHEAD); i++)
                prefetch_line(&draft->entries[runs[run][i].value]);
        for (size_t run = 0; run < found; run++)
            for (size_t i = 0; i < MIN(lengths[run], LOOKAHEAD); i++)
                draft_prefetch_member(&draft->entries[runs[run][i].value]);
        for (size_t run = 0; run < found; run++)
            sort_by_member(draft, runs[run], lengths[run], 0);
    }
}

void zset_draft_sort(struct zset_draft *draft)
{
    size_t count = draft->count;
    struct sort_item *order = draft->order = memory_allocate(count * sizeof *order);
    for (size_t i = 0; i < count; i++) {
        order[i] = (struct sort_item){score_key(draft->entries[i].score), i};
        job_spend(draft->job, 1);
    }
    radix_sort(order, count, draft->job);
    sort_ties(draft);
}

const struct draft_entry *zset_draft_at(const struct zset_draft *draft, size_t rank)
{
    if (!draft->order)
        return &draft->entries[rank];
    prefetch_after(draft, draft->order, rank, draft->count);
    return &draft->entries[draft->order[rank].value];
}

static bool stays_flat(const struct zset_draft *draft, const struct value_space *space)
{
    size_t size = 0;
    for (size_t i = 0; i < draft->count; i++) {
        size += draft->entries[i].size;
        if (!zset_stays_flat(space, draft->count, draft->entries[i].size, size))
            return false;
    }
    return true;
}

static void build_flat(const struct zset_draft *draft, struct value *zset)
{
    struct ziplist_item *items = memory_allocate(draft->count * sizeof *items);
    for (size_t rank = 0; rank < draft->count; rank++) {
        const struct draft_entry *entry = zset_draft_at(draft, rank);
        items[rank] = ziplist_item_of(score_key(entry->score), draft_member(entry), entry->hash);
    }
    struct ziplist_frame frame;
    uint8_t *bytes = value_splice(zset, 0, 0, ziplist_measure(items, draft->count, &frame));
    ziplist_pack(bytes, items, draft->count, frame);
    memory_free(items);
}

static void build_skiplist(const struct zset_draft *draft, struct value *zset)
{
    struct zset_object *large = zset_object_create(zset->space->heap);
    struct skiplist_builder builder;
    skiplist_build(&builder, &large->list, draft->count, draft->job);
    for (size_t rank = 0; rank < draft->count; rank++) {
        const struct draft_entry *entry = zset_draft_at(draft, rank);
        skiplist_builder_add(&builder, draft_member(entry), entry->hash, score_key(entry->score));
    }
    skiplist_builder_finish(&builder);
    value_set_object(zset, ZSET_SKIPLIST, &large->object);
}

struct value zset_draft_build(const struct zset_draft *draft, struct value_space *space)
{
    struct value zset = value_empty(space, VALUE_ZSET);
    if (!stays_flat(draft, space))
        build_skiplist(draft, &zset);
    else if (draft->count > 0)
        build_flat(draft, &zset);
    return zset;
}

void zset_draft_free(struct zset_draft *draft)
{
    memory_free(draft->entries);
    memory_free(draft->order);
    for (struct draft_text *text = draft->texts, *next; text; text = next) {
        next = text->next;
        memory_free(text);
    }
    *draft = (struct zset_draft){.job = draft->job};
}

struct value zset_copy_ranks(const struct value *zset, uint64_t first, uint64_t count, struct job *job)
{
    struct zset_draft draft = {.job = job};
    zset_draft_reserve(&draft, count);
    struct zset_iterator iterator;
    zset_iterate(&iterator, zset, first, ZSET_ASCENDING);
    for (struct zset_entry entry; draft.count < count && zset_next(&iterator, &entry);) {
        zset_draft_add(&draft, entry.member, member_hash(zset->space->heap, entry.member), entry.score);
        job_spend(job, 1 + work_of_bytes(entry.member.size));
    }
    struct value copy = zset_draft_build(&draft, zset->space);
    zset_draft_free(&draft);
    return copy;
}
