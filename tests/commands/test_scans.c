/* What all four scans promise: small cursors, batches near COUNT, an end, and all that stays throughout. */
#include "tests/support/workbench.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SIZE = 1000,
    LEDGER = 1, /* the database where the set "unseen" holds what the scan still owes */
};

#define SNOWFLAKE ((int64_t)1234567890123456789)

enum spread {
    SMALL,
    AROUND_ZERO,
    BILLIONS,
    RUN_OF_SNOWFLAKES,
    BURSTS_OF_SNOWFLAKES,
    NEGATIVE_RUN,
    EXTREMES,
    EVERY_MAGNITUDE,
    ANYWHERE,
    NAMES,
    MIXED,
    SPREADS
};

struct kind {
    const char *scan, *add, *after_member, *remove;
    size_t width; /* of an entry in the reply */
};

static const struct kind sets = {"SSCAN k", "SADD k", "", "SREM k", 1};
static const struct kind others[] = {{"SCAN", "SET", "v", "DEL", 1},
                                     {"HSCAN k", "HSET k", "v", "HDEL k", 2},
                                     {"ZSCAN k", "ZADD k 1", "", "ZREM k", 2}};

struct trial {
    struct workbench bench;
    const struct kind *kind;
    enum spread spread;
    uint64_t seed;
    uint64_t cursor;
    size_t batch, repeats;
};

static int64_t integer_at(enum spread spread, int64_t index, struct random *random)
{
    switch (spread) {
    case SMALL:
        return index;
    case AROUND_ZERO:
        return index % 2 ? index : -index;
    case BILLIONS:
        return 5000000000 + 3 * index;
    case RUN_OF_SNOWFLAKES:
        return SNOWFLAKE + index;
    case BURSTS_OF_SNOWFLAKES:
        return SNOWFLAKE + (index % 7 << 50) + (index % 40 << 33) + (index % 3 << 12) + index / 40;
    case NEGATIVE_RUN:
        return -SNOWFLAKE - index;
    case EXTREMES:
        return index % 2 ? INT64_MAX - index / 2 : INT64_MIN + index / 2;
    case EVERY_MAGNITUDE:
        return (((int64_t)1 << index % 63) + index / 126 - 5) * (index % 2 ? 1 : -1);
    default:
        return (int64_t)random_next(random);
    }
}

static void change(struct trial *trial, int64_t index, bool adds)
{
    struct random random = random_seeded(trial->seed + (uint64_t)index);
    enum spread spread = trial->spread == MIXED ? (enum spread)(index % MIXED) : trial->spread;
    char member[32];
    snprintf(member, sizeof member, "%s%" PRId64, spread == NAMES ? "user:" : "",
             integer_at(spread, index, &random));
    const struct kind *kind = trial->kind;
    workbench_run(&trial->bench, 0, "%s %s %s", adds ? kind->add : kind->remove, member,
                  adds ? kind->after_member : "");
    if (!adds || !trial->cursor)
        workbench_run(&trial->bench, LEDGER, "%s unseen %s", adds ? "SADD" : "SREM", member);
}

static void begin(struct trial *trial, const struct kind *kind, enum spread spread, int64_t size)
{
    workbench_run(&trial->bench, 0, "FLUSHALL");
    trial->kind = kind;
    trial->spread = spread;
    trial->cursor = trial->repeats = 0;
    for (int64_t i = 0; i < size; i++)
        change(trial, i, true);
}

/* Returns whether the scan goes on. */
static bool step(struct trial *trial, size_t count)
{
    char *reply = strdup(
        workbench_run(&trial->bench, 0, "%s %" PRIu64 " COUNT %zu", trial->kind->scan, trial->cursor, count));
    char *rest = reply;
    strsep(&rest, "\n");
    strsep(&rest, "\n");
    trial->cursor = strtoull(strsep(&rest, "\n"), NULL, 10);
    trial->batch = strtoul(strsep(&rest, "\n") + 1, NULL, 10) / trial->kind->width;
    for (size_t i = 0; i < trial->batch * trial->kind->width; i++) {
        strsep(&rest, "\n");
        const char *member = strsep(&rest, "\r");
        rest++;
        if (i % trial->kind->width == 0)
            trial->repeats += workbench_run(&trial->bench, LEDGER, "SREM unseen %s", member)[1] == '0';
    }
    free(reply);
    workbench_commit(&trial->bench);
    assert_in_range(trial->cursor, 0, INT32_MAX);
    return trial->cursor != 0;
}

static bool step_near(struct trial *trial, size_t count)
{
    bool goes_on = step(trial, count);
    assert_in_range(trial->batch, goes_on ? count : 0, 2 * count + 1);
    return goes_on;
}

static void assert_all_seen(struct trial *trial)
{
    assert_string_equal(workbench_run(&trial->bench, LEDGER, "SCARD unseen"), ":0\r\n");
}

static void scan_through_changes(struct trial *trial, const struct kind *kind, enum spread spread)
{
    struct random random = random_seeded(trial->seed++);
    begin(trial, kind, spread, SIZE);
    while (step_near(trial, 1 + random_below(&random, 20)))
        continue;
    assert_all_seen(trial);
    assert_int_equal(trial->repeats, 0);

    for (uint64_t adds_in_ten = 1; adds_in_ten < 10; adds_in_ten += 4) {
        begin(trial, kind, spread, SIZE);
        while (step_near(trial, 1 + random_below(&random, 20)))
            for (int i = 0; i < 10; i++)
                change(trial, (int64_t)random_below(&random, 2 * (uint64_t)SIZE),
                       random_below(&random, 10) < adds_in_ten);
        assert_all_seen(trial);
    }
}

static void any_data_is_scanned_whole_while_it_changes(void **state)
{
    for (enum spread spread = 0; spread < SPREADS; spread++)
        scan_through_changes(*state, &sets, spread);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        scan_through_changes(*state, &others[i], MIXED);
}

static void a_scan_outlives_the_value_and_its_encoding(void **state)
{
    struct trial *trial = *state;
    for (enum spread spread = 0; spread < SPREADS; spread++) {
        for (int64_t kept = 50; kept < SIZE; kept += SIZE / 2) {
            begin(trial, &sets, spread, SIZE);
            assert_true(step_near(trial, 300));
            for (int64_t i = kept; i < SIZE; i++)
                change(trial, i, false);
            workbench_run(&trial->bench, 0, "SUNIONSTORE k k");
            while (step(trial, 10))
                continue;
            assert_all_seen(trial);
        }
    }
}

static void a_scan_ends_though_ids_arrive_faster_than_it_goes(void **state)
{
    struct trial *trial = *state;
    begin(trial, &sets, RUN_OF_SNOWFLAKES, SIZE);
    for (int64_t oldest = 0, next = SIZE; step_near(trial, 10); oldest++) {
        assert_in_range(oldest, 0, SIZE / 10);
        change(trial, oldest, false);
        for (int i = 0; i < 30; i++)
            change(trial, next++, true);
    }
    assert_all_seen(trial);
}

static void a_scan_ends_whole_though_the_server_keeps_restarting(void **state)
{
    struct trial *trial = *state;
    begin(trial, &sets, RUN_OF_SNOWFLAKES, SIZE);
    assert_true(step_near(trial, 100));
    workbench_restart(&trial->bench);
    while (step_near(trial, 100))
        continue;
    assert_all_seen(trial);

    begin(trial, &sets, BURSTS_OF_SNOWFLAKES, SIZE);
    for (int restarts = 0; step(trial, 5); restarts++) {
        assert_in_range(restarts, 0, 20);
        workbench_restart(&trial->bench);
    }
    assert_all_seen(trial);
}

static void a_slow_scan_keeps_its_place_among_many_others(void **state)
{
    struct trial *trial = *state;
    begin(trial, &sets, RUN_OF_SNOWFLAKES, SIZE);
    assert_true(step_near(trial, 10));
    for (int other = 0; other < 45; other++) {
        workbench_run(&trial->bench, 0, "COPY k other%d", other);
        uint64_t cursor = 0;
        do {
            workbench_run(&trial->bench, 0, "SSCAN other%d 0 COUNT 3", other);
            const char *reply =
                workbench_run(&trial->bench, 0, "SSCAN other%d %" PRIu64 " COUNT 1", other, cursor);
            cursor = strtoull(strchr(strchr(reply, '$'), '\n'), NULL, 10);
        } while (cursor);
    }
    while (step_near(trial, 10))
        continue;
    assert_all_seen(trial);
    assert_int_equal(trial->repeats, 0);
}

static int open_trial(void **state)
{
    static struct trial trial;
    workbench_open(&trial.bench);
    trial.seed = test_seed();
    *state = &trial;
    return 0;
}

static int close_trial(void **state)
{
    workbench_close(&((struct trial *)*state)->bench);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_data_is_scanned_whole_while_it_changes),
        cmocka_unit_test(a_scan_outlives_the_value_and_its_encoding),
        cmocka_unit_test(a_scan_ends_though_ids_arrive_faster_than_it_goes),
        cmocka_unit_test(a_scan_ends_whole_though_the_server_keeps_restarting),
        cmocka_unit_test(a_slow_scan_keeps_its_place_among_many_others),
    };
    return cmocka_run_group_tests(tests, open_trial, close_trial);
}
