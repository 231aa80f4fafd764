/* Each weight gives a 64-bit key for a radix sort. Only items with equal keys are compared. */
#include "commands/key/sort_order_internal.h"

#include "base/bytes.h"
#include "types/zset/zset.h"

#include <endian.h>

enum {
    COMPARISON_WORK = 2,
    LONGEST_SKIPPED = 256
};

/* How many bytes all the texts begin with alike. */
static size_t shared_size(const struct ordering *ordering)
{
    const uint8_t *sample = NULL;
    size_t shared = LONGEST_SKIPPED;
    for (size_t i = 0; i < ordering->count && shared > 0; i++) {
        struct slice text = ordering->items[i].text;
        if (!text.data)
            continue;
        sample = sample ? sample : text.data;
        size_t most = MIN(shared, text.size);
        for (shared = 0; shared < most && text.data[shared] == sample[shared];)
            shared++;
        job_spend(ordering->job, 1 + shared / sizeof(uint64_t));
    }
    return shared;
}

static uint64_t key_of_text(struct slice text, size_t skipped)
{
    uint8_t bytes[sizeof(uint64_t)] = {0};
    if (text.data)
        short_copy(bytes, slice_of(text.data + skipped, MIN(text.size - skipped, sizeof bytes)));
    return be64toh(load_u64(bytes));
}

/* For two with one key. */
static int compare(const struct ordering *ordering, const struct weighted *a, const struct weighted *b)
{
    job_spend(ordering->job, COMPARISON_WORK + (ordering->alphabetic ? a->text.size : a->element.size) / KIB);
    if (!ordering->alphabetic)
        return slice_compare(a->element, b->element);
    if (!a->text.data || !b->text.data)
        return (a->text.data != NULL) - (b->text.data != NULL);
    return slice_compare(a->text, b->text);
}

/* A merge sort, because qsort could not pause while it allocates and copies, nor promise to be stable. */
static void sort_ties(const struct ordering *ordering, struct sort_item *ties, size_t count,
                      struct sort_item *spare)
{
    if (count < 2)
        return;
    size_t middle = count / 2;
    sort_ties(ordering, ties, middle, spare);
    sort_ties(ordering, ties + middle, count - middle, spare);
    job_copy(ordering->job, spare, ties, middle * sizeof *ties);
    for (size_t left = 0, right = middle, at = 0; left < middle; at++, job_spend(ordering->job, 1)) {
        int order = right < count ? compare(ordering, &ordering->items[spare[left].value],
                                            &ordering->items[ties[right].value])
                                  : 0;
        ties[at] = (ordering->descending ? order >= 0 : order <= 0) ? spare[left++] : ties[right++];
    }
}

const struct sort_item *sort_order(const struct ordering *ordering, size_t first, size_t end,
                                   struct arena *arena)
{
    size_t count = ordering->count, skipped = ordering->alphabetic ? shared_size(ordering) : 0;
    struct sort_item *order = arena_allocate(arena, 2 * count * sizeof *order), *spare = order + count;
    for (size_t i = 0; i < count; i++, job_spend(ordering->job, 1)) {
        const struct weighted *item = &ordering->items[i];
        uint64_t key = ordering->alphabetic ? key_of_text(item->text, skipped) : score_key(item->score);
        order[i] = (struct sort_item){ordering->descending ? ~key : key, i};
    }
    radix_sort_with(order, spare, count, ordering->job);
    for (size_t start = 0, next; start < end; start = next) {
        for (next = start; next < count && order[next].key == order[start].key; next++)
            job_spend(ordering->job, 1);
        if (next > first)
            sort_ties(ordering, order + start, next - start, spare);
    }
    return order + first;
}
