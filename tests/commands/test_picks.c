/* Random picks as a lottery uses them: the first of a reply wins the first prize, and the next the second. */
#include "tests/support/shaped_text.h"
#include "tests/support/workbench.h"

#include <stdlib.h>

enum {
    FEW = 5,
    MANY = 600,
    DRAWS = 1200,
    NUMBER_DIGITS = 3, /* a member ends with its number */
};

#define LONG_NAME "a-name-that-is-too-long-for-any-of-the-compact-encodings-to-hold-it-"

struct kind {
    const char *add, *after_member;
    const char *prefixes[2]; /* of even and odd members */
    const char *picks[3];    /* each is followed by the count, and may use up the key */
};

#define SET_PICKS "SRANDMEMBER copy", "SQUERY 1 copy $1 RANDOM", "SPOP copy"

static const struct kind kinds[] = {
    {"SADD k", "", {"1", "-7"}, {SET_PICKS}},
    {"SADD k", "", {"ann", "bo"}, {SET_PICKS}},
    {"SADD k", "", {"70000000000", LONG_NAME}, {SET_PICKS}},
    {"ZADD k 1", "", {"1", "ann"}, {"ZRANDMEMBER copy", "SQUERY 1 copy $1 RANDOM"}},
    {"ZADD k 1", "", {"1", LONG_NAME}, {"ZRANDMEMBER copy", "SQUERY 1 copy $1 RANDOM"}},
    {"HSET k", "v", {"1", "ann"}, {"HRANDFIELD copy"}},
    {"HSET k", "v", {"1", LONG_NAME}, {"HRANDFIELD copy"}},
};

/* Takes the next bulk string of a reply. */
static size_t next_winner(const char **reply)
{
    *reply = strchr(strchr(strchr(*reply, '$'), '\n'), '\r');
    return strtoul(*reply - NUMBER_DIGITS, NULL, 10);
}

static void check_lottery(struct workbench *bench, const char *pick, int count, size_t size)
{
    uint64_t first[MANY] = {0}, second[MANY] = {0}, gap[MANY] = {0};
    for (int draw = 0; draw < DRAWS; draw++) {
        if (draw == 0 || strstr(pick, "POP"))
            workbench_run(bench, 0, "COPY k copy REPLACE");
        const char *reply = workbench_run(bench, 0, "%s %d", pick, count);
        assert_int_equal(strtoul(reply + 1, NULL, 10), count < 0 ? (size_t)-count : MIN((size_t)count, size));
        size_t winner = next_winner(&reply), runner_up = next_winner(&reply);
        first[winner]++;
        second[runner_up]++;
        gap[(runner_up + size - winner) % size]++;
        workbench_commit(bench);
    }
    assert_evenly_spread(first, size);
    assert_evenly_spread(second, size);
    if (count > 0)
        assert_int_equal(gap[0], 0);
    assert_evenly_spread(gap + (count > 0), size - (count > 0));
}

static void check_kind(struct workbench *bench, const struct kind *kind, int size)
{
    workbench_run(bench, 0, "FLUSHDB");
    for (int i = 0; i < size; i++)
        workbench_run(bench, 0, "%s %s%03d %s", kind->add, kind->prefixes[i % 2], i, kind->after_member);
    const int counts[] = {2, size, size - 1, size + 1, -2, -size - 1};
    for (size_t i = 0; i < COUNT_OF(kind->picks) && kind->picks[i]; i++)
        for (size_t at = 0; at < (size == FEW ? COUNT_OF(counts) : 2); at++)
            if (counts[at] > 0 || strstr(kind->picks[i], "RAND") == kind->picks[i] + 1)
                check_lottery(bench, kind->picks[i], counts[at], (size_t)size);
}

static void every_member_is_as_likely_to_win_each_prize(void **state)
{
    (void)state;
    struct workbench bench;
    workbench_open(&bench);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        check_kind(&bench, &kinds[i], FEW);
        if (strcmp(kinds[i].prefixes[1], LONG_NAME) == 0)
            check_kind(&bench, &kinds[i], MANY);
    }
    workbench_close(&bench);
}

static void a_pick_of_most_members_has_each_once_with_its_value(void **state)
{
    (void)state;
    static const char *const picks[] = {"HRANDFIELD h %d WITHVALUES", "ZRANDMEMBER z %d WITHSCORES"};
    struct workbench bench;
    workbench_open(&bench);
    for (int i = 0; i < MANY; i++) {
        workbench_run(&bench, 0, "HSET h m%03d 1%03d", i, i);
        workbench_run(&bench, 0, "ZADD z 1%03d m%03d", i, i);
    }
    for (size_t i = 0; i < 2 * COUNT_OF(picks); i++) {
        int count = i % 2 ? MANY : MANY - 100;
        const char *reply = workbench_run(&bench, 0, picks[i / 2], count);
        bool seen[MANY] = {0};
        while (count-- > 0) {
            size_t member = next_winner(&reply);
            assert_int_equal(next_winner(&reply), member);
            assert_false(seen[member]);
            seen[member] = true;
        }
        assert_string_equal(reply, "\r\n");
    }
    workbench_close(&bench);
}

static void a_random_key_is_fair_however_many_have_expired(void **state)
{
    (void)state;
    struct workbench bench;
    workbench_open(&bench);
    for (int i = 0; i < FEW; i++)
        workbench_run(&bench, 0, "SET key%03d v", i);
    for (int expired = 0; expired <= MANY; expired += MANY) {
        for (int i = 0; i < expired; i++)
            workbench_run(&bench, 0, "SET gone%d v PX 1", i);
        workbench_commit(&bench);
        bench.now_ms++;
        uint64_t wins[FEW] = {0};
        for (int draw = 0; draw < DRAWS; draw++) {
            const char *reply = workbench_run(&bench, 0, "RANDOMKEY");
            assert_contains(reply, "key");
            wins[next_winner(&reply)]++;
        }
        assert_evenly_spread(wins, FEW);
    }
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_member_is_as_likely_to_win_each_prize),
                                       cmocka_unit_test(a_pick_of_most_members_has_each_once_with_its_value),
                                       cmocka_unit_test(a_random_key_is_fair_however_many_have_expired)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
