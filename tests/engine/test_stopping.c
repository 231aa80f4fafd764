/* Stopping while a job and a transaction are both in the middle of their changes. */
#include "base/job.h"
#include "base/require.h"
#include "engine/changes/set_changes.h"
#include "tests/support/workbench.h"

enum {
    MEMBERS = 10000
};

static void add_many(struct job *job, void *argument)
{
    struct transaction *transaction = argument;
    struct slice *members = arena_allocate(&transaction->arena, MEMBERS * sizeof *members);
    for (size_t i = 0; i < MEMBERS; i++)
        members[i] = SLICE("member");
    transaction->job = job;
    REQUIRE(engine_set_add(transaction, SLICE("held"), members, MEMBERS, &(uint64_t){0}) == STATUS_OK);
    transaction_commit(transaction);
}

static void a_snapshot_that_waited_for_a_job_is_not_cut_inside_a_script(void **state)
{
    (void)state;
    struct workbench bench;
    workbench_open(&bench);
    struct transaction *holder = transaction_create(bench.engine);
    transaction_begin(holder, 0, bench.now_ms);
    transaction_hold(holder, 0, &SLICE("held"), ACCESS_WRITE);
    struct job *job = job_create(add_many, holder);
    assert_false(job_run(job, 0));
    engine_request_snapshot(bench.engine);
    assert_true(workbench_stats(&bench).snapshot_running);

    assert_string_equal(workbench_run(&bench, 0, "SET half done"), "+OK\r\n");
    struct error error;
    assert_int_equal(engine_stop(bench.engine, false, &error), STATUS_OK);
    struct engine_stats stats;
    engine_stats(bench.engine, &stats);
    assert_true(job_ended(job));
    assert_int_equal(stats.snapshots_ended, 0);

    job_destroy(job);
    transaction_destroy(holder);
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_that_waited_for_a_job_is_not_cut_inside_a_script),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
