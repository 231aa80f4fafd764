/* Starts a pipeline's cache misses together, so that they overlap instead of following one another. */
#include "engine/state.h"
#include "types/zset.h"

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

/* All the hints name one key. */
static void prefetch_in_value(struct engine *engine, unsigned database, const struct lookup_hint *hints,
                              size_t count)
{
    struct slice members[BATCH];
    double scores[BATCH];
    size_t member_count = 0;
    size_t score_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (hints[i].has_member)
            members[member_count++] = hints[i].member;
        if (hints[i].has_score)
            scores[score_count++] = hints[i].score;
    }
    if (member_count < 2 && score_count < 2)
        return;
    const struct hashtable_place *place = engine_seek(engine, database, hints[0].key);
    if (!place->found)
        return;
    struct entry entry;
    entry_decode(&engine->space, place->value, &entry);
    const struct value *value = &entry.view.value;
    const struct value_class *class = value_class_of(value->type);
    if (value->object && class->prefetch && member_count > 1)
        class->prefetch(value, members, member_count);
    if (value->type == VALUE_ZSET && score_count > 1)
        zset_prefetch_scores(value, scores, score_count);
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
        for (end = first + 1; end < count && slice_equal(hints[end].key, hints[first].key);)
            end++;
        prefetch_in_value(engine, database, hints + first, end - first);
    }
}

void engine_prefetch(struct engine *engine, unsigned database, const struct lookup_hint *hints, size_t count)
{
    for (size_t at = 0; at < count; at += BATCH)
        prefetch_batch(engine, database, hints + at, MIN(count - at, BATCH));
}
