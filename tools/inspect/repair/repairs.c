#include "tools/inspect/repair/repairs.h"

#include "base/memory.h"
#include "tools/inspect/log/effects.h"
#include "tools/inspect/repair/patch.h"
#include "types/hash/hash.h"

#include <stdlib.h>

void repairs_begin(struct repairs *repairs, struct engine *engine, const struct filter *filter,
                   struct progress *progress, struct reporter reporter)
{
    *repairs = (struct repairs){filter, progress, reporter, engine, .reader = catalog_reader(engine)};
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        repairs->places[database] = value_empty(repairs->reader->space, VALUE_HASH);
}

static struct repair *find(const struct repairs *repairs, unsigned database, struct slice name)
{
    struct slice place;
    struct text_room room;
    return hash_get(&repairs->places[database], name, &place, &room) ? &repairs->items[load_u64(place.data)]
                                                                     : NULL;
}

static struct repair *find_or_open(struct repairs *repairs, struct stored_key key)
{
    struct repair *repair = find(repairs, key.database, key.name);
    if (repair)
        return repair;
    uint64_t place = repairs->count++;
    repairs->items = memory_grow(repairs->items, &repairs->capacity, repairs->count, sizeof *repairs->items);
    key.name = arena_copy(&repairs->names, key.name);
    hash_set(&repairs->places[key.database], key.name, slice_of(&place, sizeof place));
    repair_open(&repairs->items[place], &key);
    return &repairs->items[place];
}

static struct stored_key live_key(const struct repairs *repairs, const struct repair *repair)
{
    return catalog_get(repairs->reader, repair->wanted.database, repair->wanted.name);
}

static void take_unwanted_in_key(struct repairs *repairs, unsigned database, struct slice name,
                                 const struct change *change)
{
    if (repairs->replaced_databases >> database & 1 || !filter_admits_key(repairs->filter, database, name))
        return;
    struct stored_key live = catalog_get(repairs->reader, database, name);
    repair_take_unwanted(find_or_open(repairs, live), &live, change);
}

static void walk_databases(struct repairs *repairs, uint32_t databases, catalog_visitor *visit)
{
    struct filter of_any_type = *repairs->filter;
    of_any_type.type = VALUE_NONE;
    catalog_walk_databases(repairs->engine, &of_any_type, databases, repairs->progress, visit, repairs);
}

static void want_as_it_is(void *repairs, const struct stored_key *key)
{
    find_or_open(repairs, *key);
}

static void want_missing(void *repairs, const struct stored_key *key)
{
    find_or_open(repairs, key_missing(key->info.value.space, key->database, key->name));
}

static bool renames(const struct change *change, unsigned *database, struct slice *source)
{
    return effect_of(change)->effect == EFFECT_RENAMES && change_source(change, database, source);
}

void repairs_take_unwanted(struct repairs *repairs, const struct change *change)
{
    unsigned database;
    struct slice source;
    if (change->kind->keyless) {
        uint32_t databases = change_databases(change) & ~repairs->replaced_databases;
        walk_databases(repairs, databases, want_as_it_is);
        repairs->replaced_databases |= databases;
        return;
    }
    if (renames(change, &database, &source))
        take_unwanted_in_key(repairs, database, source, change);
    take_unwanted_in_key(repairs, change->database, change->key, change);
}

void repairs_end_unwanted(struct repairs *repairs)
{
    const struct filter *filter = repairs->filter;
    walk_databases(repairs, repairs->replaced_databases, want_missing);
    for (struct repair *repair = repairs->items; repair < repairs->items + repairs->count; repair++) {
        struct stored_key live = live_key(repairs, repair);
        if (repairs->replaced_databases >> live.database & 1)
            repair_note_replaced(repair);
        if (!keys_differ(&live, &repair->wanted) ||
            !(filter_admits_type(filter, live.info.value.type) ||
              filter_admits_type(filter, repair->wanted.info.value.type)))
            repair_close(repair);
    }
}

void repairs_invert(struct repairs *repairs, struct engine *engine)
{
    for (struct repair *repair = repairs->items; repair < repairs->items + repairs->count; repair++) {
        struct stored_key live = live_key(repairs, repair);
        if (repair->open)
            repair_invert(repair, &live);
    }
    transaction_destroy(repairs->reader);
    repairs->engine = engine;
    repairs->reader = catalog_reader(engine);
}

static void take_later(struct repairs *repairs, struct repair *repair, const struct logged_change *logged)
{
    if (!repair || !repair->open)
        return;
    struct stored_key live = live_key(repairs, repair);
    repair_take_later(repair, &live, logged, &repairs->reporter);
}

void repairs_take_later(struct repairs *repairs, const struct logged_change *logged)
{
    const struct change *change = &logged->change;
    unsigned database;
    struct slice source;
    if (change->kind->keyless) {
        uint32_t databases = change_databases(change) & ~repairs->closed_databases;
        for (size_t i = 0; databases && i < repairs->count; i++)
            if (databases >> repairs->items[i].wanted.database & 1)
                take_later(repairs, &repairs->items[i], logged);
        repairs->closed_databases |= databases;
        return;
    }
    if (renames(change, &database, &source))
        take_later(repairs, find(repairs, database, source), logged);
    take_later(repairs, find(repairs, change->database, change->key), logged);
}

static int compare_names(const void *first, const void *second)
{
    const struct stored_key *a = &((const struct repair *)first)->wanted;
    const struct stored_key *b = &((const struct repair *)second)->wanted;
    return a->database != b->database ? (int)a->database - (int)b->database : slice_compare(a->name, b->name);
}

void repairs_finish(struct repairs *repairs, struct resp *resp)
{
    struct transaction *present = transaction_create(repairs->engine);
    if (repairs->count)
        qsort(repairs->items, repairs->count, sizeof *repairs->items, compare_names);
    for (struct repair *repair = repairs->items; repair < repairs->items + repairs->count; repair++) {
        if (!repair->open)
            continue;
        struct stored_key live = live_key(repairs, repair);
        repair_catch_up(repair, &live, &repairs->reporter);
        if (!repair->open)
            continue;
        transaction_begin(present, 0, repairs->reporter.now_ms);
        live = catalog_get(present, repair->wanted.database, repair->wanted.name);
        struct stored_key wanted = repair_finish(repair, &live, &repairs->reporter);
        if (resp)
            patch_change_unless_touched(resp, &live, &wanted, repair->traffic);
        transaction_commit(present);
        repair_close(repair);
    }
    transaction_destroy(present);
}

void repairs_free(struct repairs *repairs)
{
    for (size_t i = 0; i < repairs->count; i++)
        repair_close(&repairs->items[i]);
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        value_destroy(&repairs->places[database], NULL);
    memory_free(repairs->items);
    arena_free(&repairs->names);
    transaction_destroy(repairs->reader);
}
