/* What the values of one store share: the heap, and the objects in it that belong to no key. */
#pragma once

#include "base/arena.h"
#include "base/random.h"
#include "heap/version.h"

/* When a value leaves its compact encoding. They may change at any time, and differ on a replay. */
struct encoding_limits {
    size_t set_intset_entries;
    size_t zset_ziplist_entries;
    size_t zset_ziplist_value;
};

#define DEFAULT_ENCODING_LIMITS ((struct encoding_limits){512, 128, 64})

struct value_space {
    struct heap *heap;
    struct encoding_limits limits;
    struct random random;
    struct dictionary *dictionary;
    struct name_lists *name_lists; /* for the data thread alone */
    struct arena spare_arena;      /* the same: what the last plan of set algebra has left for the next */
};

/* Takes over a heap that has no objects yet. It leaves the limits and the random numbers alone. */
void value_space_create(struct value_space *space, struct heap *heap);
/* Frees the heap too. Its values go first, unless they were only half loaded. */
void value_space_destroy(struct value_space *space);

/* The steps of a load (heap/heap_load.h) before and after the values are adopted. The second finishes the
 * heap's load. Each is false if the pages do not fit together. */
MUST_USE bool value_space_adopt(struct value_space *space);
MUST_USE bool value_space_finish_load(struct value_space *space);

/* Checks every invariant of the shared objects. Returns what is broken, or NULL. */
const char *value_space_check(const struct value_space *space);

/* A copy of a space, through which any thread may read the values that nobody changes. */
struct frozen_space {
    struct value_space space;
    struct version *dictionary;
};

/* Writers of any key copy the shared pages that they reach meanwhile, so it should not last long. */
struct frozen_space value_space_freeze(const struct value_space *space);
void value_space_thaw(struct frozen_space *frozen, struct job *job);
