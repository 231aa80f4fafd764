/* The keys that a filter admits, and figures about them. All that is stored counts, expired or not. */
#pragma once

#include "engine/engine.h"
#include "tools/common/progress.h"
#include "types/elements.h"

/* All zeros admits every key. */
struct filter {
    struct slice pattern; /* with no data: any name */
    enum value_type type; /* VALUE_NONE: any */
    bool one_database;
    unsigned database;
};

bool filter_admits_database(const struct filter *filter, unsigned database);
bool filter_admits_name(const struct filter *filter, struct slice key);
bool filter_admits_key(const struct filter *filter, unsigned database, struct slice key);
bool filter_admits_type(const struct filter *filter, enum value_type type);

/* It lasts until its transaction's next command. */
struct stored_key {
    unsigned database;
    struct slice name;
    struct key_info info;
    struct value member_deadlines; /* a sorted set, which may be empty */
};

/* Begun at the moment when nothing has expired. The caller destroys it. */
struct transaction *catalog_reader(struct engine *engine);

/* False if it is missing. */
MUST_USE bool catalog_find(struct transaction *reader, unsigned database, struct slice name,
                           struct stored_key *key);

/* Ends all that the reader has lent before. A missing key has a value of no type. */
struct stored_key catalog_get(struct transaction *reader, unsigned database, struct slice name);

static inline bool key_exists(const struct stored_key *key)
{
    return key->info.value.type != VALUE_NONE;
}

/* The key of that name, as it would be if it were missing. */
struct stored_key key_missing(struct value_space *space, unsigned database, struct slice name);

static inline bool deadline_has_passed(int64_t deadline_ms, int64_t now_ms)
{
    return deadline_ms != NO_DEADLINE && deadline_ms <= now_ms;
}

typedef void catalog_visitor(void *context, const struct stored_key *key);

/* By database, and within one in no order. */
void catalog_walk(struct engine *engine, const struct filter *filter, struct progress *progress,
                  catalog_visitor *visit, void *context);

/* The same in some databases only: bit n stands for database n. */
void catalog_walk_databases(struct engine *engine, const struct filter *filter, uint32_t databases,
                            struct progress *progress, catalog_visitor *visit, void *context);

/* Figures of one key, or of many. */
struct key_stats {
    uint64_t keys;
    uint64_t members; /* a string counts as one */
    uint64_t bytes;   /* of names, values and member deadlines in memory */
    uint64_t keys_without_deadline;
    uint64_t member_deadlines;
};

struct key_stats key_stats_of(const struct stored_key *key);
void key_stats_add(struct key_stats *sum, struct key_stats part);

const char *type_name(enum value_type type);
const char *encoding_name(const struct value *value);
