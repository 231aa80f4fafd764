#include "storage/backup/backup_uses_internal.h"

#include "base/memory.h"

#include <stdlib.h>

static int compare_places(const void *left, const void *right)
{
    const struct packed_blob *a = *(struct packed_blob *const *)left,
                             *b = *(struct packed_blob *const *)right;
    if (a->pack != b->pack)
        return a->pack < b->pack ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void add_uses(struct blob_uses *uses, const struct packed_blobs *list)
{
    uses->items = memory_grow(uses->items, &uses->capacity, uses->count + list->count, sizeof *uses->items);
    for (size_t i = 0; i < list->count; i++)
        uses->items[uses->count++] = &list->items[i];
}

void blob_uses_sort(struct blob_uses *uses)
{
    if (uses->count > 0)
        qsort(uses->items, uses->count, sizeof *uses->items, compare_places);
}

size_t blob_uses_next(const struct blob_uses *uses, size_t index)
{
    size_t next = index + 1;
    while (next < uses->count && compare_places(&uses->items[index], &uses->items[next]) == 0)
        next++;
    return next;
}

struct blob_uses blob_uses_of(const struct backup_point *points, size_t count)
{
    struct blob_uses uses = {0};
    for (size_t i = 0; i < count; i++) {
        add_uses(&uses, &points[i].chunks);
        add_uses(&uses, &points[i].log);
    }
    blob_uses_sort(&uses);
    return uses;
}

static int compare_pack(const void *number, const void *use)
{
    return chunk_id_compare(number, &(*(struct packed_blob *const *)use)->pack);
}

bool blob_uses_have_pack(const struct blob_uses *uses, uint64_t pack)
{
    return uses->count > 0 && bsearch(&pack, uses->items, uses->count, sizeof *uses->items, compare_pack);
}
