#include "types/list/list.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"

/* A flat list is a header and a series without overflow pages; an empty one has no bytes. Each change copies
 * it, so it stays short.
 *
 * Clients are told "listpack" by the size of the elements as they know them, not as they are packed. So the
 * header has that size too, until it has once been too large. */
enum {
    FLAT_HEADER_SIZE = 2 * sizeof(uint16_t),
    FLAT_SERIES_SIZE = 2048,
    LISTPACK_SIZE = 1024,
    LISTPACK_ELEMENT = 254,
    LISTPACK_OVERHEAD = 2, /* of an element */
    NO_LISTPACK = UINT16_MAX,
};

struct flat_header {
    size_t count;
    size_t listpack_size;
};

struct list_object {
    struct object object;
    struct list_pages pages;
};

static struct list_pages *pages_of(const struct value *list)
{
    return &((struct list_object *)list->object)->pages;
}

static struct list_object *create_object(struct heap *heap)
{
    struct list_object *list = object_create(heap, sizeof *list);
    list->pages = list_pages_empty(heap, list->object.id);
    return list;
}

static struct flat_header header_of(struct slice flat)
{
    return flat.size ? (struct flat_header){load_u16(flat.data), load_u16(flat.data + sizeof(uint16_t))}
                     : (struct flat_header){0};
}

static struct slice flat_bytes(struct slice flat)
{
    return flat.size ? slice_of(flat.data + FLAT_HEADER_SIZE, flat.size - FLAT_HEADER_SIZE) : SLICE("");
}

static struct series flat_series(struct slice flat)
{
    return series_of(flat_bytes(flat), header_of(flat).count);
}

uint64_t list_count(const struct value *list)
{
    if (list->object)
        return list_pages_count(pages_of(list));
    return header_of(list->flat).count;
}

uint64_t list_work(const struct value *list, uint64_t count)
{
    uint64_t size = list->object ? list_pages_size_estimate(pages_of(list)) : list->flat.size;
    return count * (LIST_ELEMENT_WORK + work_of_bytes(size) / MAX(list_count(list), 1));
}

void list_iterate(const struct value *list, uint64_t index, enum list_end toward,
                  struct list_iterator *iterator)
{
    uint64_t count = list_count(list);
    if (index >= count)
        list_series_iterate(NULL, series_empty(), 0, false, iterator);
    else if (list->object)
        list_pages_iterate(pages_of(list), index, toward == LIST_HEAD, iterator);
    else
        list_series_iterate(list->space->heap, flat_series(list->flat), index + (toward == LIST_HEAD),
                            toward == LIST_HEAD, iterator);
}

bool list_next(struct list_iterator *iterator, struct slice *element)
{
    return list_iterator_next(iterator, element);
}

bool list_read(struct list_iterator *iterator, uint64_t most, struct text_batch *batch)
{
    return list_iterator_read(iterator, most, batch);
}

void list_prepare_search(struct sought_text *sought, struct slice element)
{
    sought_text_start(sought, element);
}

size_t list_search(struct list_iterator *iterator, uint64_t most, const struct sought_text *sought,
                   bool *found)
{
    return list_iterator_search(iterator, most, sought, found);
}

struct slice list_get(const struct value *list, uint64_t index, struct text_room *room)
{
    REQUIRE(index < list_count(list));
    struct series series = list->object ? list_pages_find(pages_of(list), &index) : flat_series(list->flat);
    return series_text(&series, list->space->heap, series_seek(&series, index), room);
}

/* Returns the series for changing, with room for `size` bytes if that is more than it has. */
static uint8_t *open_flat(struct value *list, size_t size)
{
    size_t old_size = list->flat.size, needed = FLAT_HEADER_SIZE + size;
    return value_splice(list, old_size, 0, needed - MIN(needed, old_size)) + FLAT_HEADER_SIZE;
}

/* The series now has `size` bytes. */
static void close_flat(struct value *list, size_t size, struct flat_header header)
{
    size_t kept = header.count ? FLAT_HEADER_SIZE + size : 0;
    uint8_t *bytes = value_splice(list, kept, list->flat.size - kept, 0);
    if (header.count) {
        store_u16(bytes, (uint16_t)header.count);
        store_u16(bytes + sizeof(uint16_t), (uint16_t)header.listpack_size);
    }
}

/* False if the list must become paged. */
static bool insert_flat(struct value *list, size_t index, struct slice element)
{
    struct flat_header header = header_of(list->flat);
    if (element.size > LIST_INLINE_ELEMENT || header.count == LIST_SERIES_MAX_COUNT)
        return false;
    header.listpack_size += LISTPACK_OVERHEAD + element.size;
    if (element.size > LISTPACK_ELEMENT || header.listpack_size > LISTPACK_SIZE)
        header.listpack_size = NO_LISTPACK;
    struct list_item_room room;
    struct slice item = list_item_create(NO_OWNER, element, &room), old = flat_bytes(list->flat);
    struct series_shape shape;
    size_t size = series_size_with(old, header.count, item, &shape);
    if (size > (header.listpack_size == NO_LISTPACK ? FLAT_SERIES_SIZE : LIST_SERIES_MAX_SIZE))
        return false;
    series_insert(open_flat(list, size), old.size, header.count++, index, item, &shape);
    close_flat(list, size, header);
    return true;
}

void list_insert(struct value *list, uint64_t index, struct slice element)
{
    uint64_t count = list_count(list);
    REQUIRE(index <= count);
    if (!list->object) {
        if (insert_flat(list, index, element))
            return;
        struct list_object *paged = create_object(list->space->heap);
        list_pages_start(&paged->pages, flat_bytes(list->flat), count);
        value_set_object(list, LIST_PAGED, &paged->object);
    }
    list_pages_insert(pages_of(list), index, element);
}

void list_push(struct value *list, enum list_end end, struct slice element)
{
    list_insert(list, end == LIST_HEAD ? 0 : list_count(list), element);
}

void list_set(struct value *list, uint64_t index, struct slice element)
{
    list_remove_range(list, index, 1, NULL);
    list_insert(list, index, element);
}

static void count_out(struct flat_header *header, size_t count, size_t element_size)
{
    header->count -= count;
    if (header->listpack_size != NO_LISTPACK)
        header->listpack_size -= MIN(header->listpack_size, count * (LISTPACK_OVERHEAD + element_size));
}

static void remove_flat_range(struct value *list, size_t index, size_t count)
{
    struct flat_header header = header_of(list->flat);
    struct series series = flat_series(list->flat);
    for (struct column_position at = series_seek(&series, index); at.index < index + count;
         series_advance(&series, &at)) {
        struct text_room room;
        count_out(&header, 1,
                  header.listpack_size == NO_LISTPACK
                      ? 0
                      : series_text(&series, list->space->heap, at, &room).size);
    }
    size_t size = flat_bytes(list->flat).size;
    close_flat(list, series_remove(open_flat(list, size), size, series_count(&series), index, count), header);
}

void list_remove_range(struct value *list, uint64_t index, uint64_t count, struct job *job)
{
    uint64_t total = list_count(list);
    REQUIRE(index <= total && count <= total - index);
    if (list->object)
        list_pages_remove_range(pages_of(list), index, count, job);
    else if (count > 0)
        remove_flat_range(list, index, count);
}

uint64_t list_remove_equal(struct value *list, enum list_end end, struct slice element, uint64_t limit,
                           uint64_t *searched, struct job *job)
{
    if (list->object)
        return list_pages_remove_equal(pages_of(list), end == LIST_TAIL, element, limit, searched, job);
    struct flat_header header = header_of(list->flat);
    struct series series = flat_series(list->flat);
    struct sought_text sought;
    sought_text_start(&sought, element);
    *searched = header.count;
    size_t matches = list_series_count_equal(&series, list->space->heap, &sought);
    size_t removed = MIN(matches, limit);
    if (removed > 0) {
        size_t size = flat_bytes(list->flat).size;
        size = list_series_remove_equal(NO_OWNER, open_flat(list, size), size, header.count, &sought,
                                        end == LIST_TAIL ? matches - removed : 0, removed);
        count_out(&header, removed, element.size);
        close_flat(list, size, header);
    }
    return removed;
}

static const char *encoding_name(const struct value *list)
{
    return list->object || header_of(list->flat).listpack_size == NO_LISTPACK ? "quicklist" : "listpack";
}

static bool flat_valid(uint8_t encoding, struct slice flat)
{
    return encoding == LIST_FLAT && flat.size > FLAT_HEADER_SIZE &&
           list_series_valid(flat_bytes(flat), header_of(flat).count, 0);
}

static const char *check(const struct value *list)
{
    if (list->object)
        return list->encoding == LIST_PAGED ? list_pages_check(pages_of(list)) : "a list's encoding is wrong";
    if (list->flat.size && !flat_valid(list->encoding, list->flat))
        return "a flat list is malformed";
    struct series series = flat_series(list->flat);
    return series_check(&series);
}

static struct object *copy(const struct value *list, struct job *job)
{
    struct list_object *twin = create_object(list->space->heap);
    list_pages_copy(&twin->pages, pages_of(list), job);
    return &twin->object;
}

static struct version *freeze(const struct value *list)
{
    return object_freeze(list, list->object, sizeof(struct list_object));
}

static void destroy(struct value *list, struct job *job)
{
    list_pages_destroy(pages_of(list), job);
}

static bool adopt_pages(struct heap *heap, struct object *object)
{
    (void)heap;
    struct list_pages *pages = &((struct list_object *)object)->pages;
    return list_pages_adopt(pages) && list_pages_count(pages) > 0;
}

static struct object *adopt(struct value_space *space, uint8_t encoding, uint32_t id)
{
    struct list_object empty = {{id}, list_pages_empty(space->heap, id)};
    return encoding == LIST_PAGED ? object_adopt(space->heap, &empty, sizeof empty, adopt_pages) : NULL;
}

static size_t footprint(const struct value *list)
{
    return sizeof(struct list_object) + list_pages_footprint(pages_of(list));
}

static size_t rough_footprint(const struct value *list)
{
    return page_tree_rough_footprint(&pages_of(list)->tree, pages_of(list)->overflow_bytes);
}

static void walk_elements(const struct value *list, struct element_walk *walk)
{
    struct list_iterator iterator;
    list_iterate(list, walk->skipped, LIST_TAIL, &iterator);
    for (struct text_batch batch; list_read(&iterator, walk->left, &batch);)
        for (size_t i = 0; i < batch.count; i++)
            element_walk_deliver(walk, (struct element){.bytes = batch.texts[i]});
}

static bool add_element(struct value *list, const struct element *element, struct job *job)
{
    (void)job;
    list_push(list, LIST_TAIL, element->bytes);
    return true;
}

const struct value_class list_class = {
    .name = "list",
    .count = list_count,
    .encoding_name = encoding_name,
    .flat_valid = flat_valid,
    .check = check,
    .walk = walk_elements,
    .add = add_element,
    .copy = copy,
    .freeze = freeze,
    .destroy = destroy,
    .adopt = adopt,
    .footprint = footprint,
    .rough_footprint = rough_footprint,
};
