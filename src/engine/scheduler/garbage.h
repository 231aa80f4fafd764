/* Frees large values and flushed databases in the background. Inside the engine only. */
#pragma once

#include "engine/keyspace/database.h"

struct garbage {
    struct garbage_item *items;
    size_t count;
    size_t capacity;
    struct job *job;
    int64_t release_at_ns;
    size_t peak_used; /* since malloc was last trimmed */
};

/* Takes over an owning value, and leaves it empty. A small one is freed at once. */
void garbage_add_value(struct garbage *garbage, struct value *value);
/* One that has readers is left for the last of them to add again. */
void garbage_add_database(struct garbage *garbage, struct database *database);

static inline size_t garbage_count(const struct garbage *garbage)
{
    return garbage->count + (garbage->job != NULL);
}

bool garbage_is_behind(const struct garbage *garbage);

/* Frees for about that long. Returns whether there is more. */
bool garbage_work(struct garbage *garbage, int64_t share_ns);
void garbage_finish(struct garbage *garbage);

/* About once a second, gives free memory back to the system, in slices. Returns whether there is more. */
bool garbage_release(struct garbage *garbage, struct heap *heap);
