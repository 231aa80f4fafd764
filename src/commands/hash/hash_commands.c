#include "base/long_double.h"
#include "base/number.h"
#include "base/work.h"
#include "commands/batch_reply_internal.h"
#include "commands/deadline_options_internal.h"
#include "commands/hash/hash_field_commands_internal.h"
#include "commands/picks_internal.h"
#include "commands/scan_internal.h"
#include "engine/changes/hash_changes.h"
#include "types/elements.h"
#include "types/hash/hash.h"

#include <math.h>

/* What a reply shows of each entry. */
enum shown {
    FIELDS = HASH_FIELDS,
    VALUES = HASH_VALUES,
    IN_PAIRS = 1 << 2, /* each entry is an array of its own */
};

static bool read_hash(struct call *call, struct value *hash)
{
    return call_read(call, call->args[0], VALUE_HASH, hash);
}

static void reply_entry(struct call *call, const struct hashtable_entry *entry, unsigned shown)
{
    if (shown & IN_PAIRS)
        reply_array(call->reply, 2);
    if (shown & FIELDS)
        reply_bulk(call->reply, entry->key);
    if (shown & VALUES)
        reply_bulk(call->reply, entry->value);
    job_spend(call->job, HASH_ENTRY_WORK + work_of_bytes(entry->key.size + entry->value.size));
}

/* False if the handler has nothing more to do. */
static bool set_pairs(struct call *call, uint64_t *added)
{
    if (call->count % 2 == 0) {
        call_arity_error(call);
        return false;
    }
    size_t pair_count = call->count / 2;
    return !call_defer(call, pair_count * HASH_FIELD_WORK) &&
           call_check(call,
                      engine_hash_set(call->transaction, call->args[0], call->args + 1, pair_count, added));
}

static void hset(struct call *call)
{
    uint64_t added;
    if (set_pairs(call, &added))
        reply_count(call->reply, added);
}

static void hmset(struct call *call)
{
    uint64_t added;
    if (set_pairs(call, &added))
        reply_ok(call->reply);
}

static void hsetnx(struct call *call)
{
    struct value hash;
    if (!read_hash(call, &hash))
        return;
    if (hash_contains(&hash, call->args[1]))
        reply_count(call->reply, 0);
    else
        hset(call);
}

static void hdel(struct call *call)
{
    uint64_t removed;
    if (!call_defer(call, call->count * HASH_FIELD_WORK) &&
        call_check(call, engine_hash_remove(call->transaction, call->args[0], call->args + 1, call->count - 1,
                                            &removed)))
        reply_count(call->reply, removed);
}

static void reply_value(struct call *call, const struct value *hash, struct slice field)
{
    struct slice value = {0};
    struct text_room value_room;
    if (hash_get(hash, field, &value, &value_room))
        reply_bulk(call->reply, value);
    else
        reply_null(call->reply);
    job_spend(call->job, HASH_FIELD_WORK + work_of_bytes(value.size));
}

static void hget(struct call *call)
{
    struct value hash;
    if (read_hash(call, &hash))
        reply_value(call, &hash, call->args[1]);
}

static void hmget(struct call *call)
{
    struct value hash;
    size_t count = call->count - 1;
    if (!read_hash(call, &hash) || call_defer(call, count * HASH_FIELD_WORK + hash_work(&hash, count)))
        return;
    reply_array(call->reply, count);
    for (size_t i = 1; i <= count && !call->reply->overflowed; i++) {
        collection_prefetch_ahead(&hash, call->args + 1, count, i - 1);
        reply_value(call, &hash, call->args[i]);
    }
}

static void hexists(struct call *call)
{
    struct value hash;
    if (read_hash(call, &hash))
        reply_count(call->reply, hash_contains(&hash, call->args[1]));
}

static void hstrlen(struct call *call)
{
    struct value hash;
    struct slice value;
    struct text_room value_room;
    if (read_hash(call, &hash))
        reply_count(call->reply, hash_get(&hash, call->args[1], &value, &value_room) ? value.size : 0);
}

static void hlen(struct call *call)
{
    struct value hash;
    if (read_hash(call, &hash))
        reply_count(call->reply, hash_count(&hash));
}

static void reply_whole(struct call *call, unsigned shown)
{
    struct value hash;
    if (!read_hash(call, &hash) || call_defer(call, hash_work(&hash, hash_count(&hash))))
        return;
    (shown == (FIELDS | VALUES) ? reply_map : reply_array)(call->reply, hash_count(&hash));
    struct hash_iterator iterator;
    struct text_batch batch;
    for (hash_iterate(&hash, &iterator); !call->reply->overflowed && hash_read(&iterator, shown, &batch);)
        call_reply_batch(call, &batch, HASH_ENTRY_WORK / 2);
}

static void hkeys(struct call *call)
{
    reply_whole(call, FIELDS);
}

static void hvals(struct call *call)
{
    reply_whole(call, VALUES);
}

static void hgetall(struct call *call)
{
    reply_whole(call, FIELDS | VALUES);
}

static bool update_field(struct call *call, struct slice value)
{
    return call_check(call, engine_hash_update(call->transaction, call->args[0], call->args[1], value));
}

static void hincrby(struct call *call)
{
    int64_t increment;
    struct value hash;
    if (!call_integer(call, call->args[2], &increment) || !read_hash(call, &hash))
        return;
    struct slice text;
    struct text_room value_room;
    int64_t number = 0;
    uint8_t room[INTEGER_TEXT_SIZE];
    if (hash_get(&hash, call->args[1], &text, &value_room) && !integer_parse(text, &number))
        reply_error(call->reply, "ERR hash value is not an integer");
    else if (__builtin_add_overflow(number, increment, &number))
        reply_error(call->reply, "ERR increment or decrement would overflow");
    else if (update_field(call, integer_format(number, room)))
        reply_integer(call->reply, number);
}

static void add_float(struct call *call, const struct value *hash, long double increment)
{
    struct slice text;
    struct text_room value_room;
    long double number = 0;
    if (hash_get(hash, call->args[1], &text, &value_room) && !long_double_parse(text, &number)) {
        reply_error(call->reply, "ERR hash value is not a float");
        return;
    }
    if (!isfinite(number + increment)) {
        reply_error(call->reply, "ERR increment would produce NaN or Infinity");
        return;
    }
    uint8_t room[LONG_DOUBLE_TEXT_SIZE];
    text = long_double_format(number + increment, room);
    if (call_check(call, transaction_reserve(call->transaction, text.size, false)) &&
        update_field(call, text))
        reply_bulk(call->reply, text);
}

static void hincrbyfloat(struct call *call)
{
    long double increment;
    struct value hash;
    if (!long_double_parse(call->args[2], &increment))
        reply_error(call->reply, "ERR value is not a valid float");
    else if (!isfinite(increment))
        reply_error(call->reply, "ERR value is NaN or Infinity");
    else if (read_hash(call, &hash))
        add_float(call, &hash, increment);
}

static void scan_entry(void *context, const struct hashtable_entry *entry)
{
    struct scan *scan = context;
    bool matches = scan_matches(scan, entry->key);
    reply_entry(scan->call, entry, matches ? FIELDS | VALUES : 0);
    scan->elements += matches ? 2 : 0;
}

static void hscan(struct call *call)
{
    struct scan scan;
    struct value hash;
    if (!scan_parse_cursor(&scan, call, 1) || !read_hash(call, &hash))
        return;
    if (hash_count(&hash) == 0)
        scan_reply_empty(call);
    else if (scan_parse_options(&scan, 1) &&
             !call_defer(call, hash_work(&hash, MIN(scan.count, hash_count(&hash)))))
        scan_reply(&scan, hash_scan(&hash, scan.cursor, scan.count, scan_entry, &scan));
}

static unsigned shown_in(enum entry_shape shape)
{
    return FIELDS | (shape != SHAPE_MEMBERS ? VALUES : 0) | (shape == SHAPE_PAIRS ? IN_PAIRS : 0);
}

static void pick_at(struct call *call, const struct value *hash, const uint64_t *ranks, size_t count,
                    enum entry_shape shape)
{
    for (size_t i = 0; i < count; i++) {
        struct hashtable_entry entry;
        struct text_room value_room;
        hash_at(hash, ranks[i], &entry, &value_room);
        reply_entry(call, &entry, shown_in(shape));
    }
}

static void pick_all(struct call *call, const struct value *hash, struct shuffle *shuffle,
                     enum entry_shape shape)
{
    struct hash_iterator iterator;
    struct hashtable_entry entry;
    for (hash_iterate(hash, &iterator); !call->reply->overflowed && hash_next(&iterator, &entry);) {
        reply_entry(call, &entry, shown_in(shape));
        shuffle_end_item(shuffle);
    }
}

static void hrandfield(struct call *call)
{
    static const struct picker picker = {VALUE_HASH, "withvalues", HASH_FIELD_WORK,
                                         hash_work,  pick_at,      .write_all = pick_all};
    picks_command(call, &picker);
}

static const struct command commands[] = {
    {"hdel", "key field [field ...]", "Removes fields from a hash.", AT_LEAST(2),
     WRITES | ONLY_REMOVES | FAST | MEMBER_FOLLOWS, ONE_KEY, .run = hdel},
    {"hexists", "key field", "Tells whether a hash has a field.", EXACTLY(2), FAST | MEMBER_FOLLOWS, ONE_KEY,
     .run = hexists},
    {"hget", "key field", "Returns the value of a field.", EXACTLY(2), FAST | MEMBER_FOLLOWS, ONE_KEY,
     .run = hget},
    {"hgetall", "key", "Returns every field of a hash with its value.", EXACTLY(1), 0, ONE_KEY,
     .run = hgetall},
    {"hgetdel", "key FIELDS numfields field [field ...]", "Returns the values of fields and removes them.",
     AT_LEAST(4), WRITES | ONLY_REMOVES | FAST | MEMBER_LAST, ONE_KEY, .run = hgetdel_command},
    {"hgetex", "key [" TIME_USAGE "|PERSIST] FIELDS numfields field [field ...]",
     "Returns the values of fields and changes their deadlines.", AT_LEAST(4), WRITES | FAST | MEMBER_LAST,
     ONE_KEY, .run = hgetex_command},
    {"hincrby", "key field increment", "Adds an integer to a field, which counts as 0 if missing.",
     EXACTLY(3), WRITES | FAST | MEMBER_FOLLOWS, ONE_KEY, .run = hincrby},
    {"hincrbyfloat", "key field increment",
     "Adds a floating-point number to a field, which counts as 0 if missing.", EXACTLY(3),
     WRITES | FAST | MEMBER_FOLLOWS, ONE_KEY, .run = hincrbyfloat},
    {"hkeys", "key", "Returns every field of a hash.", EXACTLY(1), 0, ONE_KEY, .run = hkeys},
    {"hlen", "key", "Counts the fields of a hash.", EXACTLY(1), FAST, ONE_KEY, .run = hlen},
    {"hmget", "key field [field ...]", "Returns the values of several fields.", AT_LEAST(2),
     FAST | MEMBER_FOLLOWS, ONE_KEY, .run = hmget},
    {"hmset", "key field value [field value ...]", "Sets fields as HSET does, and answers OK.", AT_LEAST(3),
     WRITES | FAST | MEMBER_FOLLOWS, ONE_KEY, .run = hmset},
    {"hrandfield", "key [count [WITHVALUES]]",
     "Picks fields uniformly at random, with repeats if the count is negative.", AT_LEAST(1), 0, ONE_KEY,
     .run = hrandfield},
    {"hscan", "key cursor [MATCH pattern] [COUNT count]",
     "Goes through the fields and values of a hash in batches.", AT_LEAST(2), 0, ONE_KEY, .run = hscan},
    {"hset", "key field value [field value ...]", "Sets fields of a hash, and counts the new ones.",
     AT_LEAST(3), WRITES | FAST | MEMBER_FOLLOWS, ONE_KEY, .run = hset},
    {"hsetex",
     "key [NX|XX] [FNX|FXX] [" TIME_USAGE "|KEEPTTL] FIELDS numfields field value [field value ...]",
     "Sets fields and their deadline. NX and XX test the key, FNX and FXX all the fields.", AT_LEAST(5),
     WRITES | FAST, ONE_KEY, .run = hsetex_command},
    {"hsetnx", "key field value", "Sets a field only if it is missing.", EXACTLY(3),
     WRITES | FAST | MEMBER_FOLLOWS, ONE_KEY, .run = hsetnx},
    {"hstrlen", "key field", "Returns the size of a field's value.", EXACTLY(2), FAST | MEMBER_FOLLOWS,
     ONE_KEY, .run = hstrlen},
    {"hvals", "key", "Returns every value of a hash.", EXACTLY(1), 0, ONE_KEY, .run = hvals},
    {0},
};

const struct command_family hash_commands = {"hash", commands};
