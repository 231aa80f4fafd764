/* Commands that move members from one sorted set to another, with their scores and deadlines. The first
 * argument is the source, and the second the destination. */
#include "base/bytes.h"
#include "base/radix_sort.h"
#include "base/require.h"
#include "base/work.h"
#include "commands/member_deadline_commands_internal.h"
#include "commands/multi_pop_internal.h"
#include "commands/zset/zset_range_commands_internal.h"
#include "commands/zset/zset_transfer_internal.h"
#include "engine/changes/member_deadline_changes.h"
#include "engine/changes/zset_changes.h"

#include <math.h>

enum {
    MOVE_WORK = 2 * ZSET_CHANGE_WORK,
    /* What a change that gives deadlines takes in the log, besides its key and its members. */
    DEADLINE_CHANGE_SIZE = 32,
};

struct move {
    struct transfer transfer;
    /* For each entry that the destination does not have with the right deadline, that deadline and the
     * entry's index, by deadline. */
    struct sort_item *deadlines;
    size_t deadline_count;
};

static bool defer(struct call *call, const struct value *source, uint64_t count)
{
    uint64_t member_work =
        MOVE_WORK + (engine_has_member_deadlines(call->transaction->engine) ? DEADLINE_WORK : 0);
    return call_defer(call, zset_work(source, count) + count * member_work);
}

/* The log has one change for each deadline. Returns the size of those. */
static uint64_t find_deadlines(struct call *call, struct move *move)
{
    struct value ours = transaction_member_deadlines(call->transaction, call->args[0]);
    struct value theirs = transaction_member_deadlines(call->transaction, call->args[1]);
    if (zset_count(&ours) + zset_count(&theirs) == 0)
        return 0;
    uint64_t size = 0;
    move->deadlines =
        arena_allocate(&call->transaction->arena, move->transfer.count * sizeof *move->deadlines);
    for (size_t i = 0; i < move->transfer.count; i++) {
        struct slice member = move->transfer.entries[i].member;
        int64_t deadline_ms = member_deadline_in(&ours, member);
        if (deadline_ms != member_deadline_in(&theirs, member)) {
            move->deadlines[move->deadline_count++] = (struct sort_item){(uint64_t)deadline_ms, i};
            size += varint_size(member.size) + member.size;
        }
        job_spend(call->job, ZSET_CHANGE_WORK + work_of_bytes(member.size));
    }
    radix_sort(move->deadlines, move->deadline_count, call->job);
    for (size_t i = 0; i < move->deadline_count; i++, job_spend(call->job, 1))
        if (i == 0 || move->deadlines[i].key != move->deadlines[i - 1].key)
            size += DEADLINE_CHANGE_SIZE + call->args[1].size;
    return size;
}

static void give_deadlines(struct call *call, const struct move *move)
{
    struct slice *members = arena_allocate(&call->transaction->arena, move->deadline_count * sizeof *members);
    for (size_t i = 0, count = 0; i < move->deadline_count; i++) {
        const struct sort_item *item = &move->deadlines[i];
        members[count++] = move->transfer.entries[item->value].member;
        if (i + 1 == move->deadline_count || item[1].key != item->key) {
            engine_set_member_deadlines(call->transaction, call->args[1], (int64_t)item->key, members, count);
            count = 0;
        }
        job_spend(call->job, 1 + work_of_bytes(call->args[1].size));
    }
}

static bool make_room(struct call *call, struct move *move)
{
    uint64_t deadlines_size =
        engine_has_member_deadlines(call->transaction->engine) ? find_deadlines(call, move) : 0;
    /* The members and their deadlines are each kept and logged, and each change of deadlines has an event. */
    uint64_t size = move->transfer.text_size + deadlines_size;
    return (deadlines_size == 0 || call_afford(call, size, size + deadlines_size)) &&
           transfer_reserve(&move->transfer, call, TRANSFER_ADDS, deadlines_size);
}

/* Replies with the entries, and gives them to the destination. Returns whether the source must lose them. */
static bool deliver(struct call *call, struct transfer transfer)
{
    struct move move = {transfer, NULL, 0};
    bool stays = slice_equal(call->args[0], call->args[1]);
    if ((!stays && !make_room(call, &move)) || !transfer_hand_over(&transfer, call, SHAPE_PAIRS) || stays)
        return false;
    REQUIRE(engine_zset_add(call->transaction, call->args[1], transfer.entries, transfer.count, 0,
                            &(struct zadd_outcome){0}) == STATUS_OK);
    if (move.deadline_count > 0)
        give_deadlines(call, &move);
    return true;
}

/* As in SMOVE and LMOVE, the destination's type matters only if there is a source. */
static bool read_destination(struct call *call, const struct value *source, struct value *destination)
{
    *destination = *source;
    return zset_count(source) == 0 || call_read(call, call->args[1], VALUE_ZSET, destination);
}

static void move_ranks(struct call *call, const struct value *source, struct rank_range range,
                       enum zset_direction direction)
{
    struct value destination;
    struct transfer transfer;
    if (!read_destination(call, source, &destination) || defer(call, source, range.count))
        return;
    if (range.count == 0)
        reply_null_array(call->reply);
    else if (transfer_copy_range(&transfer, call, source, range, direction, TRANSFER_ADDS) &&
             deliver(call, transfer))
        REQUIRE(engine_zset_remove_ranks(call->transaction, call->args[0], range.first, range.count) ==
                STATUS_OK);
}

/* For "MIN|MAX [COUNT count]", with a timeout between the two if the command blocks. */
static void move_end(struct call *call)
{
    bool blocks = call->command->flags & BLOCKS, highest = slice_is(call->args[2], "max");
    if (!highest && !slice_is(call->args[2], "min")) {
        call_syntax_error(call);
        return;
    }
    struct wait wait = {.keys = call->args, .key_count = 1, .type = VALUE_ZSET};
    uint64_t count = 1;
    struct value source;
    if (!multi_pop_parse_count(call, blocks ? 4 : 3, &count) ||
        (blocks && !call_timeout(call, call->args[3], &wait.timeout_ms)) ||
        !multi_pop_first(call, wait, &source))
        return;
    count = MIN(count, zset_count(&source));
    move_ranks(call, &source, (struct rank_range){highest ? zset_count(&source) - count : 0, count},
               highest ? ZSET_DESCENDING : ZSET_ASCENDING);
}

/* For "BYSCORE min max [COUNT count]". */
static void move_scores(struct call *call)
{
    uint64_t count = UINT64_MAX;
    struct value source;
    struct rank_range range;
    if (!multi_pop_parse_count(call, 5, &count) || !call_read_score_range(call, 3, &source, &range))
        return;
    range.count = MIN(range.count, count);
    move_ranks(call, &source, range, ZSET_ASCENDING);
}

static void zmove(struct call *call)
{
    (call->count >= 5 && slice_is(call->args[2], "byscore") ? move_scores : move_end)(call);
}

struct named_move {
    const struct slice *members;
    size_t count;
    bool only_new, only_existing; /* in the destination */
};

/* Keeps the first mention of each member that the source has, if it meets the condition. */
static struct transfer choose_members(struct call *call, const struct named_move *named,
                                      const struct value *source, const struct value *destination)
{
    struct arena *arena = &call->transaction->arena;
    struct zset_entry *entries = arena_allocate(arena, named->count * sizeof *entries);
    struct sort_item *ranks = arena_allocate(arena, named->count * sizeof *ranks);
    size_t found = 0;
    for (size_t i = 0; i < named->count; i++) {
        struct slice member = named->members[i];
        if (i % ZSET_BATCH == 0 && named->count > 1)
            value_prefetch(source, named->members + i, MIN(ZSET_BATCH, named->count - i));
        entries[found].member = member;
        ranks[found].value = found;
        found += zset_rank(source, member, &ranks[found].key, &entries[found].score) &&
                 (named->only_new == named->only_existing ||
                  zset_contains(destination, member) == named->only_existing);
        job_spend(call->job, ZSET_CHANGE_WORK + work_of_bytes(member.size));
    }
    radix_sort(ranks, found, call->job);
    for (size_t i = 1; i < found; i++, job_spend(call->job, 1))
        if (ranks[i].key == ranks[i - 1].key)
            entries[ranks[i].value].score = NAN;
    struct transfer transfer = {.entries = entries};
    for (size_t i = 0; i < found; i++, job_spend(call->job, 1)) {
        if (isnan(entries[i].score))
            continue;
        transfer.text_size += entries[i].member.size;
        entries[transfer.count++] = entries[i];
    }
    return transfer;
}

static void remove_members(struct call *call, const struct transfer *transfer)
{
    struct slice *members = arena_allocate(&call->transaction->arena, transfer->count * sizeof *members);
    for (size_t i = 0; i < transfer->count; i++, job_spend(call->job, 1))
        members[i] = transfer->entries[i].member;
    REQUIRE(engine_zset_remove(call->transaction, call->args[0], members, transfer->count, &(uint64_t){0}) ==
            STATUS_OK);
}

static bool parse_named(struct call *call, struct named_move *named)
{
    size_t at = 2;
    for (; at < call->count; at++) {
        if (slice_is(call->args[at], "nx"))
            named->only_new = true;
        else if (slice_is(call->args[at], "xx"))
            named->only_existing = true;
        else
            break;
    }
    if (named->only_new && named->only_existing)
        return call_refuse(call, "XX and NX options at the same time are not compatible");
    if (!call_member_list(call, VALUE_ZSET, at))
        return false;
    named->members = call->args + at + 2;
    named->count = call->count - at - 2;
    return true;
}

static void zmovemember(struct call *call)
{
    struct named_move named = {0};
    struct value source, destination;
    if (!parse_named(call, &named) || !call_read(call, call->args[0], VALUE_ZSET, &source) ||
        !read_destination(call, &source, &destination) || defer(call, &source, named.count))
        return;
    struct transfer transfer = choose_members(call, &named, &source, &destination);
    if (transfer.count == 0)
        reply_null_array(call->reply);
    else if (deliver(call, transfer))
        remove_members(call, &transfer);
}

static const struct command commands[] = {
    {"zmove", "source destination <MIN | MAX | BYSCORE min max> [COUNT count]",
     "Moves the lowest or highest members, or a range of scores, to another sorted set.", AT_LEAST(3), WRITES,
     TWO_KEYS, .run = zmove},
    {"bzmove", "source destination MIN|MAX timeout [COUNT count]",
     "Moves the lowest or highest members to another sorted set, or waits for some.", AT_LEAST(4),
     WRITES | BLOCKS, TWO_KEYS, .run = move_end},
    {"zmovemember", "source destination [NX|XX] MEMBERS nummembers member [member ...]",
     "Moves the named members to another sorted set.", AT_LEAST(5), WRITES | MEMBER_LAST, TWO_KEYS,
     .run = zmovemember},
    {0},
};

const struct command_family zset_move_commands = {"sorted-set", commands};
