/* Commands for keys of any type, and for whole databases. */
#include "base/glob.h"
#include "base/number.h"
#include "base/work.h"
#include "commands/help.h"
#include "commands/key_work_internal.h"
#include "commands/lookups.h"
#include "commands/scan_internal.h"
#include "engine/changes/key_changes.h"
#include "engine/keyspace/member_deadlines.h"

enum {
    SCAN_BATCH = 256,
    PASSED_KEY_WORK = 2,
    SCANNED_KEY_WORK = 5
};

static void count_keys_where(struct call *call, bool (*holds)(struct transaction *, struct slice))
{
    if (call_defer(call, call->count * KEY_WORK))
        return;
    uint64_t count = 0;
    for (size_t i = 0; i < call->count; i++, job_spend(call->job, KEY_WORK)) {
        lookups_prefetch_ahead(call, i);
        count += holds(call->transaction, call->args[i]);
    }
    reply_count(call->reply, count);
}

static void del(struct call *call)
{
    count_keys_where(call, engine_delete);
}

static void exists(struct call *call)
{
    count_keys_where(call, transaction_has_key);
}

static void type(struct call *call)
{
    enum value_type found = transaction_outline(call->transaction, call->args[0]).type;
    reply_simple(call->reply, found == VALUE_NONE ? "none" : value_class_of(found)->name);
}

struct key_walk {
    struct scan scan;
    uint64_t work; /* a visitor may not pause, so it is spent after the batch */
};

static void reply_if_wanted(void *context, struct slice key, const struct key_info *info)
{
    struct key_walk *walk = context;
    struct scan *scan = &walk->scan;
    (void)info;
    walk->work += SCANNED_KEY_WORK + work_of_bytes(key.size * (scan->pattern.size + 1));
    if (scan_matches(scan, key)) {
        reply_bulk(scan->call->reply, key);
        scan->elements++;
    }
}

/* VALUE_TYPE_LIMIT, which no key has, for a name that is no type's. */
static enum value_type type_named(struct slice name)
{
    enum value_type type = VALUE_NONE + 1;
    while (type < VALUE_TYPE_LIMIT && !slice_is(name, value_class_of(type)->name))
        type++;
    return type;
}

/* Leaves the next cursor in the scan. False if the command was deferred. */
static bool walk_keys(struct key_walk *walk)
{
    struct scan *scan = &walk->scan;
    struct call *call = scan->call;
    uint64_t expected = MIN(scan->count, transaction_key_count(call->transaction));
    if (call_defer(call, expected * (SCANNED_KEY_WORK + scan->pattern.size)))
        return false;
    struct key_filter filter = {glob_prefix(scan->pattern),
                                scan->has_type ? type_named(scan->type) : VALUE_NONE};
    size_t left = scan->count;
    do {
        size_t batch = MIN(left, SCAN_BATCH);
        walk->work = batch * PASSED_KEY_WORK;
        scan->cursor =
            transaction_scan(call->transaction, scan->cursor, batch, filter, reply_if_wanted, walk);
        left -= batch;
        job_spend(call->job, walk->work);
    } while (scan->cursor != 0 && left > 0 && !call->reply->overflowed);
    return true;
}

static void keys(struct call *call)
{
    struct key_walk walk = {.scan = {.call = call, .count = SIZE_MAX, .pattern = call->args[0]}};
    walk.scan.has_pattern = !slice_equal(call->args[0], SLICE("*"));
    size_t mark = reply_mark(call->reply);
    if (walk_keys(&walk))
        reply_array_at(call->reply, mark, walk.scan.elements);
}

static void scan(struct call *call)
{
    struct key_walk walk;
    if (scan_parse_cursor(&walk.scan, call, 0) && scan_parse_options(&walk.scan, 0) && walk_keys(&walk))
        scan_reply(&walk.scan, walk.scan.cursor);
}

static void randomkey(struct call *call)
{
    struct slice key;
    if (transaction_random_key(call->transaction, &key))
        reply_bulk(call->reply, key);
    else
        reply_null(call->reply);
}

static void dbsize(struct call *call)
{
    reply_count(call->reply, transaction_key_count(call->transaction));
}

/* Both modes do the same: the keys go at once, and their memory in the background. */
static void flush_databases(struct call *call, unsigned first, unsigned last)
{
    if (call->count > 1 ||
        (call->count == 1 && !slice_is(call->args[0], "async") && !slice_is(call->args[0], "sync"))) {
        call_syntax_error(call);
        return;
    }
    unsigned selected = call->transaction->database;
    for (unsigned database = first; database <= last; database++) {
        call->transaction->database = database;
        engine_flush(call->transaction);
    }
    call->transaction->database = selected;
    reply_ok(call->reply);
}

static void flushdb(struct call *call)
{
    flush_databases(call, call->transaction->database, call->transaction->database);
}

static void flushall(struct call *call)
{
    flush_databases(call, 0, DATABASE_COUNT - 1);
}

static bool check_database(struct call *call, int64_t database)
{
    if (database >= 0 && database < DATABASE_COUNT)
        return true;
    return call_refuse(call, "DB index is out of range");
}

static bool parse_database(struct call *call, struct slice text, unsigned *database)
{
    int64_t number;
    if (!call_integer_between(call, text, INT32_MIN, INT32_MAX, NULL, &number))
        return false;
    *database = (unsigned)number;
    return check_database(call, number);
}

static void swapdb(struct call *call)
{
    int64_t first, second;
    if (!call_integer_between(call, call->args[0], INT32_MIN, INT32_MAX, "invalid first DB index", &first) ||
        !call_integer_between(call, call->args[1], INT32_MIN, INT32_MAX, "invalid second DB index",
                              &second) ||
        !check_database(call, first) || !check_database(call, second))
        return;
    if (first != second)
        engine_swap_databases(call->transaction, (unsigned)first, (unsigned)second);
    reply_ok(call->reply);
}

static bool check_source_exists(struct call *call)
{
    if (transaction_has_key(call->transaction, call->args[0]))
        return true;
    return call_refuse(call, "no such key");
}

static void rename_key(struct call *call)
{
    if (!check_source_exists(call))
        return;
    if (!slice_equal(call->args[0], call->args[1]))
        engine_move(call->transaction, call->args[0], call->transaction->database, call->args[1]);
    reply_ok(call->reply);
}

static void renamenx(struct call *call)
{
    struct transaction *transaction = call->transaction;
    if (check_source_exists(call))
        reply_integer(call->reply,
                      !transaction_has_key(transaction, call->args[1]) &&
                          engine_move(transaction, call->args[0], transaction->database, call->args[1]));
}

static bool exists_in(struct transaction *transaction, unsigned database, struct slice key)
{
    unsigned selected = transaction->database;
    transaction->database = database;
    bool found = transaction_has_key(transaction, key);
    transaction->database = selected;
    return found;
}

static bool check_distinct(struct call *call, unsigned database, struct slice target)
{
    if (database != call->transaction->database || !slice_equal(call->args[0], target))
        return true;
    return call_refuse(call, "source and destination objects are the same");
}

static void move(struct call *call)
{
    struct slice key = call->args[0];
    unsigned database;
    if (parse_database(call, call->args[1], &database) && check_distinct(call, database, key))
        reply_integer(call->reply, !exists_in(call->transaction, database, key) &&
                                       engine_move(call->transaction, key, database, key));
}

static int database_named(struct slice text)
{
    int64_t number;
    return integer_parse(text, &number) && number >= 0 && number < DATABASE_COUNT ? (int)number : -1;
}

static int target_of_move(const struct slice *args, size_t count)
{
    return database_named(args[count - 1]);
}

static int target_of_copy(const struct slice *args, size_t count)
{
    int database = -1;
    for (size_t i = 2; i + 1 < count; i++)
        if (slice_is(args[i], "db"))
            database = database_named(args[++i]);
    return database;
}

static void copy(struct call *call)
{
    struct transaction *transaction = call->transaction;
    struct slice target = call->args[1];
    unsigned database = transaction->database;
    bool replace = false;
    for (size_t i = 2; i < call->count; i++) {
        if (slice_is(call->args[i], "replace")) {
            replace = true;
        } else if (!slice_is(call->args[i], "db") || i + 1 == call->count) {
            call_syntax_error(call);
            return;
        } else if (!parse_database(call, call->args[++i], &database)) {
            return;
        }
    }
    if (!check_distinct(call, database, target))
        return;
    struct key_info source;
    if ((exists_in(transaction, database, target) && !replace) ||
        !transaction_find(transaction, call->args[0], &source)) {
        reply_integer(call->reply, 0);
        return;
    }
    if (call_defer(call, source.value.object ? HEAVY_WORK : 0))
        return;
    struct value deadlines = transaction_member_deadlines(transaction, call->args[0]);
    if (call_afford(call, value_rough_footprint(&source.value) + value_rough_footprint(&deadlines), 0))
        reply_integer(call->reply, engine_copy(transaction, call->args[0], database, target));
}

/* False after the reply for a missing key. */
static bool find_object(struct call *call, struct key_info *info)
{
    bool found = transaction_find(call->transaction, call->args[0], info);
    if (!found)
        reply_null(call->reply);
    return found;
}

static void object_encoding(struct call *call)
{
    struct key_info info;
    if (find_object(call, &info))
        reply_bulk_text(call->reply, value_class_of(info.value.type)->encoding_name(&info.value));
}

static void object_refcount(struct call *call)
{
    struct key_info info;
    if (find_object(call, &info))
        reply_integer(call->reply, 1);
}

static void object_help(struct call *call);

static const struct command object_commands[] = {
    {"encoding", "key", "Names the form in which a value is held.", EXACTLY(1), 0, ONE_KEY,
     .run = object_encoding},
    {"refcount", "key", "Returns 1, as no two keys share a value.", EXACTLY(1), 0, ONE_KEY,
     .run = object_refcount},
    {"help", "", "Lists the subcommands.", EXACTLY(0), .run = object_help},
    {0},
};

static void object_help(struct call *call)
{
    reply_help(call->reply, "object", object_commands);
}

static const struct command commands[] = {
    {"del", "key [key ...]", "Deletes keys; large values are freed in the background.", AT_LEAST(1),
     WRITES | ONLY_REMOVES | DELETES, ALL_KEYS, .run = del},
    {"unlink", "key [key ...]", "The same as DEL.", AT_LEAST(1), WRITES | ONLY_REMOVES | DELETES | FAST,
     ALL_KEYS, .run = del},
    {"exists", "key [key ...]", "Counts the given keys that exist.", AT_LEAST(1), FAST, ALL_KEYS,
     .run = exists},
    {"touch", "key [key ...]", "The same as EXISTS, as access times are not kept.", AT_LEAST(1), FAST,
     ALL_KEYS, .run = exists},
    {"type", "key", "Names the type of a key.", EXACTLY(1), FAST, ONE_KEY, .run = type},
    {"keys", "pattern", "Returns all the keys that match a pattern.", EXACTLY(1), READS_DATABASE,
     .run = keys},
    {"scan", "cursor [MATCH pattern] [COUNT count] [TYPE type]", "Returns the keys, a few at a time.",
     AT_LEAST(1), READS_DATABASE, .run = scan},
    {"randomkey", "", "Returns a random key.", EXACTLY(0), READS_DATABASE, .run = randomkey},
    {"dbsize", "", "Counts the keys of the database.", EXACTLY(0), READS_DATABASE | FAST, .run = dbsize},
    {"flushdb", "[ASYNC|SYNC]", "Deletes all the keys of the database.", AT_LEAST(0),
     WRITES | ONLY_REMOVES | WRITES_DATABASES | EMPTIES, .run = flushdb},
    {"flushall", "[ASYNC|SYNC]", "Deletes all the keys of every database.", AT_LEAST(0),
     WRITES | ONLY_REMOVES | WRITES_DATABASES | EMPTIES, .run = flushall},
    {"swapdb", "index1 index2", "Exchanges the keys of two databases.", EXACTLY(2),
     WRITES | ONLY_REMOVES | WRITES_DATABASES | FAST, .run = swapdb},
    {"rename", "key newkey", "Renames a key, replacing any other of that name.", EXACTLY(2),
     WRITES | ONLY_REMOVES, TWO_KEYS, .run = rename_key},
    {"renamenx", "key newkey", "Renames a key if the new name is free.", EXACTLY(2),
     WRITES | ONLY_REMOVES | FAST, TWO_KEYS, .run = renamenx},
    {"move", "key db", "Moves a key to another database that lacks it.", EXACTLY(2),
     WRITES | ONLY_REMOVES | WRITES_DATABASES | FAST, ONE_KEY, .run = move,
     .target_database = target_of_move},
    {"copy", "source destination [DB destination-db] [REPLACE]", "Copies a key, with its deadlines.",
     AT_LEAST(2), WRITES | WRITES_DATABASES | READS_FIRST, TWO_KEYS, .run = copy,
     .target_database = target_of_copy},
    {"object", "", "Tells how a value is held.", AT_LEAST(1), .subcommands = object_commands},
    {0},
};

const struct command_family key_commands = {"generic", commands};
