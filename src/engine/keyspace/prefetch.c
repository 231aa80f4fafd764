/* Starts a pipeline's cache misses together, so that they overlap instead of following one another. */
#include "base/prefetch.h"
#include "engine/engine_internal.h"
#include "types/zset/zset.h"

enum {
    BATCH = VALUE_PREFETCH_BATCH,
    /* So little is in the cache already. */
    CACHED_KEYS = 4096,
    CACHED_PAGES = 128,
    OBJECT_LINES = 3
};

static void prefetch_keys(const struct engine *engine, unsigned index, const struct slice *keys, size_t count)
{
    const struct database *database = engine->databases[index];
    const struct hashtable *table = &database->tables[TABLE_KEYS];
    if (count < 2 || hashtable_count(table) <= CACHED_KEYS)
        return;
    uint64_t hashes[BATCH];
    hashtable_prefetch_keys(table, keys, count, hashes);
    /* While there are writes, these two are next. */
    for (size_t i = 0; i < count && engine->last_lsn > engine->durable_lsn; i++) {
        prefetch_line(&engine->recent.keys[recent_slot(index, (uint32_t)hashes[i])]);
        if (database->range_due_ms)
            prefetch_line(&database->range_due_ms[hashes[i] >> DUE_RANGE_SHIFT]);
    }
}

static void prefetch_distinct_keys(const struct engine *engine, unsigned index,
                                   const struct lookup_hint *hints, size_t count)
{
    struct slice keys[BATCH];
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !short_slice_equal(hints[i].key, hints[i - 1].key))
            keys[distinct++] = hints[i].key;
    prefetch_keys(engine, index, keys, distinct);
}

/* The members that are sought in the objects of one type. */
struct probes {
    size_t count;
    const struct object *objects[BATCH];
    struct slice members[BATCH];
};

/* All the hints name one key. */
static void gather_probes(struct database *database, const struct lookup_hint *hints, size_t count,
                          struct probes *by_type)
{
    struct slice stored;
    if (!(hints[0].has_member || count > 1) ||
        !hashtable_peek(&database->tables[TABLE_KEYS], hints[0].key, &stored))
        return;
    struct entry entry;
    entry_decode(database->space, stored, &entry);
    const struct value *value = &entry.info.value;
    if (!value->object)
        return;
    for (size_t line = 0; line < OBJECT_LINES; line++)
        prefetch_line((const char *)value->object + line * CACHE_LINE);
    struct probes *probes = &by_type[value->type];
    double scores[BATCH];
    size_t score_count = 0;
    for (size_t i = 0; i < count; i++) {
        probes->objects[probes->count] = value->object;
        probes->members[probes->count] = hints[i].member;
        probes->count += hints[i].has_member;
        if (hints[i].has_score)
            scores[score_count++] = hints[i].score;
    }
    if (value->type == VALUE_ZSET && score_count > 1)
        zset_prefetch_scores(value, scores, score_count);
}

static void prefetch_batch(struct engine *engine, unsigned index, const struct lookup_hint *hints,
                           size_t count)
{
    struct database *database = engine->databases[index];
    prefetch_distinct_keys(engine, index, hints, count);
    /* A paused job may have left a value half changed. */
    if (key_locks_any_changing(engine) || heap_page_count(engine->space.heap) < CACHED_PAGES)
        return;
    struct probes by_type[VALUE_TYPE_LIMIT];
    for (size_t type = 0; type < VALUE_TYPE_LIMIT; type++)
        by_type[type].count = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && short_slice_equal(hints[end].key, hints[first].key);)
            end++;
        gather_probes(database, hints + first, end - first, by_type);
    }
    for (enum value_type type = VALUE_STRING; type < VALUE_TYPE_LIMIT; type++)
        if (by_type[type].count > 1 && value_class_of(type)->prefetch)
            value_class_of(type)->prefetch(database->space, by_type[type].objects, by_type[type].members,
                                           by_type[type].count);
}

void engine_prefetch(struct engine *engine, unsigned database, const struct lookup_hint *hints, size_t count)
{
    for (size_t at = 0; at < count; at += BATCH)
        prefetch_batch(engine, database, hints + at, MIN(count - at, BATCH));
}

void transaction_prefetch(struct transaction *transaction, const struct slice *keys, size_t count)
{
    prefetch_keys(transaction->engine, transaction->database, keys, count);
}
