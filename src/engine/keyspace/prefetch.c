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

static void prefetch_keys(const struct hashtable *table, const struct lookup_hint *hints, size_t count)
{
    struct slice keys[BATCH];
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !slice_equal(hints[i].key, hints[i - 1].key))
            keys[distinct++] = hints[i].key;
    if (distinct > 1)
        hashtable_prefetch_keys(table, keys, distinct);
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
        !hashtable_find(&database->tables[TABLE_KEYS], hashtable_hash(database->space->heap, hints[0].key),
                        hints[0].key, &stored))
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

static void prefetch_batch(struct engine *engine, struct database *database, const struct lookup_hint *hints,
                           size_t count)
{
    const struct hashtable *table = &database->tables[TABLE_KEYS];
    if (hashtable_count(table) > CACHED_KEYS)
        prefetch_keys(table, hints, count);
    /* A paused job may have left a value half changed. */
    if (key_locks_any_changing(engine) || heap_page_count(table->heap) < CACHED_PAGES)
        return;
    struct probes by_type[VALUE_TYPE_LIMIT];
    for (size_t type = 0; type < VALUE_TYPE_LIMIT; type++)
        by_type[type].count = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && slice_equal(hints[end].key, hints[first].key);)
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
        prefetch_batch(engine, engine->databases[database], hints + at, MIN(count - at, BATCH));
}

void transaction_prefetch(struct transaction *transaction, const struct slice *keys, size_t count)
{
    const struct hashtable *table = &transaction_database(transaction)->tables[TABLE_KEYS];
    if (count > 1 && hashtable_count(table) > CACHED_KEYS)
        hashtable_prefetch_keys(table, keys, count);
}
