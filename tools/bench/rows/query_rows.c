/* The time to the answer of one query, against the quickest of a few sequences of stock commands. A peer gets
 * its whole sequence in one round trip, and its temporary keys are deleted outside the timing. */
#include "base/clock.h"
#include "base/memory.h"
#include "tools/bench/data/data.h"
#include "tools/bench/run/workload.h"

#include <math.h>

enum {
    PEOPLE = 1000000,
    TAGS = 300,
    LARGEST_TAG = 400000, /* tag n has an nth of that */
    FRIEND_LISTS = 200,
    FRIENDS = 200,
    NEIGHBOURS = 20000,  /* from whom all friends are drawn */
    GUESSED_RANKS = 400, /* over twice what the broad page takes on average */
    PLANS = 2,
    MOST_REPEATS = 5,
    ENOUGH_MS = 10,
};

/* The tags of "(a | b) & c - d". */
struct segment {
    unsigned a, b, c, d;
};

static const struct segment broad = {2, 3, 1, 10}, narrow = {20, 30, 10, 5};

struct query {
    enum member_kind people;
    const struct segment *segment; /* NULL for the friends */
    bool counts_facets;
    bool peers_walk; /* they go down the scores, instead of storing the segment */
};

/* The fields are at scale 1, so these undo the scale for what should not have it. */
static struct collection friend_list(const struct trial *trial, enum member_kind people, const char *key)
{
    return (struct collection){key, people, (uint64_t)ceil(FRIENDS / trial->scale),
                               (uint64_t)ceil(NEIGHBOURS / trial->scale), .seed = TAGS + 1};
}

static struct collection own_friends(const struct trial *trial, enum member_kind people)
{
    struct collection own = friend_list(trial, people, "own");
    own.seed += FRIEND_LISTS;
    return own;
}

static void load_people(struct trial *trial)
{
    enum member_kind people = ((const struct query *)trial->argument)->people;
    data_load(trial, DATA("scores", people, PEOPLE, PEOPLE, .scores = RANDOM_SCORES));
    for (unsigned tag = 1; tag <= TAGS; tag++) {
        char *key = text_format("tag%u", tag);
        data_load(trial, DATA(key, people, LARGEST_TAG / tag, PEOPLE, .seed = tag));
        memory_free(key);
    }
    struct collection friends = friend_list(trial, people, "friends"), own = own_friends(trial, people);
    data_load_numbered(trial, &friends, FRIEND_LISTS);
    data_load(trial, &own);
}

static void add_numbered_keys(struct phrase *request, const char *name, unsigned count)
{
    for (unsigned i = 1; i <= count; i++)
        phrase_add_format(request, "%s%u", name, i);
}

static void queue_for_venn(struct trial *trial, const struct query *query)
{
    const struct segment *tags = query->segment;
    struct phrase request = {0};
    if (!tags) {
        phrase_split(&request, "ZQUERY 201 own");
        add_numbered_keys(&request, "friends", FRIEND_LISTS);
        phrase_split(&request, "'any($2..$201) - $1' BY $2..$201 REV LIMIT 0 10 WITHSCORES");
        trial_queue(trial, &request);
    } else if (query->counts_facets) {
        phrase_split(&request, "SQUERYFACETS 300");
        add_numbered_keys(&request, "tag", TAGS);
        phrase_add_format(&request, "($%u | $%u) & $%u - $%u", tags->a, tags->b, tags->c, tags->d);
        phrase_split(&request, "FACETS $1..$300");
        trial_queue(trial, &request);
    } else {
        trial_queue_line(trial,
                         "ZQUERY 5 tag%u tag%u tag%u tag%u scores '($1 | $2) & $3 - $4' BY $5 REV LIMIT 0 20 "
                         "WITHSCORES",
                         tags->a, tags->b, tags->c, tags->d);
    }
    phrase_free(&request);
}

/* The second plan makes use of the client's having read its own list, to name the others. */
static void queue_stock_friends(struct trial *trial, const struct query *query, int plan)
{
    struct phrase request = {0};
    phrase_split(&request, "ZUNIONSTORE ranked 200");
    add_numbered_keys(&request, "friends", FRIEND_LISTS);
    trial_queue(trial, &request);
    phrase_clear(&request);
    phrase_split(&request, plan == 0 ? "ZDIFFSTORE ranked 2 ranked own" : "ZREM ranked");
    struct collection own = own_friends(trial, query->people);
    for (uint64_t i = 0; plan == 1 && i < trial_scaled(trial, own.count); i++)
        data_add_member(trial, &own, i, &request);
    trial_queue(trial, &request);
    trial_queue_line(trial, "ZRANGE ranked 0 9 REV WITHSCORES");
    phrase_free(&request);
}

/* The second plan intersects first, so that it stores less. */
static void queue_stock(struct trial *trial, const struct query *query, int plan)
{
    const struct segment *tags = query->segment;
    if (plan == 0) {
        trial_queue_line(trial, "SUNIONSTORE out tag%u tag%u", tags->a, tags->b);
        trial_queue_line(trial, "SINTERSTORE out out tag%u", tags->c);
    } else {
        trial_queue_line(trial, "SINTERSTORE out tag%u tag%u", tags->a, tags->c);
        trial_queue_line(trial, "SINTERSTORE other tag%u tag%u", tags->b, tags->c);
        trial_queue_line(trial, "SUNIONSTORE out out other");
    }
    trial_queue_line(trial, "SDIFFSTORE out out tag%u", tags->d);
    for (unsigned tag = 1; query->counts_facets && tag <= TAGS; tag++)
        trial_queue_line(trial, "SINTERCARD 2 out tag%u", tag);
    if (query->counts_facets)
        return;
    trial_queue_line(trial, "ZINTERSTORE ranked 2 out scores WEIGHTS 0 1");
    trial_queue_line(trial, "ZRANGE ranked 0 19 REV WITHSCORES");
}

#define WALKING_SCRIPT                                                                                       \
    "local page = {} "                                                                                       \
    "local function has(key, member) return redis.call('SISMEMBER', KEYS[key], member) == 1 end "            \
    "for rank = 0, redis.call('ZCARD', KEYS[5]) - 1, 64 do "                                                 \
    "local top = redis.call('ZRANGE', KEYS[5], rank, rank + 63, 'REV') "                                     \
    "for i, is_in_c in ipairs(redis.call('SMISMEMBER', KEYS[3], unpack(top))) do "                           \
    "local member = top[i] "                                                                                 \
    "if is_in_c == 1 and (has(1, member) or has(2, member)) and not has(4, member) then "                    \
    "page[#page + 1] = member page[#page + 1] = redis.call('ZSCORE', KEYS[5], member) "                      \
    "if #page == 40 then return page end end end end return page"

/* The first plan is a script. The second needs none, but has to guess how far down the page ends. */
static void queue_stock_walk(struct trial *trial, const struct query *query, int plan)
{
    const struct segment *tags = query->segment;
    if (plan == 0) {
        trial_queue_line(trial, "EVAL \"%s\" 5 tag%u tag%u tag%u tag%u scores", WALKING_SCRIPT, tags->a,
                         tags->b, tags->c, tags->d);
        return;
    }
    trial_queue_line(trial, "ZRANGESTORE ranked scores 0 %d REV", GUESSED_RANKS - 1);
    trial_queue_line(trial, "ZINTERSTORE out 3 ranked tag%u tag%u WEIGHTS 1 0 0", tags->a, tags->c);
    trial_queue_line(trial, "ZINTERSTORE other 3 ranked tag%u tag%u WEIGHTS 1 0 0", tags->b, tags->c);
    trial_queue_line(trial, "ZUNIONSTORE out 2 out other AGGREGATE MAX");
    trial_queue_line(trial, "ZDIFFSTORE out 2 out tag%u", tags->d);
    trial_queue_line(trial, "ZRANGE out 0 19 REV WITHSCORES");
}

/* Returns the milliseconds. `answer` becomes a digest of the answer's items, in their order. */
static double run_query(struct trial *trial, const struct query *query, int plan, uint64_t *answer)
{
    if (trial->is_venn)
        queue_for_venn(trial, query);
    else if (query->segment)
        (query->peers_walk ? queue_stock_walk : queue_stock)(trial, query, plan);
    else
        queue_stock_friends(trial, query, plan);
    size_t replies = !trial->is_venn && query->counts_facets ? TAGS : 1;
    uint64_t earlier = trial->answers;
    trial->answers = 0;
    double took_ms = 0;
    for (int64_t start_ns = clock_steady_ns(); trial->queued > 0; trial->queued--) {
        const struct response *response = trial_receive(trial);
        took_ms = milliseconds_since(start_ns);
        for (size_t i = 0; trial->queued <= replies && i < MAX(response->count, 1); i++)
            trial_note(trial, response->count ? &response->items[i] : response);
    }
    *answer = trial->answers;
    trial->answers = earlier;
    return took_ms;
}

/* An input changes before each run, so that nothing can be cached. */
static void measure_query(struct trial *trial)
{
    const struct query *query = trial->argument;
    char *input = query->segment ? text_format("tag%u", query->segment->c) : text_format("friends1");
    uint64_t first_answer = 0;
    double spent_ms = 0;
    for (int repeat = 0; repeat < MOST_REPEATS && spent_ms < ENOUGH_MS; repeat++) {
        double best_ms = INFINITY;
        for (int plan = 0; plan < (trial->is_venn ? 1 : PLANS); plan++) {
            uint64_t answer;
            trial_ask(trial, "SADD %s -1", input);
            trial_ask(trial, "SREM %s -1", input);
            best_ms = fmin(best_ms, run_query(trial, query, plan, &answer));
            first_answer = repeat || plan ? first_answer : answer;
            if (answer != first_answer)
                trial_fail(trial, "its answers differ from each other in %s", trial->rows[0].name);
            trial_ask(trial, "DEL out other ranked");
            trial_settle(trial);
        }
        trial_record(trial, trial->rows[0].name, best_ms);
        spent_ms += best_ms;
    }
    trial->answers += first_answer;
    memory_free(input);
}

#define QUERY(name, label, target, ...)                                                                      \
    {                                                                                                        \
        measure_query, {{"queries/" name, label, MILLISECONDS, target}}, .argument = &(const struct query)   \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

#define QUERIES_OF(people, name, label)                                                                      \
    QUERY(name "-page", "first 20 of a broad segment, 1M " label, 200, people, &broad),                      \
        QUERY(name "-walked-page", "first 20 of a broad segment, against a walk, 1M " label, 1, people,      \
              &broad, .peers_walk = true),                                                                   \
        QUERY(name "-narrow-page", "first 20 of a narrow segment, 1M " label, 200, people, &narrow),         \
        QUERY(name "-facets", "300 facets of a broad segment, 1M " label, 100, people, &broad, true),        \
        QUERY(name "-narrow-facets", "300 facets of a narrow segment, 1M " label, 100, people, &narrow,      \
              true),                                                                                         \
        QUERY(name "-friends", "top 10 of 200 friend lists of 200 " label, 10, people)

const struct workload id_query_workload = {QUERIES, NO_PERSISTENCE, .load = load_people,
                                           .steps = {QUERIES_OF(IDS, "ids", "ids")}};
const struct workload uuid_query_workload = {QUERIES, NO_PERSISTENCE, .load = load_people,
                                             .steps = {QUERIES_OF(UUIDS, "uuids", "UUIDs")}};
