/* Starts a pipeline's cache misses together, so that they overlap instead of following one another. */
#include "base/prefetch.h"
#include "engine/engine_internal.h"
#include "types/zset/zset.h"

enum {
    BATCH = VALUE_PREFETCH_BATCH,
    /* So little is in the cache already. */
    CACHED_KEYS = 4096,
    CACHED_PAGES = 128,
    OBJECT_LINES = 3,
    FOLLOWED_WORDS = 4, /* a name, a key, a score and a member */
};

static void prefetch_keys(const struct engine *engine, unsigned index, const struct slice *keys, size_t count,
                          struct hashtable_guesses *guesses)
{
    const struct database *database = engine->databases[index];
    hashtable_prefetch_keys(&database->tables[TABLE_KEYS], keys, count, guesses);
    /* While there are writes, these two are next. */
    for (size_t i = 0; i < count && engine->last_lsn > engine->durable_lsn; i++) {
        prefetch_line(&engine->recent.keys[recent_slot(index, (uint32_t)guesses->hashes[i])]);
        if (database->range_due_ms)
            prefetch_line(&database->range_due_ms[guesses->hashes[i] >> DUE_RANGE_SHIFT]);
    }
}

static uint64_t key_count(const struct engine *engine, unsigned index)
{
    return hashtable_count(&engine->databases[index]->tables[TABLE_KEYS]);
}

/* The members that are sought in the objects of one type. */
struct probes {
    size_t count;
    const struct object *objects[BATCH];
    struct slice members[BATCH];
};

/* All the hints name the value's key. */
static void gather_probes(const struct value *value, const struct lookup_hint *hints, size_t count,
                          struct probes *by_type)
{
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
    struct slice keys[BATCH];
    size_t firsts[BATCH + 1], distinct = 0;
    bool looks_inside = false;
    for (size_t i = 0; i < count; i++) {
        looks_inside |= hints[i].has_member || hints[i].has_score;
        if (i == 0 || !short_slice_equal(hints[i].key, hints[i - 1].key)) {
            keys[distinct] = hints[i].key;
            firsts[distinct++] = i;
        }
    }
    firsts[distinct] = count;
    /* A paused job may have left a value half changed. */
    bool enters_values =
        !key_locks_any_changing(engine) && heap_page_count(engine->space.heap) >= CACHED_PAGES;
    if (key_count(engine, index) <= (enters_values && looks_inside ? 0 : CACHED_KEYS))
        return;
    struct hashtable_guesses guesses;
    prefetch_keys(engine, index, keys, distinct, &guesses);
    if (!enters_values)
        return;
    struct probes by_type[VALUE_TYPE_LIMIT];
    for (size_t type = 0; type < VALUE_TYPE_LIMIT; type++)
        by_type[type].count = 0;
    for (size_t i = 0; i < distinct; i++) {
        const uint8_t *stored = hashtable_guessed_value(&guesses, i);
        struct value value;
        if (stored && stored_entry_object(&engine->space, stored, &value))
            gather_probes(&value, hints + firsts[i], firsts[i + 1] - firsts[i], by_type);
    }
    for (enum value_type type = VALUE_STRING; type < VALUE_TYPE_LIMIT; type++)
        if (by_type[type].count > 1 && value_class_of(type)->prefetch)
            value_class_of(type)->prefetch(&engine->space, by_type[type].objects, by_type[type].members,
                                           by_type[type].count);
}

void engine_prefetch(struct engine *engine, unsigned database, const struct lookup_hint *hints, size_t count)
{
    for (size_t at = 0; at < count; at += BATCH)
        prefetch_batch(engine, database, hints + at, MIN(count - at, BATCH));
}

void transaction_prefetch(struct transaction *transaction, const struct slice *keys, size_t count)
{
    struct hashtable_guesses guesses;
    if (count > 1 && key_count(transaction->engine, transaction->database) > CACHED_KEYS)
        prefetch_keys(transaction->engine, transaction->database, keys, count, &guesses);
}

void engine_prefetch_follow(struct engine *engine, const struct slice *words, const struct slice *copies,
                            size_t count)
{
    struct heap *heap = engine->space.heap;
    for (size_t i = 1; i < MIN(count, FOLLOWED_WORDS) && heap_has_hints(heap); i++)
        *heap_hint_for(heap, copies[i]) = *heap_hint_for(heap, words[i]);
}
