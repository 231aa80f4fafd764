/* The race's judge, on small histories whose verdicts are known. */
#include "tests/race/history.h"
#include "tests/support/test.h"

enum {
    INPUT,
    RESULT,
};

static const struct verb adding = {.effect = ADD_MEMBERS}, counting = {.effect = READ},
                         storing = {.effect = STORE}, expiring = {.effect = EXPIRE_KEY};

/* Times are small numbers, and the deadline is at 100. */
static struct step timed(int64_t sent, int64_t ended, struct action action, uint64_t answer)
{
    return (struct step){{action},
                         1,
                         .sent_ns = sent,
                         .ended_ns = ended,
                         .is_answered = true,
                         .may_be_early = sent <= 100,
                         .may_be_late = ended >= 100,
                         .answers = {answer}};
}

static struct step add(int64_t sent, int64_t ended, unsigned member)
{
    return timed(sent, ended, (struct action){&adding, INPUT, .first = member, .count = 1}, 1);
}

static struct step count(int64_t sent, int64_t ended, unsigned key, uint64_t answer)
{
    return timed(sent, ended, (struct action){&counting, .inputs = {key}}, answer);
}

static struct step store(int64_t sent, int64_t ended, uint64_t answer)
{
    return timed(sent, ended, (struct action){&storing, RESULT, {INPUT}}, answer);
}

static bool is_explained(const struct step *steps, size_t step_count)
{
    struct history history = {0};
    struct model model = {0};
    struct arena arena = {0};
    for (size_t i = 0; i < step_count; i++)
        history_add(&history, &steps[i]);
    bool explained = !history_check(&history, 1000, &model, &arena);
    history_free(&history);
    arena_free(&arena);
    return explained;
}

#define EXPLAINED(...) is_explained((struct step[]){__VA_ARGS__}, COUNT_OF(((struct step[]){__VA_ARGS__})))

static void a_read_sees_a_moment_between_its_request_and_its_reply(void **state)
{
    (void)state;
    for (uint64_t seen = 0; seen <= 4; seen++)
        assert_int_equal(EXPLAINED(add(1, 2, 1), count(3, 6, INPUT, seen), add(4, 5, 2), add(7, 8, 3)),
                         seen == 1 || seen == 2);
}

static void what_one_read_has_seen_the_next_sees_too(void **state)
{
    (void)state;
    assert_true(EXPLAINED(add(1, 9, 1), count(2, 3, INPUT, 0), count(4, 5, INPUT, 1)));
    assert_false(EXPLAINED(add(1, 9, 1), count(2, 3, INPUT, 1), count(4, 5, INPUT, 0)));
}

static void a_store_reads_and_writes_at_the_same_moment(void **state)
{
    (void)state;
    assert_true(EXPLAINED(add(1, 2, 1), store(3, 9, 1), add(4, 5, 2), count(6, 7, RESULT, 1)));
    assert_true(EXPLAINED(add(1, 2, 1), store(3, 9, 2), add(4, 5, 2), count(6, 7, RESULT, 0)));
    assert_false(EXPLAINED(add(1, 2, 1), store(3, 9, 1), add(4, 5, 2), count(6, 7, RESULT, 0)));
}

static void a_block_is_one_moment(void **state)
{
    (void)state;
    struct step twice = count(1, 4, INPUT, 0);
    twice.actions[twice.count++] = twice.actions[0];
    assert_true(EXPLAINED(twice, add(2, 3, 1)));
    twice.answers[1] = 1;
    assert_false(EXPLAINED(twice, add(2, 3, 1)));
}

static void a_write_without_an_answer_runs_by_its_end_or_never(void **state)
{
    (void)state;
    struct step lost = add(1, 4, 1);
    lost.is_answered = false;
    assert_true(EXPLAINED(lost, count(2, 3, INPUT, 0), count(5, 6, INPUT, 1)));
    assert_true(EXPLAINED(lost, count(5, 6, INPUT, 0)));
    assert_false(EXPLAINED(lost, count(5, 6, INPUT, 0), count(7, 8, INPUT, 1)));
}

static void a_key_goes_at_its_deadline(void **state)
{
    (void)state;
    struct step expire = timed(3, 4, (struct action){&expiring, INPUT}, 1);
    for (uint64_t seen = 0; seen <= 1; seen++) {
        assert_int_equal(EXPLAINED(add(1, 2, 1), expire, count(5, 6, INPUT, seen)), seen == 1);
        assert_true(EXPLAINED(add(1, 2, 1), expire, count(99, 101, INPUT, seen)));
        assert_int_equal(EXPLAINED(add(1, 2, 1), expire, count(101, 102, INPUT, seen)), seen == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_sees_a_moment_between_its_request_and_its_reply),
        cmocka_unit_test(what_one_read_has_seen_the_next_sees_too),
        cmocka_unit_test(a_store_reads_and_writes_at_the_same_moment),
        cmocka_unit_test(a_block_is_one_moment),
        cmocka_unit_test(a_write_without_an_answer_runs_by_its_end_or_never),
        cmocka_unit_test(a_key_goes_at_its_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
