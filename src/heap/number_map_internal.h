/* A hash map from numbers to numbers. It grows one bucket at a time, so no insertion pauses to rehash.
 * All zeros is an empty map. */
#pragma once

#include "base/threads/job.h"

struct number_map {
    struct number_entry **buckets;
    size_t bucket_count;
    size_t capacity;
    size_t count;
};

enum {
    NUMBER_MAP_ENTRY_SIZE = 40 /* about the memory of one */
};

/* 0 if the key is missing. */
uint64_t number_map_get(const struct number_map *map, uint64_t key);
/* The key must be missing, and the value is not 0. */
void number_map_put(struct number_map *map, uint64_t key, uint64_t value);
/* Removes the key, and returns what number_map_get would have. */
uint64_t number_map_take(struct number_map *map, uint64_t key);
void number_map_clear(struct number_map *map, struct job *job);
