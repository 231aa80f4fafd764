#include "types/value.h"

#include "base/memory.h"
#include "base/require.h"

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

void value_prefetch(const struct value *value, const struct slice *members, size_t count)
{
    enum {
        SOON_CACHED = 2048 /* members */
    };
    if (!value->object || value_count(value) < SOON_CACHED)
        return;
    const struct object *objects[VALUE_PREFETCH_BATCH];
    for (size_t i = 0; i < VALUE_PREFETCH_BATCH; i++)
        objects[i] = value->object;
    for (size_t done = 0; done < count; done += VALUE_PREFETCH_BATCH)
        value_class_of(value->type)
            ->prefetch(objects, members + done, MIN(count - done, VALUE_PREFETCH_BATCH));
}

struct value value_copy(const struct value *value, struct job *job)
{
    struct value copy = value_empty(value->space, value->type);
    if (value->object)
        value_set_object(&copy, value->encoding, value_class_of(value->type)->copy(value, job));
    else
        value_set_flat(&copy, value->encoding, value->flat);
    return copy;
}

void value_destroy(struct value *value, struct job *job)
{
    if (value->object) {
        value_class_of(value->type)->destroy(value, job);
        heap_unregister(value->space->heap, value->object->id);
        memory_free(value->object);
    }
    buffer_free(&value->storage);
    *value = value_empty(value->space, value->type);
}

void *object_create(struct heap *heap, size_t size)
{
    struct object *object = memory_zeroed(1, size);
    object->id = heap_register(heap, object);
    return object;
}

static bool owns_flat(const struct value *value)
{
    return value->storage.data && value->flat.data == value->storage.data;
}

uint8_t *value_splice(struct value *value, size_t offset, size_t removed, size_t added)
{
    struct slice old = value->flat;
    REQUIRE(!value->object && offset <= old.size && removed <= old.size - offset);
    size_t tail = old.size - offset - removed;
    size_t size = offset + added + tail;
    bool owned = owns_flat(value);
    value->storage.size = 0;
    uint8_t *bytes = buffer_extend(&value->storage, MAX(size, old.size));
    const uint8_t *source = owned ? bytes : old.data;
    if (!owned && offset)
        memcpy(bytes, source, offset);
    if (tail && (!owned || added != removed))
        memmove(bytes + offset + added, source + offset + removed, tail);
    value->storage.size = size;
    value->flat = slice_of(bytes, size);
    return bytes;
}

void value_set_flat(struct value *value, uint8_t encoding, struct slice flat)
{
    /* Bytes that lie in the storage fit it, so it does not move under them. */
    value->storage.size = 0;
    uint8_t *bytes = buffer_extend(&value->storage, flat.size);
    if (flat.size)
        memmove(bytes, flat.data, flat.size);
    value->flat = slice_of(bytes, flat.size);
    value->encoding = encoding;
    value->object = NULL;
}

void value_set_object(struct value *value, uint8_t encoding, struct object *object)
{
    value->flat = (struct slice){0};
    value->storage.size = 0;
    value->encoding = encoding;
    value->object = object;
}
