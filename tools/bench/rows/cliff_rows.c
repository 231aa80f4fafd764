/* Orders, sizes and habits that a structure tuned for random data might handle badly. Each is one
 * client's pipeline, timed from its first byte to its last reply. */
#include "base/clock.h"
#include "base/random.h"
#include "tools/bench/data/data.h"
#include "tools/bench/run/usage.h"
#include "tools/bench/run/workload.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    FILLED = 500000,
    ID_RANGE = 10000000,
    WINDOW = 50000,
    WINDOW_STEPS = 150000,
    TINY_KEYS = 2000000,
    SMALL_SETS = 10000,
    SMALL_SET_SIZE = 20,
    SMALL_SET_RANGE = 200,
    INTERSECTIONS = 100000,
    LOPSIDED_SIZE = 10,
    POPPED = 300000,
};

static void record_drain(struct trial *trial)
{
    trial_record(trial, trial->rows[0].name, trial_drain(trial));
}

static void measure_fill(struct trial *trial)
{
    trial_empty(trial);
    data_queue(trial, trial->argument);
    record_drain(trial);
}

/* Queues additions to `copy` of the members of `source`, in the order of a scan. */
static void queue_scanned(struct trial *trial)
{
    struct phrase members = {0}, request = {0};
    const char *cursor = "0";
    do {
        const struct response *page = trial_ask(trial, "SSCAN source %s COUNT %d", cursor, MEMBERS_A_COMMAND);
        for (size_t i = 0; i < page->items[1].count; i++)
            phrase_add(&members, page->items[1].items[i].text);
        cursor = response_text(&page->items[0]);
    } while (strcmp(cursor, "0") != 0);
    for (size_t done = 0; done < members.count;) {
        phrase_clear(&request);
        phrase_split(&request, "SADD copy");
        for (size_t end = MIN(members.count, done + MEMBERS_A_COMMAND); done < end; done++)
            phrase_add(&request, members.items[done]);
        trial_queue(trial, &request);
    }
    phrase_free(&members);
    phrase_free(&request);
}

/* For replies that rightly differ between servers. */
static double drain_unnoted(struct trial *trial)
{
    uint64_t answers = trial->answers;
    double took_ms = trial_drain(trial);
    trial->answers = answers;
    return took_ms;
}

static void measure_scan_order(struct trial *trial)
{
    trial_empty(trial);
    data_queue(trial, trial->argument);
    double shuffled_ms = trial_drain(trial);
    trial_settle(trial);
    queue_scanned(trial);
    double scanned_ms = drain_unnoted(trial);
    trial_note(trial, trial_ask(trial, "SCARD copy"));
    trial_record(trial, trial->rows[0].name, scanned_ms);
    trial_record(trial, trial->rows[1].name, scanned_ms / shuffled_ms);
}

static void measure_window(struct trial *trial)
{
    trial_empty(trial);
    int64_t window = (int64_t)trial_scaled(trial, WINDOW), steps = (int64_t)trial_scaled(trial, WINDOW_STEPS);
    for (int64_t now = 0; now < steps; now++) {
        trial_queue_line(trial, "ZADD window %" PRId64 " event:%" PRIu64, now,
                         data_shuffle((uint64_t)now, UINT32_MAX, 1));
        trial_queue_line(trial, "ZREMRANGEBYSCORE window -inf %" PRId64, now - window);
    }
    trial_queue_line(trial, "ZCARD window");
    record_drain(trial);
}

static void measure_tiny_keys(struct trial *trial)
{
    uint64_t count = trial_scaled(trial, TINY_KEYS);
    double before = usage_resident_bytes(trial);
    for (uint64_t i = 0; i < count; i++)
        trial_queue_line(trial, "SADD k:%" PRIu64 " %" PRIu64, data_shuffle(i, count, 1),
                         i % SMALL_SET_RANGE);
    record_drain(trial);
    trial_settle(trial);
    trial_record(trial, trial->rows[1].name, (usage_resident_bytes(trial) - before) / (double)count);
}

static void load_small_sets(struct trial *trial)
{
    trial_empty(trial);
    struct phrase request = {0};
    for (uint64_t set = 0; set < SMALL_SETS; set++) {
        phrase_clear(&request);
        phrase_add(&request, SLICE("SADD"));
        phrase_add_format(&request, "small:%" PRIu64, set);
        for (uint64_t i = 0; i < SMALL_SET_SIZE; i++)
            phrase_add_format(&request, set % 2 ? "%" PRIu64 : "tag%" PRIu64,
                              data_shuffle(i, SMALL_SET_RANGE, set));
        trial_queue(trial, &request);
    }
    trial_drain(trial);
    phrase_free(&request);
}

static void measure_small_intersections(struct trial *trial)
{
    struct random random = random_seeded((uint64_t)trial->round);
    /* Odd sets hold integers and even ones words; each meets its own kind. */
    for (uint64_t i = trial_scaled(trial, INTERSECTIONS); i > 0; i--) {
        uint64_t first = random_below(&random, SMALL_SETS), second = random_below(&random, SMALL_SETS / 2);
        trial_queue_line(trial, "SINTER small:%" PRIu64 " small:%" PRIu64, first, 2 * second + first % 2);
    }
    record_drain(trial);
}

static void load_lopsided(struct trial *trial)
{
    const struct collection large = {"large", NAMES, FILLED, .seed = 1};
    trial_empty(trial);
    data_load(trial, &large);
    struct phrase request = {0};
    for (uint64_t set = 0; set < SMALL_SETS; set++) {
        phrase_clear(&request);
        phrase_add(&request, SLICE("SADD"));
        phrase_add_format(&request, "small:%" PRIu64, set);
        for (uint64_t i = 0; i < LOPSIDED_SIZE; i++)
            data_add_member(trial, &large, data_shuffle(i, trial_scaled(trial, 2 * FILLED), set), &request);
        trial_queue(trial, &request);
    }
    trial_drain(trial);
    phrase_free(&request);
}

static void measure_lopsided(struct trial *trial)
{
    for (uint64_t i = trial_scaled(trial, INTERSECTIONS); i > 0; i--)
        trial_queue_line(trial, "SINTERCARD 2 large small:%" PRIu64, i % SMALL_SETS);
    record_drain(trial);
}

static void measure_pops(struct trial *trial)
{
    trial_empty(trial);
    for (uint64_t left = data_load(trial, trial->argument); left > 0; left--)
        trial_queue_line(trial, "SPOP pool");
    int64_t start_ns = clock_steady_ns();
    /* The order is random, but all the members come out: the sum of their digests is the answer. */
    uint64_t sum = trial->answers;
    for (; trial->queued > 0; trial->queued--) {
        trial->answers = 0;
        trial_note(trial, trial_receive(trial));
        sum += trial->answers;
    }
    trial->answers = sum;
    trial_record(trial, trial->rows[0].name, milliseconds_since(start_ns));
}

#define TIMED(measure, name, label, ...)                                                                     \
    {                                                                                                        \
        measure, {{name, label, MILLISECONDS, 1}}, .argument = &(const struct collection)                    \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

#define SCAN_ORDER(name, what, ...)                                                                          \
    {                                                                                                        \
        measure_scan_order,                                                                                  \
            {{name, "500,000 " what " in scan order", MILLISECONDS, 1},                                      \
             {name "-cost", "the same, over their time when shuffled", RATIO, 1.25, AT_MOST}},               \
            .argument = &(const struct collection)                                                           \
        {                                                                                                    \
            "source", __VA_ARGS__                                                                            \
        }                                                                                                    \
    }

const struct workload cliff_workload = {
    CLIFFS,
    SYNC_ALWAYS,
    .steps =
        {
            TIMED(measure_fill, "cliffs/ids-ascending", "500,000 ascending ids", "set", IDS, FILLED,
                  .is_ascending = true),
            TIMED(measure_fill, "cliffs/names-ascending", "500,000 ascending names", "set", NAMES, FILLED,
                  .is_ascending = true),
            TIMED(measure_fill, "cliffs/scores-ascending", "500,000 names with ascending scores", "board",
                  NAMES, FILLED, .scores = RISING_SCORES, .is_ascending = true),
            SCAN_ORDER("cliffs/ids-scanned", "ids", IDS, FILLED, ID_RANGE),
            SCAN_ORDER("cliffs/names-scanned", "names", NAMES, FILLED),
            TIMED(measure_fill, "cliffs/equal-scores", "250,000 names with equal scores", "board", NAMES,
                  FILLED / 2, .scores = EQUAL_SCORES),
            {measure_window,
             {{"cliffs/window", "150,000 steps of a sliding window of 50,000", MILLISECONDS, 1}}},
            TIMED(measure_fill, "cliffs/long-members", "30,000 members of 1 kB", "set", LONG_NAMES, 30000),
            {measure_small_intersections,
             {{"cliffs/small-intersections", "100,000 SINTERs of 20 members with 20", MILLISECONDS, 1}},
             load_small_sets},
            {measure_lopsided,
             {{"cliffs/lopsided", "100,000 SINTERCARDs of 10 members with 500,000", MILLISECONDS, 1}},
             load_lopsided},
            TIMED(measure_pops, "cliffs/pop-ids", "SPOP of 300,000 ids until empty", "pool", IDS, POPPED,
                  ID_RANGE),
            TIMED(measure_pops, "cliffs/pop-names", "SPOP of 300,000 names until empty", "pool", NAMES,
                  POPPED),
            {measure_tiny_keys,
             {{"cliffs/tiny-keys", "2M sets of one member: time", MILLISECONDS, 1},
              {"cliffs/tiny-keys-memory", "2M sets of one member: memory a key", BYTES_EACH, 1}},
             .needs_new_server = true},
        },
};

static void load_log(struct trial *trial)
{
    data_load(trial, &(struct collection){"ids", IDS, FILLED, ID_RANGE});
    data_load(trial, &(struct collection){"names", NAMES, FILLED});
    data_load(trial, &(struct collection){"board", NAMES, FILLED / 2, .scores = RANDOM_SCORES});
}

static void measure_log_restart(struct trial *trial)
{
    if (trial_info(trial, "rdb_saves") > 0)
        fprintf(stderr,
                "venn-bench: at this scale a snapshot was taken, so %s replays only part of the log\n",
                trial->rows[0].name);
    trial_record(trial, trial->rows[0].name, trial_restart(trial));
    trial_queue_line(trial, "SCARD ids");
    trial_queue_line(trial, "SCARD names");
    trial_queue_line(trial, "ZRANGE board 0 999 WITHSCORES");
    trial_drain(trial);
}

const struct workload log_restart_workload = {
    CLIFFS,
    SYNC_ALWAYS,
    .peer_flags = "--auto-aof-rewrite-percentage 0",
    .load = load_log,
    .steps = {{measure_log_restart,
               {{"cliffs/log-restart", "restart from a log of 1.25M members", MILLISECONDS, 1}}}},
};
