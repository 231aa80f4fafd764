#include "structures/list/list_series.h"

struct slice list_item_create(struct page_owner owner, struct slice element, struct list_item_room *room)
{
    if (element.size <= TEXT_MAX_SIZE)
        return quick_pack(element, &room->packed);
    if (element.size > LIST_INLINE_ELEMENT)
        return item_create(owner, element, &room->packed);
    room->plain[0] = PLAIN_TEXT;
    slice_copy(room->plain + 1, element);
    return slice_of(room->plain, 1 + element.size);
}

size_t list_series_count_equal(const struct series *series, const struct heap *heap,
                               const struct sought_text *sought)
{
    size_t count = 0;
    for (struct column_position at = {0}; at.index < series_count(series);)
        count += series_search(series, heap, &at, false, UINT64_MAX, sought);
    return count;
}

size_t list_series_remove_equal(struct page_owner owner, uint8_t *bytes, size_t size, size_t count,
                                const struct sought_text *sought, size_t kept, size_t removed)
{
    size_t passed = 0;
    for (struct column_position at = {0}; removed > 0;) {
        struct series series = series_of(slice_of(bytes, size), count);
        while (!series_holds(&series, owner.heap, at, sought) || passed++ < kept)
            series_advance(&series, &at);
        struct column_position end = at;
        for (; removed > 0 && end.index < count && series_holds(&series, owner.heap, end, sought);
             series_advance(&series, &end), removed--)
            if (series_is_reference(&series, end))
                overflow_discard(owner, series_cell(&series, end).data + 1);
        size = series_remove(bytes, size, count, at.index, end.index - at.index);
        count -= end.index - at.index;
    }
    return size;
}

bool list_series_valid(struct slice bytes, size_t count, size_t overflow_count)
{
    size_t references;
    return count <= LIST_SERIES_MAX_COUNT && bytes.size <= LIST_SERIES_MAX_SIZE &&
           series_valid(bytes, count, (struct series_limits){1 + LIST_INLINE_ELEMENT, TEXT_REFERENCE_SIZE},
                        &references) &&
           references == overflow_count;
}
