/* ZRANDMEMBER's weighted draws, against the chances that a naive model computes. */
#include "tests/support/workbench.h"
#include "types/zset/zset.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_MEMBERS = 2100,
    FEW = 6,
    DEVIATIONS = 7,
    ENOUGH_FOR_A_SKIPLIST = 300,
};

struct picks {
    size_t members[MOST_MEMBERS];
    size_t count;
};

static struct workbench bench;

/* Member m<i> gets weight i times two to the power. Those after them have a score of zero. */
static enum zset_encoding fill(const double *weights, size_t count, int power, size_t zeros)
{
    workbench_run(&bench, 0, "DEL z");
    for (size_t i = 0; i < count + zeros; i++)
        assert_string_equal(
            workbench_run(&bench, 0, "ZADD z %a m%zu", i < count ? ldexp(weights[i], power) : 0, i),
            ":1\r\n");
    struct value zset;
    assert_int_equal(transaction_read(bench.transaction, SLICE("z"), VALUE_ZSET, &zset), STATUS_OK);
    workbench_commit(&bench);
    return zset.encoding;
}

static void pick(int64_t count, struct picks *picks)
{
    const char *reply = workbench_run(&bench, 0, "ZRANDMEMBER z %d WEIGHTED", (int)count);
    picks->count = 0;
    for (const char *at = reply; (at = strchr(at, 'm')); at++)
        picks->members[picks->count++] = strtoul(at + 1, NULL, 10);
    assert_int_equal(*reply, '*');
    assert_int_equal(strtoul(reply + 1, NULL, 10), picks->count);
    workbench_commit(&bench);
}

static void assert_about(unsigned times, double chance, unsigned trials)
{
    double mean = chance * trials, slack = chance > 0 ? DEVIATIONS * (sqrt(mean * (1 - chance)) + 1) : 0;
    if (fabs(times - mean) > slack)
        FAIL("%u times in %u, at a chance of %g", times, trials, chance);
}

static double sum_of(const double *weights, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += weights[i];
    return sum;
}

static void check_repeats(const double *weights, size_t count, unsigned rounds)
{
    unsigned times[MOST_MEMBERS] = {0};
    struct picks picks;
    for (unsigned round = 0; round < rounds; round++) {
        pick(-MOST_MEMBERS, &picks);
        assert_int_equal(picks.count, MOST_MEMBERS);
        for (size_t i = 0; i < picks.count; i++) {
            assert_in_range(picks.members[i], 0, count - 1);
            times[picks.members[i]]++;
        }
    }
    /* The running sums show a slight bias that is spread over many members. */
    double total = sum_of(weights, count);
    for (unsigned i = 0, so_far = 0; i < count; i++) {
        so_far += times[i];
        assert_about(times[i], weights[i] / total, rounds * MOST_MEMBERS);
        assert_about(so_far, sum_of(weights, i + 1) / total, rounds * MOST_MEMBERS);
    }
}

/* Each of the three is drawn among those that are left. */
static void check_triples(const double weights[FEW], unsigned trials)
{
    unsigned times[FEW][FEW][FEW] = {0};
    struct picks picks = {0};
    for (unsigned trial = 0; trial < trials; trial++) {
        pick(3, &picks);
        assert_int_equal(picks.count, 3);
        assert_true(picks.members[0] < FEW && picks.members[1] < FEW && picks.members[2] < FEW);
        times[picks.members[0]][picks.members[1]][picks.members[2]]++;
    }
    double total = sum_of(weights, FEW);
    for (size_t i = 0; i < (size_t)FEW * FEW * FEW; i++) {
        size_t a = i / FEW / FEW, b = i / FEW % FEW, c = i % FEW;
        double chance = a == b || b == c || a == c ? 0
                                                   : weights[a] / total * weights[b] / (total - weights[a]) *
                                                         weights[c] / (total - weights[a] - weights[b]);
        assert_about(times[a][b][c], chance, trials);
    }
}

/* The least power makes the scores subnormal, and with the greatest their sum overflows. */
static void chances_follow_the_scores_at_any_scale(void **state)
{
    (void)state;
    static const double weights[][FEW] = {{1, 2, 3, 4, 0, 7}, {7, 7, 6, 5, 4, 1}};
    static const int powers[] = {DBL_MIN_EXP - DBL_MANT_DIG, -3, DBL_MAX_EXP - 3};
    for (size_t i = 0; i < 2 * COUNT_OF(weights) * COUNT_OF(powers); i++) {
        const double *own = weights[i / 2 % COUNT_OF(weights)];
        assert_int_equal(fill(own, FEW, powers[i / 2 / COUNT_OF(weights)], i % 2 * ENOUGH_FOR_A_SKIPLIST),
                         i % 2 ? ZSET_SKIPLIST : ZSET_ZIPLIST);
        check_repeats(own, FEW, 20);
        check_triples(own, 10000);
    }
}

static void chances_follow_random_scores(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (int64_t round = 0; round < 12 * test_setting("VENN_ROUNDS", 1); round++) {
        double weights[MOST_MEMBERS];
        size_t count = 1 + random_below(&random, round % 2 ? 20 : 1000);
        uint64_t powers = 1 + random_below(&random, round % 3 ? 4 : 100);
        for (size_t i = 0; i < count; i++)
            weights[i] =
                ldexp((double)(1 + random_below(&random, 1000000)), -(int)random_below(&random, powers));
        fill(weights, count, 0, random_below(&random, 3));
        check_repeats(weights, count, 30);

        struct picks picks;
        bool has_won[MOST_MEMBERS] = {0};
        size_t wanted = random_below(&random, 2 * count);
        pick((int64_t)wanted, &picks);
        assert_int_equal(picks.count, MIN(wanted, count));
        for (size_t i = 0; i < picks.count; i++) {
            assert_true(picks.members[i] < count && !has_won[picks.members[i]]);
            has_won[picks.members[i]] = true;
        }
    }
}

/* A sum of the scores would lose the small ones. */
static void tiny_scores_keep_their_proportions_behind_huge_ones(void **state)
{
    (void)state;
    enum {
        TRIALS = 20000
    };
    static const double weights[] = {DBL_MAX, 1, 3 * DBL_TRUE_MIN, DBL_TRUE_MIN};
    fill(weights, COUNT_OF(weights), 0, 1);
    unsigned times = 0;
    struct picks picks = {0};
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        pick(10, &picks);
        assert_int_equal(picks.count, COUNT_OF(weights));
        assert_true(picks.members[0] == 0 && picks.members[1] == 1);
        times += picks.members[2] == 2;
    }
    assert_about(times, 0.75, TRIALS);
}

static void a_member_at_every_power_of_two_is_drawn_once(void **state)
{
    (void)state;
    enum {
        POWERS = DBL_MAX_EXP - DBL_MIN_EXP + DBL_MANT_DIG,
        NEVER_PASSED = 80 /* a member is drawn before one that has 2^80 times its score */
    };
    double weights[POWERS];
    for (int i = 0; i < POWERS; i++)
        weights[i] = ldexp(1, DBL_MAX_EXP - 1 - i);
    fill(weights, POWERS, 0, 0);
    struct picks picks;
    bool has_won[POWERS] = {0};
    pick(MOST_MEMBERS, &picks);
    assert_int_equal(picks.count, POWERS);
    for (size_t i = 0; i < POWERS; i++) {
        assert_true(picks.members[i] < i + NEVER_PASSED && !has_won[picks.members[i]]);
        has_won[picks.members[i]] = true;
    }
}

static void replies_and_refusals(void **state)
{
    (void)state;
    static const char *const exchanges[][2] = {
        {"ZRANDMEMBER k 5 WEIGHTED", "*0\r\n"},
        {"ZADD k 0 a -0 b", ":2"},
        {"ZRANDMEMBER k 5 WEIGHTED", "*0\r\n"},
        {"ZRANDMEMBER k -5 WEIGHTED", "*0\r\n"},
        {"ZADD k 0.5 c", ":1"},
        {"ZRANDMEMBER k 0 WEIGHTED", "*0\r\n"},
        {"ZRANDMEMBER k 5 WEIGHTED WITHSCORES", "*2\r\n$1\r\nc\r\n$3\r\n0.5\r\n"},
        {"ZRANDMEMBER k -2 withscores weighted", "*4\r\n$1\r\nc\r\n$3\r\n0.5\r\n$1\r\nc\r\n$3\r\n0.5\r\n"},
        {"ZRANDMEMBER k WEIGHTED", "not an integer"},
        {"ZRANDMEMBER k 1 WEIGHTED WEIGHTED", "syntax error"},
        {"ZRANDMEMBER k -16777217 WEIGHTED", "at most 16777216"},
        {"HRANDFIELD h 1 WEIGHTED", "syntax error"},
        {"SRANDMEMBER s 1 WEIGHTED", "syntax error"},
        {"ZADD k inf d", ":1"},
        {"ZRANDMEMBER k 1 WEIGHTED", "neither negative nor infinite"},
        {"ZADD k -1e-300 d", ":0"},
        {"ZRANDMEMBER k -1 WEIGHTED", "neither negative nor infinite"},
        {"ZPEXPIRE k 1 MEMBERS 1 d", ":1"},
        {"ZRANDMEMBER k 5 WEIGHTED", "*1\r\n$1\r\nc\r\n"},
        {"SET k v", "OK"},
        {"ZRANDMEMBER k 1 WEIGHTED", "WRONGTYPE"},
    };
    for (size_t i = 0; i < COUNT_OF(exchanges); i++) {
        assert_contains(workbench_run(&bench, 0, "%s", exchanges[i][0]), exchanges[i][1]);
        workbench_commit(&bench);
        bench.now_ms++;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chances_follow_the_scores_at_any_scale),
        cmocka_unit_test(chances_follow_random_scores),
        cmocka_unit_test(tiny_scores_keep_their_proportions_behind_huge_ones),
        cmocka_unit_test(a_member_at_every_power_of_two_is_drawn_once),
        cmocka_unit_test(replies_and_refusals),
    };
    workbench_open(&bench);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    workbench_close(&bench);
    return failed;
}
