#include "structures/integers/bookmarks_internal.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/random.h"

#include <string.h>

/* A token is the number of a bucket, and a serial number within it. */
enum {
    SERIAL_BITS = 16,
    BUCKETS = 1 << (BOOKMARK_BITS - SERIAL_BITS),
    BUCKET_SIZE = 8,
};

struct bookmark {
    uint64_t position;
    uint32_t name;
    uint16_t serial;
    uint16_t waiting; /* scans that were given it, and have not come back */
};

struct bucket {
    struct bookmark marks[BUCKET_SIZE]; /* the newest first */
    uint16_t count;
    uint16_t last_serial;
};

struct bookmarks {
    struct hash_key key;
    struct bucket buckets[BUCKETS];
};

struct bookmarks *bookmarks_create(void)
{
    struct bookmarks *bookmarks = memory_zeroed(1, sizeof *bookmarks);
    struct random random;
    random_from_system(&random, sizeof random);
    random_fill(&random, &bookmarks->key, sizeof bookmarks->key);
    for (size_t i = 0; i < BUCKETS; i++)
        bookmarks->buckets[i].last_serial = (uint16_t)random_next(&random);
    return bookmarks;
}

static struct bookmark *find_serial(struct bucket *bucket, uint16_t serial)
{
    for (size_t i = 0; i < bucket->count; i++)
        if (bucket->marks[i].serial == serial)
            return &bucket->marks[i];
    return NULL;
}

static size_t make_room(struct bucket *bucket)
{
    if (bucket->count < BUCKET_SIZE)
        return bucket->count++;
    for (size_t i = BUCKET_SIZE; i-- > 0;)
        if (!bucket->marks[i].waiting)
            return i;
    return BUCKET_SIZE - 1;
}

/* Scans that stop at the same place share a bookmark, so asking for a first batch over and over takes one. */
static size_t find_or_add(struct bucket *bucket, uint32_t name, uint64_t position)
{
    for (size_t i = 0; i < bucket->count; i++)
        if (bucket->marks[i].name == name && bucket->marks[i].position == position)
            return i;
    while (find_serial(bucket, ++bucket->last_serial))
        continue;
    size_t at = make_room(bucket);
    bucket->marks[at] = (struct bookmark){position, name, bucket->last_serial, 0};
    return at;
}

uint32_t bookmarks_add(struct bookmarks *bookmarks, uint32_t name, uint64_t position)
{
    uint64_t place[] = {name, position};
    uint32_t number = (uint32_t)(hash_bytes(&bookmarks->key, slice_of(place, sizeof place)) % BUCKETS);
    struct bucket *bucket = &bookmarks->buckets[number];
    size_t at = find_or_add(bucket, name, position);
    struct bookmark mark = bucket->marks[at];
    if (mark.waiting < UINT16_MAX)
        mark.waiting++;
    memmove(bucket->marks + 1, bucket->marks, at * sizeof mark);
    bucket->marks[0] = mark;
    return number << SERIAL_BITS | mark.serial;
}

bool bookmarks_follow(struct bookmarks *bookmarks, uint32_t name, uint32_t token, uint64_t *position)
{
    struct bookmark *mark = find_serial(&bookmarks->buckets[token >> SERIAL_BITS], (uint16_t)token);
    if (!mark || mark->name != name)
        return false;
    if (mark->waiting)
        mark->waiting--;
    *position = mark->position;
    return true;
}
