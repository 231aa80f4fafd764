/* Linear hashing: the buckets are split in turn, one for each entry that is added. */
#include "heap/number_map_internal.h"

#include "base/hash.h"
#include "base/memory.h"

enum {
    BUCKET_WORK = 8
};

struct number_entry {
    struct number_entry *next;
    uint64_t key;
    uint64_t value;
};

static size_t top_bit(size_t number)
{
    return (size_t)1 << (63 - __builtin_clzll(number));
}

static struct number_entry **bucket_of(const struct number_map *map, uint64_t key)
{
    size_t half = top_bit(map->bucket_count);
    size_t index = hash_word(key) & (2 * half - 1);
    return &map->buckets[index < map->bucket_count ? index : index - half];
}

static struct number_entry **link_to(const struct number_map *map, uint64_t key)
{
    struct number_entry **link = bucket_of(map, key);
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

static void place(struct number_map *map, struct number_entry *entry)
{
    struct number_entry **bucket = bucket_of(map, entry->key);
    entry->next = *bucket;
    *bucket = entry;
}

static void add_bucket(struct number_map *map)
{
    size_t added = map->bucket_count++;
    map->buckets = memory_grow(map->buckets, &map->capacity, map->bucket_count, sizeof *map->buckets);
    map->buckets[added] = NULL;
    if (added == 0)
        return;
    struct number_entry **split = &map->buckets[added - top_bit(added)];
    struct number_entry *entry = *split;
    *split = NULL;
    for (struct number_entry *next; entry; entry = next) {
        next = entry->next;
        place(map, entry);
    }
}

uint64_t number_map_get(const struct number_map *map, uint64_t key)
{
    const struct number_entry *entry = map->count ? *link_to(map, key) : NULL;
    return entry ? entry->value : 0;
}

void number_map_put(struct number_map *map, uint64_t key, uint64_t value)
{
    if (map->count++ == map->bucket_count)
        add_bucket(map);
    struct number_entry *entry = memory_allocate(sizeof *entry);
    *entry = (struct number_entry){.key = key, .value = value};
    place(map, entry);
}

uint64_t number_map_take(struct number_map *map, uint64_t key)
{
    if (map->count == 0)
        return 0;
    struct number_entry **link = link_to(map, key);
    struct number_entry *entry = *link;
    if (!entry)
        return 0;
    uint64_t value = entry->value;
    *link = entry->next;
    map->count--;
    memory_free(entry);
    return value;
}

void number_map_clear(struct number_map *map, struct job *job)
{
    for (size_t i = 0; i < map->bucket_count; i++, job_spend(job, BUCKET_WORK)) {
        for (struct number_entry *entry = map->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            memory_free(entry);
        }
    }
    memory_free(map->buckets);
    *map = (struct number_map){0};
}
