/* Sorted-set commands that deal with single members. */
#include "base/score.h"
#include "base/work.h"
#include "commands/picks_internal.h"
#include "commands/scan_internal.h"
#include "commands/zset/zset_reply_internal.h"
#include "commands/zset/zset_weighted_picks_internal.h"
#include "engine/changes/zset_changes.h"

enum {
    REPORT_CHANGED = ZADD_INCREMENT << 1, /* CH, beside the engine's flags */
    LOOKUP_WORK = 15
};

static unsigned zadd_flag_of(struct slice word)
{
    static const struct {
        const char *word;
        unsigned flag;
    } options[] = {{"nx", ZADD_ONLY_NEW},  {"xx", ZADD_ONLY_EXISTING}, {"gt", ZADD_ONLY_GREATER},
                   {"lt", ZADD_ONLY_LESS}, {"incr", ZADD_INCREMENT},   {"ch", REPORT_CHANGED}};
    /* Most often it is a score. */
    if (word.size == 0 || word.data[0] <= '9')
        return 0;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (slice_is(word, options[i].word))
            return options[i].flag;
    return 0;
}

static const char *zadd_refusal(unsigned flags, size_t arguments)
{
    unsigned exclusive = flags & (ZADD_ONLY_NEW | ZADD_ONLY_GREATER | ZADD_ONLY_LESS);
    if (arguments == 0 || arguments % 2)
        return "syntax error";
    if (flags & ZADD_ONLY_NEW && flags & ZADD_ONLY_EXISTING)
        return "XX and NX options at the same time are not compatible";
    if (exclusive & (exclusive - 1))
        return "GT, LT, and/or NX options at the same time are not compatible";
    if (flags & ZADD_INCREMENT && arguments > 2)
        return "INCR option supports a single increment-element pair";
    return NULL;
}

static void add_entries(struct call *call, unsigned flags)
{
    size_t at = 1;
    for (unsigned flag; at < call->count && (flag = zadd_flag_of(call->args[at])); at++)
        flags |= flag;
    const char *refusal = zadd_refusal(flags, call->count - at);
    if (refusal) {
        call_refuse(call, "%s", refusal);
        return;
    }
    size_t count = (call->count - at) / 2;
    if (call_defer(call, count * ZSET_CHANGE_WORK))
        return;
    struct zset_entry *entries = arena_allocate(&call->transaction->arena, count * sizeof *entries);
    for (size_t i = 0; i < count; i++, at += 2) {
        if (!call_double(call, call->args[at], &entries[i].score))
            return;
        entries[i].member = call->args[at + 1];
        job_spend(call->job, 1);
    }
    struct zadd_outcome outcome;
    enum status status = engine_zset_add(call->transaction, call->args[0], entries, count, flags, &outcome);
    if (status == STATUS_INVALID)
        call_refuse(call, "resulting score is not a number (NaN)");
    else if (!call_check(call, status))
        return;
    else if (!(flags & ZADD_INCREMENT))
        reply_count(call->reply, outcome.added + (flags & REPORT_CHANGED ? outcome.updated : 0));
    else if (outcome.accepted)
        reply_double(call->reply, outcome.score);
    else
        reply_null(call->reply);
}

static void zadd(struct call *call)
{
    add_entries(call, 0);
}

static void zincrby(struct call *call)
{
    add_entries(call, ZADD_INCREMENT);
}

static void zrem(struct call *call)
{
    uint64_t removed;
    if (!call_defer(call, call->count * ZSET_CHANGE_WORK) &&
        call_check(call, engine_zset_remove(call->transaction, call->args[0], call->args + 1, call->count - 1,
                                            &removed)))
        reply_count(call->reply, removed);
}

static void zcard(struct call *call)
{
    struct value zset;
    if (call_read(call, call->args[0], VALUE_ZSET, &zset))
        reply_count(call->reply, zset_count(&zset));
}

static void reply_score(struct call *call, bool found, double score)
{
    if (found)
        reply_double(call->reply, score);
    else
        reply_null(call->reply);
}

static void zscore(struct call *call)
{
    struct value zset;
    if (!call_read(call, call->args[0], VALUE_ZSET, &zset))
        return;
    double score = 0;
    bool found = zset_score(&zset, call->args[1], &score);
    reply_score(call, found, score);
}

/* Of at most ZSET_BATCH members. */
static void reply_scores(struct call *call, const struct value *zset, const struct slice *texts, size_t count)
{
    struct zset_member members[ZSET_BATCH];
    uint32_t hashes[ZSET_BATCH];
    double scores[ZSET_BATCH];
    for (size_t i = 0; i < count; i++) {
        members[i] = (struct zset_member){.text = texts[i]};
        hashes[i] = member_hash(zset->space->heap, texts[i]);
        job_spend(call->job, LOOKUP_WORK + work_of_bytes(texts[i].size));
    }
    zset_scores(zset, members, hashes, count, scores);
    for (size_t i = 0; i < count; i++)
        reply_score(call, !isnan(scores[i]), scores[i]);
}

static void zmscore(struct call *call)
{
    struct value zset;
    const struct slice *members = call->args + 1;
    size_t count = call->count - 1;
    if (call_defer(call, count * LOOKUP_WORK) || !call_read(call, call->args[0], VALUE_ZSET, &zset))
        return;
    reply_array(call->reply, count);
    for (size_t done = 0; done < count; done += ZSET_BATCH)
        reply_scores(call, &zset, members + done, MIN(ZSET_BATCH, count - done));
}

static void reply_rank(struct call *call, enum zset_direction direction)
{
    bool with_score = call->count == 3;
    if (call->count > 3) {
        call_arity_error(call);
        return;
    }
    if (with_score && !slice_is(call->args[2], "withscore")) {
        call_syntax_error(call);
        return;
    }
    struct value zset;
    if (!call_read(call, call->args[0], VALUE_ZSET, &zset))
        return;
    uint64_t rank;
    double score;
    if (!zset_rank(&zset, call->args[1], &rank, &score)) {
        (with_score ? reply_null_array : reply_null)(call->reply);
        return;
    }
    if (with_score)
        reply_array(call->reply, 2);
    reply_count(call->reply, direction == ZSET_ASCENDING ? rank : zset_count(&zset) - 1 - rank);
    if (with_score)
        reply_double(call->reply, score);
}

static void zrank(struct call *call)
{
    reply_rank(call, ZSET_ASCENDING);
}

static void zrevrank(struct call *call)
{
    reply_rank(call, ZSET_DESCENDING);
}

static void reply_entry_at(struct call *call, const struct value *zset, const uint64_t *ranks, size_t count,
                           enum entry_shape shape)
{
    struct text_batch members;
    double scores[TEXT_BATCH];
    for (size_t done = 0; done < count; done += members.count) {
        zset_read_at(zset, ranks + done, count - done, &members, scores);
        reply_zset_batch(call, members.texts, scores, members.count, shape);
    }
}

static void reply_entries(struct call *call, const struct value *zset, struct shuffle *shuffle,
                          enum entry_shape shape)
{
    struct zset_iterator iterator;
    struct zset_entry entry;
    zset_iterate(&iterator, zset, 0, ZSET_ASCENDING);
    while (!call->reply->overflowed && zset_next(&iterator, &entry)) {
        reply_zset_entry(call, entry, shape);
        shuffle_end_item(shuffle);
    }
}

static void zrandmember(struct call *call)
{
    static const struct picker picker = {VALUE_ZSET,
                                         "withscores",
                                         LOOKUP_WORK,
                                         zset_work,
                                         reply_entry_at,
                                         reply_entries,
                                         zset_reply_weighted_picks};
    picks_command(call, &picker);
}

/* The scores are strings even in RESP3. */
static void scan_entries(void *context, const struct text_batch *members, const double *scores)
{
    struct scan *scan = context;
    struct slice spelt[TEXT_BATCH], elements[2 * TEXT_BATCH];
    struct score_room rooms[TEXT_BATCH];
    scores_format(scores, members->count, spelt, rooms);
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++) {
        job_spend(scan->call->job, LOOKUP_WORK + work_of_bytes(members->texts[i].size));
        if (scan_matches(scan, members->texts[i])) {
            elements[count++] = members->texts[i];
            elements[count++] = spelt[i];
        }
    }
    reply_bulks(scan->call->reply, elements, count);
    scan->elements += count;
}

static void zscan(struct call *call)
{
    struct scan scan;
    struct value zset;
    if (!scan_parse_cursor(&scan, call, 1) || !call_read(call, call->args[0], VALUE_ZSET, &zset))
        return;
    if (zset_count(&zset) == 0) {
        scan_reply_empty(call);
        return;
    }
    if (!scan_parse_options(&scan, 1))
        return;
    uint64_t count = MIN(scan.count, zset_count(&zset));
    if (!call_defer(call, count * LOOKUP_WORK + zset_work(&zset, count)))
        scan_reply(&scan, zset_scan(&zset, scan.cursor, scan.count, scan_entries, &scan));
}

static const struct command commands[] = {
    {"zadd", "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
     "Adds members to a sorted set, or changes their scores.", AT_LEAST(3),
     WRITES | FAST | MEMBER_LAST | SCORE_FOLLOWS, ONE_KEY, .run = zadd},
    {"zincrby", "key increment member", "Adds a number to a member's score.", EXACTLY(3),
     WRITES | FAST | MEMBER_LAST, ONE_KEY, .run = zincrby},
    {"zrem", "key member [member ...]", "Removes members from a sorted set.", AT_LEAST(2),
     WRITES | ONLY_REMOVES | FAST | MEMBER_FOLLOWS, ONE_KEY, .run = zrem},
    {"zcard", "key", "Counts the members of a sorted set.", EXACTLY(1), FAST, ONE_KEY, .run = zcard},
    {"zscore", "key member", "Returns a member's score.", EXACTLY(2), FAST | MEMBER_FOLLOWS, ONE_KEY,
     .run = zscore},
    {"zmscore", "key member [member ...]", "Returns the scores of several members.", AT_LEAST(2), FAST,
     ONE_KEY, .run = zmscore},
    {"zrank", "key member [WITHSCORE]", "Returns a member's rank, from the lowest score.", AT_LEAST(2),
     FAST | MEMBER_FOLLOWS, ONE_KEY, .run = zrank},
    {"zrevrank", "key member [WITHSCORE]", "Returns a member's rank, from the highest score.", AT_LEAST(2),
     FAST | MEMBER_FOLLOWS, ONE_KEY, .run = zrevrank},
    {"zrandmember", "key [count [WITHSCORES] [WEIGHTED]]",
     "Picks members of a sorted set at random: uniformly, or in proportion to their scores.", AT_LEAST(1), 0,
     ONE_KEY, .run = zrandmember},
    {"zscan", "key cursor [MATCH pattern] [COUNT count]", "Goes through a sorted set in batches.",
     AT_LEAST(2), 0, ONE_KEY, .run = zscan},
    {0},
};

const struct command_family zset_commands = {"sorted-set", commands};
