/* Orders of jobs and light work that are too rare for the simulation to meet in every run. */
#include "engine/engine_internal.h"
#include "tests/support/actor.h"
#include "tests/support/program.h"
#include "tests/support/workbench.h"

#define ALL ":50000\r\n"

static int open_bench(void **state)
{
    static struct workbench bench;
    workbench_open(&bench);
    workbench_run(&bench, 0, "SADD a <names 50000>");
    workbench_run(&bench, 0, "SUNIONSTORE b a");
    workbench_commit(&bench);
    *state = &bench;
    return 0;
}

static int close_bench(void **state)
{
    workbench_close(*state);
    return 0;
}

static enum verdict submit(struct workbench *bench, struct actor *actor, const char *const *lines)
{
    for (; *lines; lines++) {
        struct phrase request = {0};
        phrase_split(&request, *lines);
        actor_add(actor, bench->table, &request);
        phrase_free(&request);
    }
    actor->work.is_urgent = true; /* so that it never waits for the log to grow */
    return actor_submit(actor, bench->engine, bench->now_ms);
}

static void finish(struct workbench *bench)
{
    scheduler_finish_all(bench->engine);
    for (struct work *work; (work = scheduler_take(bench->engine));)
        actor_reset(actor_of(work));
}

/* Returns whether it ran at once, and with that reply. */
static bool is_answered(struct workbench *bench, const char *line, const char *reply)
{
    struct actor actor = {0};
    bool has_run = submit(bench, &actor, LIST(line)) == VERDICT_RUN;
    assert_true(!has_run || slice_equal(buffer_slice(&actor.replies), slice_of_text(reply)));
    actor_reset(&actor);
    return has_run;
}

static void an_input_that_expires_under_a_block_is_only_masked(void **state)
{
    struct workbench *bench = *state;
    struct actor block = {ACT_BLOCK, .is_heavy = true};
    assert_true(is_answered(bench, "PEXPIRE a 10", ":1\r\n"));
    assert_int_equal(submit(bench, &block, LIST("ZINTERSTORE both 2 a b", "EXPIRE both 1000")), VERDICT_JOB);
    bench->now_ms += 10;
    assert_true(is_answered(bench, "EXISTS a", ":0\r\n"));
    /* Whoever has seen that comes after the block. */
    assert_false(is_answered(bench, "ZCARD both", ""));
    finish(bench);
    workbench_restart(bench);
    assert_string_equal(workbench_run(bench, 0, "ZCARD both"), ALL);
}

static void a_job_that_will_write_an_input_overtakes_its_reader(void **state)
{
    struct workbench *bench = *state;
    struct actor first = {.is_heavy = true}, second = {.is_heavy = true};
    assert_int_equal(submit(bench, &first, LIST("ZUNIONSTORE copy 1 a")), VERDICT_JOB);
    assert_true(is_answered(bench, "ZCARD copy", ":0\r\n"));
    assert_int_equal(submit(bench, &second, LIST("ZUNIONSTORE a 1 b")), VERDICT_JOB);
    assert_true(is_answered(bench, "SADD b late", ":1\r\n"));
    assert_false(is_answered(bench, "ZCARD copy", ""));
    finish(bench);
}

static void a_job_that_writes_waits_while_garbage_piles_up(void **state)
{
    struct workbench *bench = *state;
    struct actor store = {.is_heavy = true}, read = {.is_heavy = true};
    for (int i = 0; i < 12; i++) {
        assert_true(is_answered(bench, "SUNIONSTORE brief a", ALL));
        assert_true(is_answered(bench, "DEL brief", ":1\r\n"));
    }
    assert_int_equal(submit(bench, &store, LIST("SUNIONSTORE brief a b")), VERDICT_WAIT);
    WAIT_UNTIL(workbench_stats(bench).values_to_free == 0);
    assert_ptr_equal(scheduler_take(bench->engine), &store.work);
    assert_int_equal(actor_submit(&store, bench->engine, bench->now_ms), VERDICT_JOB);
    assert_int_equal(submit(bench, &read, LIST("SUNIONCARD 2 a b")), VERDICT_JOB);
    finish(bench);
}

/* A flush reserves no room in the log, so only one that removes something may be logged. */
static void a_job_logs_no_flush_of_an_empty_database(void **state)
{
    struct workbench *bench = *state;
    struct actor block = {ACT_BLOCK, .is_heavy = true};
    const char *lines[1000] = {0};
    for (size_t i = 0; i + 1 < COUNT_OF(lines); i++)
        lines[i] = "FLUSHALL";
    assert_int_equal(submit(bench, &block, lines), VERDICT_JOB);
    finish(bench);
    workbench_restart(bench);
    assert_string_equal(workbench_run(bench, 0, "DBSIZE"), ":0\r\n");
}

static void note_events(void *context, struct slice events, uint64_t lsn)
{
    struct buffer *heard = context;
    buffer_printf(heard, "%d:", (int)lsn);
    for (struct event event; events_next(&events, &event);)
        buffer_printf(heard, " %.*s%s", (int)event.key.size, event.key.data, event.existed ? "" : "(new)");
    buffer_printf(heard, ";");
}

static void events_come_at_the_commit_with_the_lsn_of_the_record(void **state)
{
    struct workbench *bench = *state;
    struct buffer heard = {0};
    struct actor block = {ACT_BLOCK, .straight_count = 1};
    int lsn = (int)engine_last_lsn(bench->engine);
    engine_listen(bench->engine, (struct engine_listener){&heard, note_events});
    assert_int_equal(submit(bench, &block, LIST("INCR n", "ZUNIONSTORE both 2 a b")), VERDICT_JOB);
    while (engine_last_lsn(bench->engine) == (uint64_t)lsn)
        workbench_work(bench);
    assert_true(is_answered(bench, "SADD a late", ":1\r\n"));
    finish(bench);
    assert_string_equal(heard.data, test_format("%d: a;%d: n(new) both(new);", lsn + 2, lsn + 1));
    engine_listen(bench->engine, (struct engine_listener){0});
    buffer_free(&heard);
}

static void a_job_is_a_writer_until_its_record_is_logged(void **state)
{
    struct workbench *bench = *state;
    struct actor read = {.is_heavy = true}, block = {ACT_BLOCK, .is_heavy = true};
    assert_int_equal(submit(bench, &read, LIST("ZUNION 2 a b")), VERDICT_JOB);
    assert_false(engine_has_writers(bench->engine));
    uint64_t lsn = engine_last_lsn(bench->engine);
    assert_int_equal(submit(bench, &block, LIST("ZUNIONSTORE both 2 a b", "INCR n", "ZUNION 2 a b")),
                     VERDICT_JOB);
    engine_set_paused(bench->engine, true);
    assert_true(engine_has_writers(bench->engine));
    while (engine_has_writers(bench->engine))
        workbench_work(bench);
    assert_int_equal(engine_last_lsn(bench->engine), lsn + 1);
    finish(bench);
    assert_int_equal(engine_last_lsn(bench->engine), lsn + 1);
}

static void a_pause_stops_a_reader_that_is_removing_what_has_expired(void **state)
{
    struct workbench *bench = *state;
    struct actor read = {.is_heavy = true};
    workbench_run(bench, 0, "SPEXPIRE a 10 MEMBERS 40000 <names 40000>");
    workbench_commit(bench);
    bench->now_ms += 10;
    assert_int_equal(submit(bench, &read, LIST("SCARD a")), VERDICT_JOB);
    engine_set_paused(bench->engine, true);
    uint64_t lsn = engine_last_lsn(bench->engine);
    scheduler_finish_all(bench->engine);
    assert_true(slice_equal(buffer_slice(&read.replies), SLICE(":10000\r\n")));
    finish(bench);
    workbench_work(bench);
    assert_int_equal(engine_last_lsn(bench->engine), lsn);
    engine_set_paused(bench->engine, false);
    while (workbench_stats(bench).expired_members < 40000)
        workbench_work(bench);
    workbench_check(bench);
    assert_true(is_answered(bench, "SCARD a", ":10000\r\n"));
}

/* Its reply is whole, so standing by would only keep the old pages alive. */
static void a_job_that_is_releasing_its_views_does_not_stand_by(void **state)
{
    struct workbench *bench = *state;
    struct actor read = {.is_heavy = true};
    workbench_run(bench, 0, "ZUNIONSTORE z 1 a");
    workbench_commit(bench);
    struct random pauses = random_seeded(1);
    bench->engine->scheduler.pauses = &pauses;
    assert_int_equal(submit(bench, &read, LIST("ZUNION 2 z b")), VERDICT_JOB);
    while (!scheduler_stand_by(&read.work))
        workbench_work(bench);
    workbench_run(bench, 0, "ZREM z <names 49000>");
    workbench_commit(bench);
    scheduler_go_on(&read.work);
    while (!read.work.has_committed)
        workbench_work(bench);
    assert_false(job_ended(read.work.job));
    assert_false(scheduler_stand_by(&read.work));
    finish(bench);
    bench->engine->scheduler.pauses = NULL;
}

/* The sweep has looked at the deadlines meanwhile, and the key has had a later one first. */
static void a_read_is_a_job_once_many_members_are_due(void **state)
{
    struct workbench *bench = *state;
    struct actor read = {0};
    workbench_run(bench, 0, "SPEXPIRE a 5000 MEMBERS 1000 <names 1000>");
    workbench_commit(bench);
    workbench_work(bench);
    workbench_run(bench, 0, "SPEXPIRE a 10 MEMBERS 1000 <names 1000>");
    workbench_commit(bench);
    workbench_work(bench);
    assert_true(is_answered(bench, "SCARD a", ALL));
    bench->now_ms += 10;
    assert_int_equal(submit(bench, &read, LIST("SCARD a")), VERDICT_JOB);
    finish(bench);
    assert_true(is_answered(bench, "SCARD a", ":49000\r\n"));
}

#define bench_test(function) cmocka_unit_test_setup_teardown(function, open_bench, close_bench)

int main(void)
{
    const struct CMUnitTest tests[] = {
        bench_test(an_input_that_expires_under_a_block_is_only_masked),
        bench_test(a_job_that_will_write_an_input_overtakes_its_reader),
        bench_test(a_job_that_writes_waits_while_garbage_piles_up),
        bench_test(a_job_logs_no_flush_of_an_empty_database),
        bench_test(events_come_at_the_commit_with_the_lsn_of_the_record),
        bench_test(a_job_is_a_writer_until_its_record_is_logged),
        bench_test(a_pause_stops_a_reader_that_is_removing_what_has_expired),
        bench_test(a_read_is_a_job_once_many_members_are_due),
        bench_test(a_job_that_is_releasing_its_views_does_not_stand_by),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
