/* Where a value keeps its contents: in flat bytes or in an object. The types build on this file. */
#include "base/memory.h"
#include "base/require.h"
#include "types/value.h"

void *object_create(struct heap *heap, size_t size)
{
    struct object *object = memory_zeroed(1, size);
    object->id = heap_register(heap, object);
    return object;
}

struct version *object_freeze(const struct value *value, const void *header, size_t size)
{
    return version_take((struct page_owner){value->space->heap, value->object->id}, slice_of(header, size));
}

struct object *object_adopt(struct heap *heap, const void *empty, size_t size,
                            bool (*adopt_pages)(struct heap *heap, struct object *object))
{
    struct object *object = memcpy(memory_allocate(size), empty, size);
    if (heap_claim(heap, object->id, object) && adopt_pages(heap, object))
        return object;
    memory_free(object);
    return NULL;
}

void object_free(struct heap *heap, struct object *object)
{
    heap_unregister(heap, object->id);
    memory_free(object);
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
