/* The table of classes, and the calls that go through it. */
#include "types/value.h"

#include "base/require.h"
#include "structures/dictionary/text_page.h"
#include "structures/hashtable/hashtable.h"
#include "structures/integers/integers.h"
#include "structures/list/list_pages.h"
#include "structures/skiplist/skiplist.h"
#include "types/compact.h"
#include "types/hash/name_lists.h"
#include "types/string/string.h"

const struct value_class *value_class_of(enum value_type type)
{
    static const struct value_class *const classes[VALUE_TYPE_LIMIT] = {
        [VALUE_STRING] = &string_class, [VALUE_LIST] = &list_class, [VALUE_SET] = &set_class,
        [VALUE_ZSET] = &zset_class,     [VALUE_HASH] = &hash_class,
    };
    REQUIRE(type > VALUE_NONE && type < VALUE_TYPE_LIMIT);
    return classes[type];
}

uint64_t value_count(const struct value *value)
{
    return value_class_of(value->type)->count(value);
}

size_t value_footprint(const struct value *value)
{
    return value->object ? value_class_of(value->type)->footprint(value) : value->flat.size;
}

size_t value_rough_footprint(const struct value *value)
{
    return value->object ? value_class_of(value->type)->rough_footprint(value) : value->flat.size;
}

size_t value_shared_footprint(const struct value *value)
{
    const struct value_class *class = value_class_of(value->type);
    return value->object && class->shared_footprint ? class->shared_footprint(value) : 0;
}

void value_prefetch(const struct value *value, const struct slice *members, size_t count)
{
    enum {
        SOON_CACHED = 2048 /* members */
    };
    /* The members of a small value may lie anywhere in what the space shares. */
    if (!value->object ||
        (value_count(value) < SOON_CACHED && !value_class_of(value->type)->shared_footprint))
        return;
    const struct object *objects[VALUE_PREFETCH_BATCH];
    for (size_t i = 0; i < VALUE_PREFETCH_BATCH; i++)
        objects[i] = value->object;
    for (size_t done = 0; done < count; done += VALUE_PREFETCH_BATCH)
        value_class_of(value->type)
            ->prefetch(value->space, objects, members + done, MIN(count - done, VALUE_PREFETCH_BATCH));
}

struct value value_copy(const struct value *value, struct job *job)
{
    struct value copy = value_empty(value->space, value->type);
    if (value->object) {
        value_set_object(&copy, value->encoding, value_class_of(value->type)->copy(value, job));
    } else {
        struct flat_room room;
        struct value ordinary = value_expand(value, &room);
        value_set_flat(&copy, ordinary.encoding, ordinary.flat);
    }
    return copy;
}

void value_destroy(struct value *value, struct job *job)
{
    if (value->object) {
        value_class_of(value->type)->destroy(value, job);
        object_free(value->space->heap, value->object);
    }
    buffer_free(&value->storage);
    value->object = NULL;
    value->encoding = 0;
    value->flat = (struct slice){0};
}

bool value_page_valid(const struct page *page)
{
    switch (page->kind) {
    case PAGE_OVERFLOW:
        return true;
    case PAGE_HASHTABLE:
        return hashtable_page_valid(page);
    case PAGE_INTEGERS:
        return integers_page_valid(page);
    case PAGE_SKIPLIST:
        return skiplist_page_valid(page);
    case PAGE_HASH_INDEX:
        return hash_index_page_valid(page);
    case PAGE_LIST:
        return list_page_valid(page);
    case PAGE_STRING:
        return string_page_valid(page);
    case PAGE_TEXTS:
        return text_page_valid(page);
    case PAGE_NAME_LIST:
        return name_list_page_valid(page);
    default:
        return false;
    }
}
