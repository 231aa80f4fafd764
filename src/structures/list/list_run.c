#include "structures/list/list_run.h"

#include "heap/overflow.h"
#include "structures/short_bytes.h"

struct slice list_cell_create(struct page_owner owner, struct slice element, uint8_t room[LIST_MAX_CELL])
{
    uint8_t tag = (uint8_t)MIN(element.size, LIST_OVERFLOW_TAG);
    if (tag == LIST_OVERFLOW_TAG)
        store_u32(room + 1, overflow_create(owner, element));
    else
        short_copy(room + 1, element);
    size_t size = list_cell_size(tag);
    room[0] = room[size - 1] = tag;
    return slice_of(room, size);
}

size_t list_run_offset(struct slice run, size_t count, size_t index)
{
    size_t offset = 0;
    if (index <= count / 2) {
        for (size_t i = 0; i < index; i++)
            offset += list_cell_size(run.data[offset]);
        return offset;
    }
    for (offset = run.size; count > index; count--)
        offset -= list_cell_size(run.data[offset - 1]);
    return offset;
}

size_t list_run_count_equal(const struct heap *heap, struct slice run, struct slice element)
{
    size_t count = 0;
    for (size_t at = 0; at < run.size; at += list_cell_size(run.data[at]))
        count += slice_equal(list_cell_element(heap, run.data + at), element);
    return count;
}

size_t list_run_remove_equal(struct page_owner owner, uint8_t *run, size_t size, struct slice element,
                             size_t kept, size_t removed)
{
    size_t new_size = 0;
    size_t matches = 0;
    for (size_t at = 0; at < size;) {
        uint8_t *cell = run + at;
        size_t cell_size = list_cell_size(cell[0]);
        at += cell_size;
        if (matches < kept + removed && slice_equal(list_cell_element(owner.heap, cell), element) &&
            matches++ >= kept) {
            if (cell[0] == LIST_OVERFLOW_TAG)
                overflow_discard(owner, cell + 1);
        } else {
            memmove(run + new_size, cell, cell_size);
            new_size += cell_size;
        }
    }
    return new_size;
}

bool list_run_valid(struct slice run, size_t count, size_t overflow_count)
{
    size_t cells = 0;
    size_t overflows = 0;
    for (size_t at = 0; at < run.size; cells++) {
        uint8_t tag = run.data[at];
        at += list_cell_size(tag);
        if (at > run.size || run.data[at - 1] != tag)
            return false;
        overflows += tag == LIST_OVERFLOW_TAG;
    }
    return cells == count && overflows == overflow_count;
}
