#include "types/list/list.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"

/* A flat list is a 16-bit count and a run without overflow pages; an empty one has no bytes. Each change
 * copies it, so it stays short. */
enum {
    COUNT_SIZE = sizeof(uint16_t),
    FLAT_RUN = 1024,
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

static struct slice flat_run(struct slice flat)
{
    return flat.size ? slice_of(flat.data + COUNT_SIZE, flat.size - COUNT_SIZE) : SLICE("");
}

uint64_t list_count(const struct value *list)
{
    if (list->object)
        return list_pages_count(pages_of(list));
    return list->flat.size ? load_u16(list->flat.data) : 0;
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
        *iterator = (struct list_iterator){0};
    else if (list->object)
        list_pages_iterate(pages_of(list), index, toward == LIST_HEAD, iterator);
    else
        list_run_iterate(NULL, flat_run(list->flat), count, index, toward == LIST_HEAD, iterator);
}

bool list_next(struct list_iterator *iterator, struct slice *element)
{
    return list_iterator_next(iterator, element);
}

struct slice list_get(const struct value *list, uint64_t index)
{
    struct list_iterator iterator;
    struct slice element;
    list_iterate(list, index, LIST_TAIL, &iterator);
    bool found = list_next(&iterator, &element);
    REQUIRE(found);
    return element;
}

/* Replaces bytes of the run, leaving `count` elements. Returns where the added bytes go. */
static uint8_t *splice_flat(struct value *list, size_t offset, size_t removed, size_t added, uint64_t count)
{
    if (count == 0)
        return value_splice(list, 0, list->flat.size, 0);
    uint8_t *bytes = list->flat.size ? value_splice(list, COUNT_SIZE + offset, removed, added)
                                     : value_splice(list, 0, 0, COUNT_SIZE + added);
    store_u16(bytes, (uint16_t)count);
    return bytes + COUNT_SIZE + offset;
}

void list_insert(struct value *list, uint64_t index, struct slice element)
{
    uint64_t count = list_count(list);
    REQUIRE(index <= count);
    if (!list->object) {
        struct slice run = flat_run(list->flat);
        if (element.size <= LIST_INLINE_ELEMENT && run.size + LIST_TAGS_SIZE + element.size <= FLAT_RUN) {
            uint8_t room[LIST_MAX_CELL];
            struct slice cell = list_cell_create(NO_OWNER, element, room);
            slice_copy(splice_flat(list, list_run_offset(run, count, index), 0, cell.size, count + 1), cell);
            return;
        }
        struct list_object *paged = create_object(list->space->heap);
        list_pages_start(&paged->pages, run, count);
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

void list_remove_range(struct value *list, uint64_t index, uint64_t count, struct job *job)
{
    uint64_t total = list_count(list);
    REQUIRE(index <= total && count <= total - index);
    if (list->object) {
        list_pages_remove_range(pages_of(list), index, count, job);
    } else if (count > 0) {
        struct slice run = flat_run(list->flat);
        size_t start = list_run_offset(run, total, index);
        splice_flat(list, start, list_run_offset(run, total, index + count) - start, 0, total - count);
    }
}

uint64_t list_remove_equal(struct value *list, enum list_end end, struct slice element, uint64_t limit,
                           uint64_t *searched, struct job *job)
{
    if (list->object)
        return list_pages_remove_equal(pages_of(list), end == LIST_TAIL, element, limit, searched, job);
    *searched = list_count(list);
    struct slice run = flat_run(list->flat);
    size_t matches = list_run_count_equal(NULL, run, element);
    size_t removed = MIN(matches, limit);
    if (removed > 0) {
        uint64_t count = *searched;
        size_t size = list_run_remove_equal(NO_OWNER, splice_flat(list, 0, 0, 0, count), run.size, element,
                                            end == LIST_TAIL ? matches - removed : 0, removed);
        splice_flat(list, size, run.size - size, 0, count - removed);
    }
    return removed;
}

static const char *encoding_name(const struct value *list)
{
    return list->object ? "quicklist" : "listpack";
}

static bool flat_valid(uint8_t encoding, struct slice flat)
{
    return encoding == LIST_FLAT && flat.size > COUNT_SIZE && flat.size <= COUNT_SIZE + FLAT_RUN &&
           list_run_valid(flat_run(flat), load_u16(flat.data), 0);
}

static const char *check(const struct value *list)
{
    if (list->object)
        return list->encoding == LIST_PAGED ? list_pages_check(pages_of(list)) : "a list's encoding is wrong";
    return list->flat.size == 0 || flat_valid(list->encoding, list->flat) ? NULL : "a flat list is malformed";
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
    for (struct slice bytes; walk->left > 0 && list_next(&iterator, &bytes);)
        element_walk_deliver(walk, (struct element){.bytes = bytes});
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
