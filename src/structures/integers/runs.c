/* Where two lists interleave, the loops write first and then decide whether that counts: a branch on which
 * list is ahead would be mispredicted half of the time. Where one list is much the longer, they search it. */
#include "structures/integers/runs.h"

#include <string.h>

enum {
    /* Searching for one run costs about as much as merging this many. */
    SEARCH_COST = 8,
    NEAR_RUNS = 16,
};

size_t runs_count(struct runs runs)
{
    size_t count = runs.size;
    if (!runs_are_singles(runs))
        for (size_t i = 0; i < runs.size; i++)
            count += runs.lasts[i] - runs.firsts[i];
    return count;
}

size_t runs_search(struct runs runs, size_t from, uint64_t key)
{
    if (from == runs.size || key <= runs.lasts[from])
        return from;
    if (key > runs.lasts[runs.size - 1])
        return runs.size;
    size_t size = runs.size - 1 - from;
    /* A walk through the runs mostly looks for one that is near. */
    if (size > NEAR_RUNS && key <= runs.lasts[from + NEAR_RUNS])
        size = NEAR_RUNS;
    for (; size > 1; size -= size / 2)
        from += size / 2 & -(size_t)(runs.lasts[from + size / 2] < key);
    return from + 1;
}

size_t runs_search_above(struct runs runs, size_t from, uint64_t key)
{
    return key == UINT64_MAX ? runs.size : runs_search(runs_of_keys(runs.firsts, runs.size), from, key + 1);
}

void runs_list_keys(struct runs runs, uint64_t *keys)
{
    for (size_t i = 0; i < runs.size; i++) {
        uint64_t first = runs.firsts[i], length = runs.lasts[i] - first + 1;
        for (uint64_t j = 0; j < length; j++)
            *keys++ = first + j;
    }
}

void runs_mark(struct runs runs, uint64_t base, uint64_t *words)
{
    if (runs_are_singles(runs))
        for (size_t i = 0; i < runs.size; i++)
            words[(runs.firsts[i] - base) / 64] |= (uint64_t)1 << runs.firsts[i] % 64;
    else
        for (size_t i = 0; i < runs.size; i++)
            bits_set(words, runs.firsts[i] - base, runs.lasts[i] - base);
}

void runs_join(struct runs *result, struct runs runs)
{
    if (!runs.size)
        return;
    size_t i = !result->size;
    if (!result->size)
        runs_push(result, (struct run){runs.firsts[0], runs.lasts[0]});
    struct runs out = *result;
    for (uint64_t last = out.lasts[out.size - 1]; i < runs.size; i++) {
        out.firsts[out.size] = runs.firsts[i];
        out.size += !run_continues(last, runs.firsts[i]);
        out.lasts[out.size - 1] = last = runs.lasts[i];
    }
    result->size = out.size;
}

void runs_append(struct runs *result, struct runs runs)
{
    memcpy(result->firsts + result->size, runs.firsts, runs.size * sizeof *runs.firsts);
    if (!runs_are_singles(*result))
        memcpy(result->lasts + result->size, runs.lasts, runs.size * sizeof *runs.lasts);
    result->size += runs.size;
}

void runs_intersect(struct runs *result, struct runs left, struct runs right)
{
    if (left.size > right.size) {
        runs_intersect(result, right, left);
        return;
    }
    struct runs out = *result;
    if (left.size * SEARCH_COST < right.size) {
        for (size_t i = 0, from = 0; i < left.size; i++) {
            from = runs_search(right, from, left.firsts[i]);
            for (size_t j = from; j < right.size && right.firsts[j] <= left.lasts[i]; j++)
                runs_push(&out, (struct run){MAX(left.firsts[i], right.firsts[j]),
                                             MIN(left.lasts[i], right.lasts[j])});
        }
    } else if (runs_are_singles(left) && runs_are_singles(right) && runs_are_singles(out)) {
        out.size += kernel_fastest()->intersect(left.firsts, left.size, right.firsts, right.size,
                                                out.firsts + out.size);
    } else {
        for (size_t i = 0, j = 0; i < left.size && j < right.size;) {
            uint64_t left_last = left.lasts[i], right_last = right.lasts[j];
            struct run run = {MAX(left.firsts[i], right.firsts[j]), MIN(left_last, right_last)};
            runs_push(&out, run);
            out.size -= run.first > run.last;
            i += left_last <= right_last;
            j += right_last <= left_last;
        }
    }
    result->size = out.size;
}

/* Appends a run that begins no earlier than the last one of the list, with which it may overlap. */
static inline void absorb(struct runs *out, uint64_t *last, struct run run)
{
    out->firsts[out->size] = run.first;
    out->size += run.first > *last;
    out->lasts[out->size - 1] = *last = MAX(*last, run.last);
}

/* The same for many runs. */
static void absorb_all(struct runs *out, uint64_t *last, struct runs runs)
{
    size_t i = 0;
    for (; i < runs.size && runs.firsts[i] <= *last; i++)
        out->lasts[out->size - 1] = *last = MAX(*last, runs.lasts[i]);
    runs_append(out, runs_slice(runs, i, runs.size));
    *last = out->lasts[out->size - 1];
}

void runs_unite(struct runs *result, struct runs left, struct runs right)
{
    if (left.size > right.size) {
        runs_unite(result, right, left);
        return;
    }
    if (!left.size) {
        runs_append(result, right);
        return;
    }
    struct runs out = *result;
    uint64_t last = MIN(left.firsts[0], right.firsts[0]);
    runs_push(&out, (struct run){last, last});
    size_t i = 0, j = 0;
    if (left.size * SEARCH_COST < right.size) {
        for (size_t to; i < left.size; i++, j = to) {
            to = runs_search_above(right, j, left.firsts[i]);
            absorb_all(&out, &last, runs_slice(right, j, to));
            absorb(&out, &last, (struct run){left.firsts[i], left.lasts[i]});
        }
    } else if (runs_are_singles(out)) {
        for (out.size--; i < left.size && j < right.size;) {
            uint64_t left_key = left.firsts[i], right_key = right.firsts[j];
            out.firsts[out.size++] = last = MIN(left_key, right_key);
            i += left_key <= right_key;
            j += right_key <= left_key;
        }
    } else {
        while (i < left.size && j < right.size) {
            bool is_left = left.firsts[i] < right.firsts[j];
            uint64_t choice = -(uint64_t)is_left;
            absorb(&out, &last,
                   (struct run){MIN(left.firsts[i], right.firsts[j]),
                                (left.lasts[i] & choice) | (right.lasts[j] & ~choice)});
            i += is_left;
            j += !is_left;
        }
    }
    absorb_all(&out, &last,
               i < left.size ? runs_slice(left, i, left.size) : runs_slice(right, j, right.size));
    result->size = out.size;
}

void runs_subtract(struct runs *result, struct runs left, struct runs right)
{
    struct runs out = *result;
    size_t i = 0, j = 0;
    if (runs_are_singles(left)) {
        while (i < left.size && j < right.size) {
            uint64_t key = left.firsts[i], right_last = right.lasts[j];
            runs_push(&out, (struct run){key, key});
            out.size -= key >= right.firsts[j];
            i += key <= right_last;
            j += key > right_last;
        }
    }
    for (; i < left.size && j < right.size; i++) {
        struct run rest = {left.firsts[i], left.lasts[i]};
        for (; j < right.size && right.lasts[j] < rest.last; j++) {
            if (right.firsts[j] > rest.first)
                runs_push(&out, (struct run){rest.first, right.firsts[j] - 1});
            rest.first = MAX(rest.first, right.lasts[j] + 1);
        }
        if (j == right.size)
            runs_push(&out, rest);
        else if (right.firsts[j] > rest.first)
            runs_push(&out, (struct run){rest.first, MIN(rest.last, right.firsts[j] - 1)});
    }
    runs_append(&out, runs_slice(left, i, left.size));
    result->size = out.size;
}

static void push_bits(struct runs *out, uint64_t base, uint64_t bits)
{
    for (; bits; bits &= bits - 1) {
        uint64_t key = base + (uint64_t)__builtin_ctzll(bits);
        runs_push(out, (struct run){key, key});
    }
}

void runs_intersect_bitmap(struct runs *result, struct runs runs, const uint64_t *bitmap)
{
    struct runs out = *result;
    for (size_t i = 0; i < runs.size; i++) {
        uint64_t first = runs.firsts[i], last = runs.lasts[i];
        if (runs_are_singles(runs)) {
            runs_push(&out, (struct run){first, first});
            out.size -= !bitmap_test(bitmap, first);
            continue;
        }
        uint64_t wanted = UINT64_MAX << first % 64, word = first / 64;
        for (; word < last / 64; word++, wanted = UINT64_MAX)
            push_bits(&out, word * 64, bitmap[word % BITMAP_WORDS] & wanted);
        push_bits(&out, word * 64, bitmap[word % BITMAP_WORDS] & wanted & UINT64_MAX >> (63 - last % 64));
    }
    result->size = out.size;
}
