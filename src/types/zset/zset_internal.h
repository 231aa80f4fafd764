/* What the sorted set's own files share about its two forms. */
#pragma once

#include "structures/skiplist/skiplist.h"
#include "types/zset/zset.h"

/* Whatever the settings say: a flat value is copied whole for each change. */
#define ZSET_MAX_FLAT_SIZE (128 * KIB)

struct zset_object {
    struct object object;
    struct skiplist list;
};

static inline struct skiplist *zset_skiplist(const struct value *zset)
{
    return &CONTAINER_OF(zset->object, struct zset_object, object)->list;
}

/* Registered, and empty. */
struct zset_object *zset_object_create(struct heap *heap);

/* Whether so many members, of that longest size and that size in all, stay a ziplist. */
static inline bool zset_stays_flat(const struct value_space *space, size_t count, size_t longest, size_t size)
{
    return count <= MIN(space->limits.zset_ziplist_entries, ZIPLIST_MAX_COUNT) &&
           longest <= MIN(space->limits.zset_ziplist_value, ZIPLIST_MAX_INLINE) && size <= ZSET_MAX_FLAT_SIZE;
}

/* Fills an empty value. */
void zset_make_flat(struct value *zset, struct ziplist_entries entries);
/* The class's `fill`. */
bool zset_fill(struct value *empty, struct slice list, size_t count, struct job *job);
