#include "tools/inspect/keys/catalog.h"

#include "base/glob.h"
#include "engine/keyspace/footprint.h"
#include "engine/keyspace/member_deadlines.h"
#include "types/compact.h"

enum {
    KEYS_PER_PROGRESS = 1024
};

bool filter_admits_database(const struct filter *filter, unsigned database)
{
    return !filter->one_database || filter->database == database;
}

bool filter_admits_name(const struct filter *filter, struct slice key)
{
    return !filter->pattern.data || glob_match(filter->pattern, key, false);
}

bool filter_admits_key(const struct filter *filter, unsigned database, struct slice key)
{
    return filter_admits_database(filter, database) && filter_admits_name(filter, key);
}

bool filter_admits_type(const struct filter *filter, enum value_type type)
{
    return filter->type == VALUE_NONE || filter->type == type;
}

struct transaction *catalog_reader(struct engine *engine)
{
    struct transaction *reader = transaction_create(engine);
    transaction_begin(reader, 0, 0);
    return reader;
}

static struct stored_key describe(struct transaction *reader, struct slice name, const struct key_info *info)
{
    struct stored_key key = {reader->database, name, *info, value_empty(reader->space, VALUE_ZSET)};
    if (info->has_member_deadlines)
        key.member_deadlines = transaction_member_deadlines(reader, name);
    return key;
}

bool catalog_find(struct transaction *reader, unsigned database, struct slice name, struct stored_key *key)
{
    struct key_info info;
    reader->database = database;
    if (!transaction_find(reader, name, &info))
        return false;
    *key = describe(reader, name, &info);
    return true;
}

struct stored_key key_missing(struct value_space *space, unsigned database, struct slice name)
{
    return (struct stored_key){
        database, name, {.value = value_empty(space, VALUE_NONE)}, value_empty(space, VALUE_ZSET)};
}

struct stored_key catalog_get(struct transaction *reader, unsigned database, struct slice name)
{
    struct stored_key key;
    transaction_next_command(reader);
    return catalog_find(reader, database, name, &key) ? key : key_missing(reader->space, database, name);
}

struct walk {
    struct transaction *reader;
    const struct filter *filter;
    catalog_visitor *visit;
    void *context;
    uint64_t passed;
};

static void visit_if_admitted(void *context, struct slice name, const struct key_info *info)
{
    struct walk *walk = context;
    walk->passed++;
    if (filter_admits_type(walk->filter, info->value.type) && filter_admits_name(walk->filter, name)) {
        struct stored_key key = describe(walk->reader, name, info);
        struct flat_room room;
        key.info.value = value_readable(&info->value, &room);
        walk->visit(walk->context, &key);
    }
}

/* Nothing changes here, so unlike key_walk this needs no copy and no second lookup of each key. */
void catalog_walk_databases(struct engine *engine, const struct filter *filter, uint32_t databases,
                            struct progress *progress, catalog_visitor *visit, void *context)
{
    struct walk walk = {catalog_reader(engine), filter, visit, context, 0};
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        if (!(databases >> database & 1) || !filter_admits_database(filter, database))
            continue;
        walk.reader->database = database;
        walk.passed = 0;
        uint64_t cursor = 0;
        while ((cursor = transaction_scan(walk.reader, cursor, KEYS_PER_PROGRESS, (struct key_filter){0},
                                          visit_if_admitted, &walk))) {
            transaction_next_command(walk.reader);
            progress_report(progress, "reading keys", walk.passed, transaction_key_count(walk.reader));
        }
    }
    progress_clear(progress);
    transaction_destroy(walk.reader);
}

void catalog_walk(struct engine *engine, const struct filter *filter, struct progress *progress,
                  catalog_visitor *visit, void *context)
{
    catalog_walk_databases(engine, filter, UINT32_MAX, progress, visit, context);
}

struct key_stats key_stats_of(const struct stored_key *key)
{
    const struct value *value = &key->info.value;
    return (struct key_stats){
        .keys = 1,
        .members = value->type == VALUE_STRING ? 1 : value_count(value),
        .bytes = key_footprint(key->name, &key->info, &key->member_deadlines),
        .keys_without_deadline = key->info.deadline_ms == NO_DEADLINE,
        .member_deadlines = value_count(&key->member_deadlines),
    };
}

void key_stats_add(struct key_stats *sum, struct key_stats part)
{
    sum->keys += part.keys;
    sum->members += part.members;
    sum->bytes += part.bytes;
    sum->keys_without_deadline += part.keys_without_deadline;
    sum->member_deadlines += part.member_deadlines;
}

const char *type_name(enum value_type type)
{
    return value_class_of(type)->name;
}

const char *encoding_name(const struct value *value)
{
    return value_class_of(value->type)->encoding_name(value);
}
