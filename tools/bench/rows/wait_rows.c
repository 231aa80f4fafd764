/* How long one client waits while another repeats a heavy command. */
#include "tools/bench/data/shapes.h"
#include "tools/bench/run/scenario.h"
#include "tools/bench/run/workload.h"

#include <inttypes.h>

enum {
    RATE = 1000,
    SHORT_WAIT_MS = 5,
    LONGER_WAIT_MS = 25, /* of a request that is heavy itself, or beside steps of a megabyte */
    UNRELATED_KEYS = 100,
    MANY_KEYS = 50000,
};

/* Each step loads only what it needs, so that it is quick to run alone. */
static bool lacks(struct trial *trial, const char *key)
{
    return trial_ask(trial, "EXISTS %s", key)->integer == 0;
}

static void need_visitors(struct trial *trial)
{
    if (lacks(trial, "m1"))
        shapes_load_visitors(trial);
}

static void need_names(struct trial *trial)
{
    if (lacks(trial, name_inputs->key))
        shapes_load_pair(trial, name_inputs);
}

static void need_zsets(struct trial *trial)
{
    if (lacks(trial, "y"))
        shapes_load_large_zsets(trial);
}

static void need_unrelated_sets(struct trial *trial)
{
    need_zsets(trial);
    if (lacks(trial, "1"))
        data_load_numbered(trial, &(struct collection){"", NAMES, 500, .range = 501}, UNRELATED_KEYS);
}

/* Enough of them to make KEYS heavy. */
static void need_many_keys(struct trial *trial)
{
    need_unrelated_sets(trial);
    for (uint64_t i = trial_scaled(trial, MANY_KEYS); i > 0; i--)
        trial_queue_line(trial, "SET key:%" PRIu64 " value", i);
    trial_drain(trial);
}

static void measure_pipelined(struct trial *trial)
{
    trial_record(trial, trial->rows[0].name, scenario_play(trial->argument, trial).worst_ms);
}

/* clang-format off */
#define IN_MULTI(requests) "MULTI; " requests "; EXEC"
#define WRITER(request) {request " new:" SERIAL, RATE}
#define BYSTANDER {"GET other", RATE}
#define UNRELATED_READER {"SINTERCARD 100 <ints 100>", RATE / 10}
#define COUNT_VISITORS "SUNIONCARD 30 " VISITORS
#define LIST_VISITORS "SUNION " VISITORS
#define ZSET_UNION "ZUNIONSTORE out 2 y z"
/* What redis-py's pipeline() sends for the best members of a union. */
#define BEST_OF_UNION IN_MULTI(ZSET_UNION "; ZRANGE out 0 9 REV WITHSCORES; DEL out")

/* A hundred members of about 1 MB, which differ in their lengths. */
#define TEN(form, tens) form(tens "0") form(tens "1") form(tens "2") form(tens "3") form(tens "4") \
                        form(tens "5") form(tens "6") form(tens "7") form(tens "8") form(tens "9")
#define HUNDRED(form) TEN(form, "0") TEN(form, "1") TEN(form, "2") TEN(form, "3") TEN(form, "4") \
                      TEN(form, "5") TEN(form, "6") TEN(form, "7") TEN(form, "8") TEN(form, "9")
#define LARGE_MEMBER(digits) " <bytes 10000" digits ">"
#define LARGE_PAIR(digits) " 1" LARGE_MEMBER(digits)

#define WAIT_STEP(name, label, most_ms, prepare, ...) \
    {scenario_measure_p99, {{name, label, MILLISECONDS, most_ms, AT_MOST}}, prepare, \
     &(const struct scenario){{__VA_ARGS__}}}

const struct workload wait_workload = {
    WAITS,
    SYNC_ALWAYS,
    .peer_flags = "--auto-aof-rewrite-percentage 0",
    .steps = {
        WAIT_STEP("waits/idle", "SADD with no heavy command, for comparison", SHORT_WAIT_MS, NULL,
                  WRITER("SADD idle")),
        WAIT_STEP("waits/read", "SADD to an input of a SUNIONCARD of 30 x 50,000 ids", SHORT_WAIT_MS, need_visitors,
                  WRITER("SADD m1"), {COUNT_VISITORS, .for_peers = LIST_VISITORS}),
        WAIT_STEP("waits/read-multi", "the same, with SUNIONCARD in MULTI", SHORT_WAIT_MS, need_visitors,
                  WRITER("SADD m1"), {IN_MULTI(COUNT_VISITORS), .for_peers = IN_MULTI(LIST_VISITORS)}),
        {measure_pipelined,
         {{"waits/four-readers", "1,000 pipelined SADDs beside four SUNIONCARDs, at worst", MILLISECONDS, 50, AT_MOST}},
         need_visitors,
         &(const struct scenario){{{"SADD m1 new:" SERIAL, .pipeline = 1000},
                                   {COUNT_VISITORS, .clients = 4, .for_peers = LIST_VISITORS}}}},
        WAIT_STEP("waits/store", "SADD to an input of SUNIONSTORE", SHORT_WAIT_MS, need_names,
                  WRITER("SADD a"), {"SUNIONSTORE out a b"}),
        WAIT_STEP("waits/store-multi", "the same, with SUNIONSTORE in MULTI", SHORT_WAIT_MS, need_names,
                  WRITER("SADD a"), {IN_MULTI("SUNIONSTORE out a b")}),
        WAIT_STEP("waits/reply", "SADD to the set of an SMEMBERS of 1M names", SHORT_WAIT_MS, need_names,
                  WRITER("SADD a"), {"SMEMBERS a"}),
        WAIT_STEP("waits/reply-multi", "SADD to the set of an SMEMBERS of 1M names, in MULTI", SHORT_WAIT_MS, need_names,
                  WRITER("SADD a"), {IN_MULTI("SMEMBERS a")}),
        WAIT_STEP("waits/zstore", "ZADD to an input of ZUNIONSTORE", SHORT_WAIT_MS, need_zsets,
                  WRITER("ZADD y 1"), {ZSET_UNION}),
        WAIT_STEP("waits/block-writer", "ZADD to an input of MULTI, ZUNIONSTORE, ZRANGE, DEL, EXEC", SHORT_WAIT_MS,
                  need_zsets, WRITER("ZADD y 1"), {BEST_OF_UNION}),
        WAIT_STEP("waits/block-bystander", "GET of another key beside that block", SHORT_WAIT_MS, need_zsets,
                  BYSTANDER, {BEST_OF_UNION}),
        WAIT_STEP("waits/behind-write", "SINTERCARD of other keys beside ZUNIONSTORE and a write to its result", LONGER_WAIT_MS,
                  need_unrelated_sets, UNRELATED_READER, {ZSET_UNION}, {"ZADD out 1 new:" SERIAL, RATE / 10}),
        WAIT_STEP("waits/behind-keys", "the same, with KEYS for the write", LONGER_WAIT_MS,
                  need_many_keys, UNRELATED_READER, {ZSET_UNION}, {"KEYS none*", RATE / 100}),
        WAIT_STEP("waits/large-sadd", "GET beside SADD of 100 members of 1 MB", LONGER_WAIT_MS, NULL,
                  BYSTANDER, {"SADD large" HUNDRED(LARGE_MEMBER) "; DEL large"}),
        WAIT_STEP("waits/large-zadd", "GET beside ZADD of the same", LONGER_WAIT_MS, NULL,
                  BYSTANDER, {"ZADD large" HUNDRED(LARGE_PAIR) "; DEL large"}),
    },
};
/* clang-format on */
