/* Comparing one text with many in series, in the order of their bytes, mostly without unpacking them. */
#pragma once

#include "structures/text/series.h"

/* What a search of one series works out once about the item that it is for. */
struct series_probe {
    struct slice item;
    uint64_t head;     /* its first eight bytes after the series's prefix, or all */
    unsigned deciding; /* the quick_deciding_bytes of those. None if it lacks the prefix */
    bool is_integer;
    int64_t integer;
};

static inline uint64_t head_of(struct slice bytes)
{
    return bytes.size ? short_load(slice_of(bytes.data, MIN(bytes.size, sizeof(uint64_t)))) : 0;
}

/* The item is borrowed, and is no reference. */
static inline struct series_probe series_probe_of(const struct series *series, struct slice item)
{
    struct series_probe probe = {.item = item};
    struct slice prefix = series_prefix(series);
    if (series->form == SERIES_INTEGERS) {
        probe.is_integer = quick_unpack_integer(item, &probe.integer);
    } else if (item.size > prefix.size && short_equal(item.data, prefix.data, prefix.size)) {
        probe.head = head_of(slice_of(item.data + prefix.size, item.size - prefix.size));
        probe.deciding = quick_deciding_bytes(item, prefix.size);
    }
    return probe;
}

/* In the order of their spellings. Zeros after the shorter one give the two the same length. */
static inline int compare_spelt(int64_t a, int64_t b)
{
    enum {
        LONGEST = 19
    };
    if ((a < 0) != (b < 0))
        return a < 0 ? -1 : 1;
    uint64_t left = a < 0 ? 0 - (uint64_t)a : (uint64_t)a, right = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
    size_t left_length = decimal_length(left), right_length = decimal_length(right);
    left *= powers_of_ten[LONGEST - left_length];
    right *= powers_of_ten[LONGEST - right_length];
    return left == right ? (int)left_length - (int)right_length : 2 * (left > right) - 1;
}

/* Orders the item at a position, which is no reference, and the probe's, as quick_compare does. */
static inline int series_compare(const struct series *series, struct column_position at,
                                 const struct series_probe *probe)
{
    if (series->form == SERIES_INTEGERS) {
        uint8_t room[PACKED_INTEGER_MAX_SIZE];
        int64_t integer = series_integer(series, at.index);
        return probe->is_integer ? compare_spelt(integer, probe->integer)
                                 : quick_compare(quick_pack_integer(integer, room), probe->item);
    }
    struct slice prefix = series_prefix(series), cell = series_cell(series, at);
    uint64_t head = head_of(cell);
    size_t unlike = head == probe->head ? sizeof head : (size_t)__builtin_ctzll(head ^ probe->head) / 8;
    if (probe->deciding >> unlike & 1 && unlike < cell.size)
        return (uint8_t)(head >> 8 * unlike) - (uint8_t)(probe->head >> 8 * unlike);
    return quick_compare_cell(prefix, cell, probe->item);
}
