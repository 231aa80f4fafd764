/* Sorted-set commands on a range. A range of scores or of bytes is first turned into one of ranks. */
#include "commands/zset/zset_range_commands_internal.h"

#include "base/score.h"
#include "commands/result_size_internal.h"
#include "engine/changes/zset_changes.h"

enum range_kind {
    BY_RANK,
    BY_SCORE,
    BY_LEX,
};

/* One end of a range, with the fields of its kind. */
struct range_end {
    int64_t rank;
    double score;
    struct slice member;
    int infinity; /* by bytes: -1 for "-" and 1 for "+" */
    bool exclusive;
};

struct range {
    enum range_kind kind;
    enum zset_direction direction;
    struct range_end low, high;
    int64_t offset;
    int64_t limit; /* negative: none */
    bool with_scores;
};

static struct range range_of(enum range_kind kind, enum zset_direction direction)
{
    return (struct range){.kind = kind, .direction = direction, .limit = -1};
}

static bool parse_end(struct call *call, enum range_kind kind, struct slice text, struct range_end *end)
{
    if (kind == BY_RANK)
        return call_integer(call, text, &end->rank);
    uint8_t mark = text.size ? text.data[0] : 0;
    end->exclusive = mark == '(';
    if (end->exclusive || (kind == BY_LEX && mark == '['))
        end->member = text = slice_of(text.data + 1, text.size - 1);
    if (kind == BY_SCORE)
        return score_parse_bound(text, &end->score) || call_refuse(call, "min or max is not a float");
    if (mark == '(' || mark == '[')
        return true;
    end->infinity = mark == '+' ? 1 : -1;
    return (text.size == 1 && (mark == '+' || mark == '-')) ||
           call_refuse(call, "min or max not valid string range item");
}

/* The ends are the two arguments at `at`. A descending range of scores or bytes has its maximum first. */
static bool parse_ends(struct call *call, size_t at, struct range *range)
{
    bool swapped = range->direction == ZSET_DESCENDING && range->kind != BY_RANK;
    return parse_end(call, range->kind, call->args[at + swapped], &range->low) &&
           parse_end(call, range->kind, call->args[at + !swapped], &range->high);
}

enum range_option {
    TAKES_WITHSCORES = 1 << 0,
    TAKES_KIND = 1 << 1,
    TAKES_REV = 1 << 2,
};

/* Parses the ends at `at` and the options after them. */
static bool parse_range(struct call *call, size_t at, unsigned takes, struct range *range)
{
    for (size_t i = at + 2; i < call->count; i++) {
        struct slice word = call->args[i];
        if (i + 2 < call->count && slice_is(word, "limit")) {
            if (!call_integer(call, call->args[i + 1], &range->offset) ||
                !call_integer(call, call->args[i + 2], &range->limit))
                return false;
            i += 2;
        } else if (takes & TAKES_WITHSCORES && slice_is(word, "withscores")) {
            range->with_scores = true;
        } else if (takes & TAKES_REV && range->direction == ZSET_ASCENDING && slice_is(word, "rev")) {
            range->direction = ZSET_DESCENDING;
        } else if (takes & TAKES_KIND && range->kind == BY_RANK && slice_is(word, "byscore")) {
            range->kind = BY_SCORE;
        } else if (takes & TAKES_KIND && range->kind == BY_RANK && slice_is(word, "bylex")) {
            range->kind = BY_LEX;
        } else {
            return call_syntax_error(call);
        }
    }
    if (range->kind == BY_RANK && range->limit != -1)
        return call_refuse(
            call, "syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX");
    if (range->kind == BY_LEX && range->with_scores)
        return call_refuse(call, "syntax error, WITHSCORES not supported in combination with BYLEX");
    return parse_ends(call, at, range);
}

/* The number of members before an end or, with `or_at`, also at it. */
static uint64_t rank_of_end(const struct value *zset, enum range_kind kind, const struct range_end *end,
                            bool or_at)
{
    if (kind == BY_SCORE)
        return zset_count_below(zset, end->score, or_at);
    if (end->infinity)
        return end->infinity < 0 ? 0 : zset_count(zset);
    return zset_count_before(zset, end->member, or_at);
}

static struct rank_range resolve_ranks(const struct range *range, uint64_t size)
{
    int64_t count = (int64_t)size;
    int64_t start = range->low.rank < 0 ? MAX(range->low.rank + count, 0) : range->low.rank;
    int64_t stop = range->high.rank < 0 ? range->high.rank + count : MIN(range->high.rank, count - 1);
    if (start > stop)
        return (struct rank_range){0};
    return (struct rank_range){(uint64_t)(range->direction == ZSET_ASCENDING ? start : count - 1 - stop),
                               (uint64_t)(stop - start + 1)};
}

static struct rank_range resolve(const struct range *range, const struct value *zset)
{
    if (range->kind == BY_RANK)
        return resolve_ranks(range, zset_count(zset));
    uint64_t start = rank_of_end(zset, range->kind, &range->low, range->low.exclusive);
    uint64_t end = rank_of_end(zset, range->kind, &range->high, !range->high.exclusive);
    /* As unsigned numbers, a negative offset skips everything and a negative limit takes everything. */
    uint64_t offset = (uint64_t)range->offset;
    if (start >= end || offset >= end - start)
        return (struct rank_range){0};
    uint64_t count = MIN(end - start - offset, (uint64_t)range->limit);
    return (struct rank_range){range->direction == ZSET_ASCENDING ? start + offset : end - offset - count,
                               count};
}

static void reply_range(struct call *call, struct range range, unsigned takes)
{
    struct value zset;
    if (!parse_range(call, 1, takes | TAKES_WITHSCORES, &range) ||
        !call_read(call, call->args[0], VALUE_ZSET, &zset))
        return;
    struct rank_range ranks = resolve(&range, &zset);
    if (call_defer(call, zset_work(&zset, ranks.count)))
        return;
    enum entry_shape shape = entry_shape_for(call->reply, range.with_scores);
    reply_zset_header(call, ranks.count, shape);
    reply_zset_range(call, &zset, ranks, range.direction, shape);
}

static void zrange(struct call *call)
{
    reply_range(call, range_of(BY_RANK, ZSET_ASCENDING), TAKES_KIND | TAKES_REV);
}

static void zrevrange(struct call *call)
{
    reply_range(call, range_of(BY_RANK, ZSET_DESCENDING), 0);
}

static void zrangebyscore(struct call *call)
{
    reply_range(call, range_of(BY_SCORE, ZSET_ASCENDING), 0);
}

static void zrevrangebyscore(struct call *call)
{
    reply_range(call, range_of(BY_SCORE, ZSET_DESCENDING), 0);
}

static void zrangebylex(struct call *call)
{
    reply_range(call, range_of(BY_LEX, ZSET_ASCENDING), 0);
}

static void zrevrangebylex(struct call *call)
{
    reply_range(call, range_of(BY_LEX, ZSET_DESCENDING), 0);
}

static void zrangestore(struct call *call)
{
    struct range range = range_of(BY_RANK, ZSET_ASCENDING);
    struct value zset;
    if (!parse_range(call, 2, TAKES_KIND | TAKES_REV, &range) ||
        !call_read(call, call->args[1], VALUE_ZSET, &zset))
        return;
    struct rank_range ranks = resolve(&range, &zset);
    uint64_t work = zset_work(&zset, ranks.count);
    if (!call_defer(call, work) &&
        (work < HEAVY_WORK || call_afford(call, ranks.count * result_member_size(&zset), 0)) &&
        call_check(call, engine_zset_store_ranks(call->transaction, call->args[0], call->args[1], ranks.first,
                                                 ranks.count)))
        reply_count(call->reply, ranks.count);
}

/* For the commands that take a key, and two ends at `at`. */
static bool read_plain_range(struct call *call, enum range_kind kind, size_t at, struct value *zset,
                             struct rank_range *ranks)
{
    struct range range = range_of(kind, ZSET_ASCENDING);
    if (!parse_ends(call, at, &range) || !call_read(call, call->args[0], VALUE_ZSET, zset))
        return false;
    *ranks = resolve(&range, zset);
    return true;
}

bool call_read_score_range(struct call *call, size_t at, struct value *zset, struct rank_range *ranks)
{
    return read_plain_range(call, BY_SCORE, at, zset, ranks);
}

static void count_range(struct call *call, enum range_kind kind)
{
    struct value zset;
    struct rank_range ranks;
    if (read_plain_range(call, kind, 1, &zset, &ranks))
        reply_count(call->reply, ranks.count);
}

static void zcount(struct call *call)
{
    count_range(call, BY_SCORE);
}

static void zlexcount(struct call *call)
{
    count_range(call, BY_LEX);
}

static void remove_range(struct call *call, enum range_kind kind)
{
    struct value zset;
    struct rank_range ranks;
    if (read_plain_range(call, kind, 1, &zset, &ranks) && !call_defer(call, ranks.count * ZSET_CHANGE_WORK) &&
        call_check(call,
                   engine_zset_remove_ranks(call->transaction, call->args[0], ranks.first, ranks.count)))
        reply_count(call->reply, ranks.count);
}

static void zremrangebyrank(struct call *call)
{
    remove_range(call, BY_RANK);
}

static void zremrangebyscore(struct call *call)
{
    remove_range(call, BY_SCORE);
}

static void zremrangebylex(struct call *call)
{
    remove_range(call, BY_LEX);
}

static const struct command commands[] = {
    {"zrange", "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
     "Returns the members in a range of ranks, scores or bytes.", AT_LEAST(3), 0, ONE_KEY, .run = zrange},
    {"zrevrange", "key start stop [WITHSCORES]", "Returns a range of ranks, from the highest score.",
     AT_LEAST(3), 0, ONE_KEY, .run = zrevrange},
    {"zrangebyscore", "key min max [WITHSCORES] [LIMIT offset count]",
     "Returns the members in a range of scores.", AT_LEAST(3), SCORE_FOLLOWS, ONE_KEY, .run = zrangebyscore},
    {"zrevrangebyscore", "key max min [WITHSCORES] [LIMIT offset count]",
     "Returns the members in a range of scores, highest first.", AT_LEAST(3), SCORE_FOLLOWS, ONE_KEY,
     .run = zrevrangebyscore},
    {"zrangebylex", "key min max [LIMIT offset count]", "Returns the members in a range of bytes.",
     AT_LEAST(3), 0, ONE_KEY, .run = zrangebylex},
    {"zrevrangebylex", "key max min [LIMIT offset count]",
     "Returns the members in a range of bytes, last first.", AT_LEAST(3), 0, ONE_KEY, .run = zrevrangebylex},
    {"zrangestore", "destination source start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count]",
     "Stores a range of a sorted set under a key.", AT_LEAST(4), WRITES | STORES_FIRST, TWO_KEYS,
     .run = zrangestore},
    {"zcount", "key min max", "Counts the members in a range of scores.", EXACTLY(3), FAST | SCORE_FOLLOWS,
     ONE_KEY, .run = zcount},
    {"zlexcount", "key min max", "Counts the members in a range of bytes.", EXACTLY(3), FAST, ONE_KEY,
     .run = zlexcount},
    {"zremrangebyrank", "key start stop", "Removes the members in a range of ranks.", EXACTLY(3),
     WRITES | ONLY_REMOVES, ONE_KEY, .run = zremrangebyrank},
    {"zremrangebyscore", "key min max", "Removes the members in a range of scores.", EXACTLY(3),
     WRITES | ONLY_REMOVES, ONE_KEY, .run = zremrangebyscore},
    {"zremrangebylex", "key min max", "Removes the members in a range of bytes.", EXACTLY(3),
     WRITES | ONLY_REMOVES, ONE_KEY, .run = zremrangebylex},
    {0},
};

const struct command_family zset_range_commands = {"sorted-set", commands};
