#include "types/set/set.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"
#include "commands/batch_reply_internal.h"
#include "commands/picks_internal.h"
#include "commands/result_size_internal.h"
#include "commands/scan_internal.h"
#include "engine/changes/key_changes.h"
#include "engine/changes/member_deadline_changes.h"
#include "engine/changes/set_changes.h"
#include "types/elements.h"
#include "types/sample.h"

static bool read_set(struct call *call, struct value *set)
{
    return call_read(call, call->args[0], VALUE_SET, set);
}

static void reply_member(struct call *call, struct slice member)
{
    reply_bulk(call->reply, member);
    job_spend(call->job, SET_PASS_WORK + work_of_bytes(member.size));
}

static void shuffle_members(struct call *call, const struct value *set, struct shuffle *shuffle,
                            enum entry_shape shape)
{
    (void)shape;
    struct set_iterator iterator;
    struct set_entry entry;
    for (set_iterate(&iterator, set); !call->reply->overflowed && set_next(&iterator, &entry);) {
        reply_member(call, entry.member);
        shuffle_end_item(shuffle);
    }
}

static void sadd(struct call *call)
{
    uint64_t added;
    if (!call_defer(call, call->count * SET_LOOKUP_WORK) &&
        call_check(call,
                   engine_set_add(call->transaction, call->args[0], call->args + 1, call->count - 1, &added)))
        reply_count(call->reply, added);
}

static void srem(struct call *call)
{
    uint64_t removed;
    if (!call_defer(call, call->count * SET_LOOKUP_WORK) &&
        call_check(call, engine_set_remove(call->transaction, call->args[0], call->args + 1, call->count - 1,
                                           &removed)))
        reply_count(call->reply, removed);
}

static void scard(struct call *call)
{
    struct value set;
    if (read_set(call, &set))
        reply_count(call->reply, set_count(&set));
}

static void sismember(struct call *call)
{
    struct value set;
    if (read_set(call, &set))
        reply_count(call->reply, set_contains(&set, call->args[1]));
}

static void smismember(struct call *call)
{
    struct value set;
    const struct slice *members = call->args + 1;
    size_t count = call->count - 1;
    if (!read_set(call, &set) || call_defer(call, count * SET_LOOKUP_WORK))
        return;
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++) {
        collection_prefetch_ahead(&set, members, count, i);
        reply_count(call->reply, set_contains(&set, members[i]));
        job_spend(call->job, SET_LOOKUP_WORK + work_of_bytes(members[i].size));
    }
}

static void smembers(struct call *call)
{
    struct value set;
    if (!read_set(call, &set) || call_defer(call, set_work(&set, set_count(&set))))
        return;
    reply_set(call->reply, set_count(&set));
    struct set_iterator iterator;
    struct text_batch batch;
    for (set_iterate(&iterator, &set); !call->reply->overflowed && set_read(&iterator, &batch);)
        call_reply_batch(call, &batch, SET_PASS_WORK);
}

static void scan_members(void *context, struct text_batch *batch)
{
    struct scan *scan = context;
    size_t count = batch->count;
    batch->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct slice member = batch->texts[batch->count] = batch->texts[i];
        batch->count += scan_matches(scan, member);
        job_spend(scan->call->job, SET_PASS_WORK + work_of_bytes(member.size));
    }
    call_reply_batch(scan->call, batch, 0);
    scan->elements += batch->count;
}

static void sscan(struct call *call)
{
    struct scan scan;
    struct value set;
    if (!scan_parse_cursor(&scan, call, 1) || !read_set(call, &set))
        return;
    if (!set_count(&set))
        scan_reply_empty(call);
    else if (scan_parse_options(&scan, 1) && !call_defer(call, set_scan_work(&set, scan.cursor, scan.count)))
        scan_reply(&scan, set_scan(&set, call->args[0], scan.cursor, scan.count, scan_members, &scan));
}

static void reply_members_at(struct call *call, const struct value *set, const uint64_t *ranks, size_t count,
                             enum entry_shape shape)
{
    (void)shape;
    struct text_batch batch;
    set_read_at(set, ranks, count, &batch);
    call_reply_batch(call, &batch, SET_PASS_WORK);
}

static const struct picker picker = {
    VALUE_SET, NULL, SET_LOOKUP_WORK, set_work, reply_members_at, .write_all = shuffle_members};

static void srandmember(struct call *call)
{
    picks_command(call, &picker);
}

/* The log gets the members themselves, so it first needs room for them. */
static void pop_members(struct call *call, const struct slice *members, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++, job_spend(call->job, 1))
        bytes += varint_size(members[i].size) + members[i].size;
    if (!call_check(call, transaction_reserve(call->transaction, bytes, true)))
        return;
    if (call->count > 1)
        reply_set(call->reply, count);
    for (size_t i = 0; i < count; i++)
        reply_member(call, members[i]);
    uint64_t removed;
    if (call_hand_over(call))
        REQUIRE(engine_set_remove(call->transaction, call->args[0], members, count, &removed) == STATUS_OK);
}

static void pop_one(struct call *call, const struct value *set)
{
    uint64_t size = set_count(set);
    if (!size) {
        reply_null(call->reply);
        return;
    }
    uint64_t rank = random_below(&set->space->random, size);
    struct slice member;
    set_copy_at(set, &rank, 1, &member, &call->transaction->arena, call->job);
    pop_members(call, &member, 1);
}

static void pop_some(struct call *call, const struct value *set, size_t count)
{
    uint64_t *ranks = sample_ranks(&set->space->random, set_count(set), count, call->job);
    struct slice *members = arena_allocate(&call->transaction->arena, count * sizeof *members);
    for (size_t done = 0; done < count; done += TEXT_BATCH)
        set_copy_at(set, ranks + done, MIN(count - done, TEXT_BATCH), members + done,
                    &call->transaction->arena, call->job);
    memory_free(ranks);
    pop_members(call, members, count);
}

static void pop_many(struct call *call, const struct value *set, uint64_t wanted)
{
    uint64_t size = set_count(set);
    uint64_t count = MIN(wanted, size);
    if (picks_defer(call, set, count, &picker))
        return;
    /* Unless all go, the members are copied, and then logged. */
    uint64_t copy_size = wanted < size && count * SET_LOOKUP_WORK >= HEAVY_WORK ? result_text_size(set) : 0;
    if (!call_afford(call, 0, count * (SAMPLE_SIZE_PER_RANK + 2 * copy_size)))
        return;
    if (wanted < size) {
        pop_some(call, set, wanted);
        return;
    }
    reply_set(call->reply, size);
    picks_reply(call, set, (int64_t)size, &picker, SHAPE_MEMBERS);
    if (call_hand_over(call))
        engine_delete(call->transaction, call->args[0]);
}

static void spop(struct call *call)
{
    struct value set;
    int64_t count;
    if (call->count > 2)
        call_syntax_error(call);
    else if (call->count == 1 && read_set(call, &set))
        pop_one(call, &set);
    else if (call->count == 2 && call_count(call, call->args[1], &count) && read_set(call, &set))
        pop_many(call, &set, (uint64_t)count);
}

static bool move_member(struct call *call, struct slice from, struct slice to, struct slice member)
{
    struct transaction *transaction = call->transaction;
    int64_t deadline_ms = transaction_member_deadline(transaction, from, member);
    uint64_t changed;
    /* The member is logged up to three times. */
    if (!call_check(call, transaction_reserve(transaction, 3 * member.size + 2 * to.size, false)) ||
        !call_check(call, engine_set_remove(transaction, from, &member, 1, &changed)) ||
        !call_check(call, engine_set_add(transaction, to, &member, 1, &changed)))
        return false;
    if (deadline_ms != transaction_member_deadline(transaction, to, member))
        engine_set_member_deadlines(transaction, to, deadline_ms, &member, 1);
    return true;
}

static void smove(struct call *call)
{
    struct value source;
    struct value destination;
    if (!read_set(call, &source) ||
        (set_count(&source) && !call_read(call, call->args[1], VALUE_SET, &destination)))
        return;
    bool found = set_contains(&source, call->args[2]);
    if (!found || slice_equal(call->args[0], call->args[1]) ||
        move_member(call, call->args[0], call->args[1], call->args[2]))
        reply_count(call->reply, found);
}

static const struct command commands[] = {
    {"sadd", "key member [member ...]", "Adds members to a set, and counts the new ones.", AT_LEAST(2),
     WRITES | FAST | MEMBER_FOLLOWS, ONE_KEY, .run = sadd},
    {"scard", "key", "Counts the members of a set.", EXACTLY(1), FAST, ONE_KEY, .run = scard},
    {"sismember", "key member", "Tells whether a set has a member.", EXACTLY(2), FAST | MEMBER_FOLLOWS,
     ONE_KEY, .run = sismember},
    {"smembers", "key", "Returns every member of a set.", EXACTLY(1), 0, ONE_KEY, .run = smembers},
    {"smismember", "key member [member ...]", "Tells for each member whether a set has it.", AT_LEAST(2),
     FAST | MEMBER_FOLLOWS, ONE_KEY, .run = smismember},
    {"smove", "source destination member", "Moves a member, with its deadline, from one set to another.",
     EXACTLY(3), WRITES | FAST | MEMBER_LAST, TWO_KEYS, .run = smove},
    {"spop", "key [count]", "Removes and returns members picked uniformly at random.", AT_LEAST(1),
     WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = spop},
    {"srandmember", "key [count]",
     "Picks members uniformly at random, with repeats if the count is negative.", AT_LEAST(1), 0, ONE_KEY,
     .run = srandmember},
    {"srem", "key member [member ...]", "Removes members from a set.", AT_LEAST(2),
     WRITES | ONLY_REMOVES | FAST | MEMBER_FOLLOWS, ONE_KEY, .run = srem},
    {"sscan", "key cursor [MATCH pattern] [COUNT count]", "Goes through the members of a set in batches.",
     AT_LEAST(2), 0, ONE_KEY, .run = sscan},
    {0},
};

const struct command_family set_commands = {"set", commands};
