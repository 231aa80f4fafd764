/* Stopping while a job and a transaction are both in the middle of their changes. */
#include "tests/support/actor.h"
#include "tests/support/workbench.h"

static void a_snapshot_that_waited_for_a_job_is_not_cut_inside_a_script(void **state)
{
    (void)state;
    struct workbench bench;
    workbench_open(&bench);
    struct phrase request = {0};
    struct actor actor = {.is_heavy = true};
    phrase_split(&request, "SADD locked <names 100000>");
    actor_add(&actor, bench.table, &request);
    phrase_free(&request);
    /* It waits for the log to grow. */
    while (actor_submit(&actor, bench.engine, bench.now_ms) != VERDICT_JOB)
        workbench_work(&bench);
    engine_request_snapshot(bench.engine);
    assert_true(workbench_stats(&bench).snapshot_running);

    assert_string_equal(workbench_run(&bench, 0, "SET half done"), "+OK\r\n");
    struct error error;
    assert_int_equal(engine_stop(bench.engine, false, &error), STATUS_OK);
    struct engine_stats stats;
    engine_stats(bench.engine, &stats);
    assert_ptr_equal(scheduler_take(bench.engine), &actor.work);
    assert_int_equal(stats.snapshots_ended, 0);

    actor_reset(&actor);
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_that_waited_for_a_job_is_not_cut_inside_a_script),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
