/* Starts a pipeline's cache misses together, so that they overlap instead of following one another. */
#include "engine/state.h"

enum {
    BATCH = 64,
    CACHED_KEYS = 4096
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

static void prefetch_members(struct engine *engine, unsigned database, struct slice key,
                             const struct slice *members, size_t count)
{
    const struct hashtable_place *place = engine_seek(engine, database, key);
    if (!place->found)
        return;
    struct entry entry;
    entry_decode(&engine->space, place->value, &entry);
    const struct value_class *class = value_class_of(entry.view.value.type);
    if (entry.view.value.object && class->prefetch)
        class->prefetch(&entry.view.value, members, count);
}

static void prefetch_batch(struct engine *engine, unsigned database, const struct lookup_hint *hints,
                           size_t count)
{
    const struct hashtable *table = &engine->databases[database]->tables[TABLE_KEYS];
    if (hashtable_count(table) > CACHED_KEYS)
        prefetch_keys(table, hints, count);
    /* A paused job may have left a value half changed. */
    if (holds_mid_change(engine))
        return;
    for (size_t first = 0, end; first < count; first = end) {
        struct slice members[BATCH];
        size_t member_count = 0;
        for (end = first; end < count && slice_equal(hints[end].key, hints[first].key); end++)
            if (hints[end].has_member)
                members[member_count++] = hints[end].member;
        if (member_count > 1)
            prefetch_members(engine, database, hints[first].key, members, member_count);
    }
}

void engine_prefetch(struct engine *engine, unsigned database, const struct lookup_hint *hints, size_t count)
{
    for (size_t at = 0; at < count; at += BATCH)
        prefetch_batch(engine, database, hints + at, MIN(count - at, BATCH));
}
