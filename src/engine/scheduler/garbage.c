#include "engine/scheduler/garbage.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/time_units.h"

#include <malloc.h>

enum {
    FREED_AT_ONCE = 4096,
    /* A string's count is of bytes. Its successor can then reuse pages that are still in the cache. */
    STRING_FREED_AT_ONCE = 2 << 20,
    BACKLOG_LIMIT = 8,
    TRIM_AFTER_FREEING = 256 << 10,
    RELEASE_INTERVAL_NS = 900 * NS_PER_MS,
};

/* A database, or else a value. */
struct garbage_item {
    struct database *database;
    struct value value;
};

static void add(struct garbage *garbage, struct garbage_item garbage_item)
{
    garbage->items =
        memory_grow(garbage->items, &garbage->capacity, garbage->count + 1, sizeof *garbage->items);
    garbage->items[garbage->count++] = garbage_item;
}

void garbage_add_value(struct garbage *garbage, struct value *value)
{
    if (!value->object ||
        value_count(value) <= (value->type == VALUE_STRING ? STRING_FREED_AT_ONCE : FREED_AT_ONCE)) {
        value_destroy(value, NULL);
        return;
    }
    add(garbage, (struct garbage_item){.value = *value});
    *value = value_empty(value->space, value->type);
}

void garbage_add_database(struct garbage *garbage, struct database *database)
{
    database->is_flushed = true;
    if (database->readers == 0)
        add(garbage, (struct garbage_item){.database = database});
}

bool garbage_is_behind(const struct garbage *garbage)
{
    return garbage->count > BACKLOG_LIMIT;
}

static void free_all(struct job *job, void *argument)
{
    struct garbage *garbage = argument;
    while (garbage->count) {
        struct garbage_item garbage_item = garbage->items[--garbage->count];
        if (garbage_item.database)
            database_destroy(garbage_item.database, job);
        else
            value_destroy(&garbage_item.value, job);
    }
    memory_free(garbage->items);
    garbage->items = NULL;
    garbage->capacity = 0;
}

bool garbage_work(struct garbage *garbage, int64_t share_ns)
{
    if (!garbage->job && garbage->count)
        garbage->job = job_create(free_all, garbage);
    if (garbage->job && job_run(garbage->job, share_ns)) {
        job_destroy(garbage->job);
        garbage->job = NULL;
    }
    return garbage->job;
}

void garbage_finish(struct garbage *garbage)
{
    if (!garbage->job && garbage->count)
        free_all(NULL, garbage);
    while (garbage_work(garbage, JOB_SLICE_NS)) {
    }
}

bool garbage_release(struct garbage *garbage, struct heap *heap)
{
    int64_t now_ns = clock_steady_ns();
    size_t used = memory_used();
    garbage->peak_used = MAX(garbage->peak_used, used);
    if (now_ns < garbage->release_at_ns)
        return false;
    while (heap_release_step(heap))
        if (clock_steady_ns() - now_ns >= JOB_SLICE_NS)
            return true;
    /* Buffers and directories come from malloc, which holds little, so this is quick. */
    if (garbage->peak_used - used >= TRIM_AFTER_FREEING) {
        malloc_trim(0);
        garbage->peak_used = used;
    }
    garbage->release_at_ns = now_ns + RELEASE_INTERVAL_NS;
    return false;
}
