/* Commands that take members from either end of a sorted set, at once or by waiting. */
#include "base/require.h"
#include "base/score.h"
#include "base/time_units.h"
#include "commands/multi_pop_internal.h"
#include "commands/zset/zset_transfer_internal.h"
#include "engine/changes/zset_changes.h"

#include <math.h>

/* A waiter looks again at least this often, so a score of any size gives a moment that fits. */
#define LONGEST_SLEEP_MS ((double)MS_PER_DAY)
/* Over a thousand years, and short enough for its end to be exact to the millisecond as a score. */
#define LONGEST_LEASE_MS 0x1p45

struct pop {
    struct slice key;
    struct value zset;
    enum zset_direction direction; /* ascending takes the lowest scores */
    uint64_t count;                /* at most the set's size */
    int64_t lease_ms;              /* if not 0, the members stay, and are due again after this long */
};

static bool defer(struct call *call, const struct pop *pop)
{
    return call_defer(call, zset_work(&pop->zset, pop->count) + pop->count * ZSET_CHANGE_WORK);
}

/* Writes the entries, without a header, and removes them. */
static void take(struct call *call, const struct pop *pop, enum entry_shape shape)
{
    uint64_t first = pop->direction == ZSET_ASCENDING ? 0 : zset_count(&pop->zset) - pop->count;
    reply_zset_range(call, &pop->zset, (struct rank_range){first, pop->count}, pop->direction, shape);
    if (call_hand_over(call))
        REQUIRE(engine_zset_remove_ranks(call->transaction, pop->key, first, pop->count) == STATUS_OK);
}

/* Replies with the entries as they were. A lease adds no member, so it is allowed whenever a pop is. */
static void lease(struct call *call, const struct pop *pop, enum entry_shape shape)
{
    struct transfer transfer;
    if (!transfer_copy_range(&transfer, call, &pop->zset, (struct rank_range){0, pop->count}, ZSET_ASCENDING,
                             TRANSFER_RESCORES) ||
        !transfer_reserve(&transfer, call, TRANSFER_RESCORES, 0) ||
        !transfer_hand_over(&transfer, call, shape))
        return;
    double due = (double)(call->transaction->now_ms + pop->lease_ms) / MS_PER_SECOND;
    for (size_t i = 0; i < transfer.count; i++, job_spend(call->job, 1))
        transfer.entries[i].score = due;
    REQUIRE(engine_zset_add(call->transaction, pop->key, transfer.entries, transfer.count, 0,
                            &(struct zadd_outcome){0}) == STATUS_OK);
}

/* Replies as ZPOPMIN does, which in RESP3 depends on whether a count was given. */
static void take_as_array(struct call *call, const struct pop *pop, bool counted)
{
    if (defer(call, pop))
        return;
    enum entry_shape shape = counted ? entry_shape_for(call->reply, true) : SHAPE_FLAT;
    if (pop->lease_ms && pop->count > 0) {
        lease(call, pop, shape);
        return;
    }
    reply_zset_header(call, pop->count, shape);
    take(call, pop, shape);
}

/* For "key [count]". */
static bool read_counted(struct call *call, bool counted, struct pop *pop)
{
    int64_t count = 1;
    pop->key = call->args[0];
    if ((counted && !call_count(call, call->args[1], &count)) ||
        !call_read(call, pop->key, VALUE_ZSET, &pop->zset))
        return false;
    pop->count = MIN((uint64_t)count, zset_count(&pop->zset));
    return true;
}

static void pop_end(struct call *call, enum zset_direction direction)
{
    struct pop pop = {.direction = direction};
    if (call->count > 2)
        call_syntax_error(call);
    else if (read_counted(call, call->count == 2, &pop))
        take_as_array(call, &pop, call->count == 2);
}

static void zpopmin(struct call *call)
{
    pop_end(call, ZSET_ASCENDING);
}

static void zpopmax(struct call *call)
{
    pop_end(call, ZSET_DESCENDING);
}

/* Finds the first of the keys that has members. If none has, or one has the wrong type, it replies or
 * blocks, and returns false. */
static bool choose_key(struct call *call, const struct multi_pop *from, int64_t timeout_ms, struct pop *pop)
{
    struct wait wait = {
        .keys = from->keys, .key_count = from->key_count, .type = VALUE_ZSET, .timeout_ms = timeout_ms};
    const struct slice *key = multi_pop_first(call, wait, &pop->zset);
    if (!key)
        return false;
    pop->key = *key;
    pop->direction = from->from_back ? ZSET_DESCENDING : ZSET_ASCENDING;
    pop->count = MIN(from->count, zset_count(&pop->zset));
    return !defer(call, pop);
}

static void wait_for_end(struct call *call, bool highest)
{
    struct multi_pop from = {call->args, call->count - 1, highest, 1};
    int64_t timeout_ms;
    struct pop pop;
    if (!call_timeout(call, call->args[from.key_count], &timeout_ms) ||
        !choose_key(call, &from, timeout_ms, &pop))
        return;
    reply_array(call->reply, 3);
    reply_bulk(call->reply, pop.key);
    take(call, &pop, SHAPE_FLAT);
}

static void bzpopmin(struct call *call)
{
    wait_for_end(call, false);
}

static void bzpopmax(struct call *call)
{
    wait_for_end(call, true);
}

static void pop_from_any(struct call *call, const struct multi_pop *from, int64_t timeout_ms)
{
    struct pop pop;
    if (!choose_key(call, from, timeout_ms, &pop))
        return;
    reply_array(call->reply, 2);
    reply_bulk(call->reply, pop.key);
    reply_zset_header(call, pop.count, SHAPE_PAIRS);
    take(call, &pop, SHAPE_PAIRS);
}

static void zmpop(struct call *call)
{
    struct multi_pop from;
    if (multi_pop_parse(&from, call, 0, "min", "max"))
        pop_from_any(call, &from, 0);
}

static void bzmpop(struct call *call)
{
    struct multi_pop from;
    int64_t timeout_ms;
    if (multi_pop_parse(&from, call, 1, "min", "max") && call_timeout(call, call->args[0], &timeout_ms))
        pop_from_any(call, &from, timeout_ms);
}

static void keep_due(const struct call *call, struct pop *pop)
{
    uint64_t due = zset_count_below(&pop->zset, (double)call->transaction->now_ms / MS_PER_SECOND, true);
    pop->count = MIN(pop->count, due);
}

/* For a request that ends with "[count] [LEASE seconds]" at `at`. The count is left for the caller to read.
 */
static bool parse_lease(struct call *call, size_t at, bool *counted, int64_t *lease_ms)
{
    *counted = at < call->count && !slice_is(call->args[at], "lease");
    at += *counted;
    if (at == call->count)
        return true;
    double seconds;
    if (at + 2 != call->count || !slice_is(call->args[at], "lease"))
        return call_syntax_error(call);
    if (!score_parse(call->args[at + 1], &seconds) || seconds * MS_PER_SECOND > LONGEST_LEASE_MS)
        return call_refuse(call, "lease is not a float or out of range");
    if (seconds <= 0)
        return call_refuse(call, "lease should be greater than 0");
    *lease_ms = MAX(llround(seconds * MS_PER_SECOND), 1);
    return true;
}

static void zpopdue(struct call *call)
{
    struct pop pop = {.direction = ZSET_ASCENDING};
    bool counted;
    if (!parse_lease(call, 1, &counted, &pop.lease_ms) || !read_counted(call, counted, &pop))
        return;
    keep_due(call, &pop);
    take_as_array(call, &pop, counted);
}

/* When the first member of a set with none due will be, or 0 if it is empty. */
static int64_t next_due_ms(const struct value *zset, int64_t now_ms)
{
    if (zset_count(zset) == 0)
        return 0;
    double sleep_ms = ceil(zset_score_at(zset, 0) * MS_PER_SECOND) - (double)now_ms;
    return now_ms + (int64_t)fmin(fmax(sleep_ms, 1), LONGEST_SLEEP_MS);
}

static void bzpopdue(struct call *call)
{
    struct wait wait = {.keys = call->args, .key_count = 1, .type = VALUE_ZSET};
    struct pop pop = {.key = call->args[0], .direction = ZSET_ASCENDING};
    bool counted;
    int64_t count = 1;
    if (!parse_lease(call, 2, &counted, &pop.lease_ms) ||
        !call_timeout(call, call->args[1], &wait.timeout_ms) ||
        (counted && !call_integer_between(call, call->args[2], 1, INT64_MAX, "count should be greater than 0",
                                          &count)) ||
        !call_read(call, pop.key, VALUE_ZSET, &pop.zset))
        return;
    pop.count = (uint64_t)count;
    keep_due(call, &pop);
    if (pop.count > 0) {
        take_as_array(call, &pop, counted);
        return;
    }
    wait.retry_at_ms = next_due_ms(&pop.zset, call->transaction->now_ms);
    if (!call_block(call, wait))
        reply_null_array(call->reply);
}

enum {
    POPS = WRITES | ONLY_REMOVES
};

static const struct command commands[] = {
    {"zpopmin", "key [count]", "Removes and returns the members with the lowest scores.", AT_LEAST(1),
     POPS | FAST, ONE_KEY, .run = zpopmin},
    {"zpopmax", "key [count]", "Removes and returns the members with the highest scores.", AT_LEAST(1),
     POPS | FAST, ONE_KEY, .run = zpopmax},
    {"bzpopmin", "key [key ...] timeout", "Pops the lowest member of the first key that has one, or waits.",
     AT_LEAST(2), POPS | FAST | BLOCKS, KEY_RANGE(0, -2, 1), .run = bzpopmin},
    {"bzpopmax", "key [key ...] timeout", "Pops the highest member of the first key that has one, or waits.",
     AT_LEAST(2), POPS | FAST | BLOCKS, KEY_RANGE(0, -2, 1), .run = bzpopmax},
    {"zmpop", "numkeys key [key ...] MIN|MAX [COUNT count]", "Pops members of the first key that has some.",
     AT_LEAST(3), POPS, COUNTED_KEYS(0), .run = zmpop},
    {"bzmpop", "timeout numkeys key [key ...] MIN|MAX [COUNT count]",
     "Pops members of the first key that has some, or waits.", AT_LEAST(4), POPS | BLOCKS, COUNTED_KEYS(1),
     .run = bzmpop},
    {"zpopdue", "key [count] [LEASE seconds]",
     "Pops members whose score, as Unix seconds, has passed. With a lease it reschedules them instead.",
     AT_LEAST(1), POPS | FAST, ONE_KEY, .run = zpopdue},
    {"bzpopdue", "key timeout [count] [LEASE seconds]",
     "Does what ZPOPDUE does, waiting for a member to be due if none is.", AT_LEAST(2), POPS | FAST | BLOCKS,
     ONE_KEY, .run = bzpopdue},
    {0},
};

const struct command_family zset_pop_commands = {"sorted-set", commands};
