/* The benchmark at a tiny scale: it reports, and it notices a wrong answer. */
#include "tests/bench/peer.h"
#include "tests/support/program.h"
#include "tools/harness/files.h"

#include <sys/stat.h>

static struct outcome run_bench(const char *peer, const char *out, const char *rows)
{
    return RUN(test_built("venn-bench"), "--venn", test_built("venn-server"), "--peer", peer, "--scale",
               "0.001", "--rounds", "1", "--out", out, rows, "writes/sadd-50");
}

static void it_writes_tables_and_a_chart(void **state)
{
    (void)state;
    const char *out = test_directory();
    struct outcome outcome = program_succeeded(run_bench("redis-check-rdb", out, "algebra/ids-query"));
    assert_contains(outcome.output, "| `algebra/ids-query` |");
    assert_contains(outcome.output, " of 2 targets are met");
    assert_contains((const char *)test_read(test_format("%s/chart.svg", out)).data,
                    ">SADD of numbered names, 50 clients</text>");
}

static void rows_with_several_clients_have_bounds_of_their_own(void **state)
{
    (void)state;
    struct outcome outcome =
        program_succeeded(run_bench("redis-check-rdb", test_directory(), "waits/*-multi"));
    assert_contains(outcome.output, "| `waits/reply-multi` |");
    assert_contains(outcome.output, "x | at most 5 ms");
    assert_null(strstr(outcome.output, "nan"));
}

static void an_error_to_any_of_those_clients_ends_it(void **state)
{
    (void)state;
    struct outcome outcome =
        run_bench(redis_with("--rename-command SMEMBERS ''"), test_directory(), "waits/reply");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, "unknown command 'SMEMBERS'");
}

static void a_wrong_answer_ends_it(void **state)
{
    (void)state;
    const char *liar = redis_with("--rename-command SDIFFSTORE '' --rename-command SUNIONSTORE SDIFFSTORE");
    struct outcome outcome = run_bench(liar, test_directory(), "algebra/ids-diff");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, "its answers differ from Venn's in algebra/ids-diff");
}

static void a_run_that_fails_leaves_what_it_has_measured(void **state)
{
    (void)state;
    const char *out = test_directory();
    assert_int_equal(run_bench(redis_with("--rename-command SCARD ''"), out, "algebra/ids-inter").status, 1);
    const char *results = (const char *)test_read(test_format("%s/results.md", out)).data;
    assert_contains(results, "it has measured 1 of 2 rows");
    assert_contains(results, "| `algebra/ids-inter` |");
    assert_null(strstr(results, "writes/sadd-50"));
}

static void the_peers_agree_on_realistic_data(void **state)
{
    (void)state;
    struct outcome outcome = program_succeeded(
        RUN(test_built("venn-bench"), "--venn", test_built("venn-server"), "--peer", "redis-check-rdb",
            "--scale", "0.001", "--rounds", "1", "--out", test_directory(), "small-memory/[etsfpq]*",
            "*/srem-uuids", "*/smembers-uuids", "algebra/many-union", "queries/uuids-*"));
    assert_contains(outcome.output, "### At a tenth of the size");
    assert_contains(outcome.output, "| `small-memory/queue` |");
    assert_contains(outcome.output, " of 17 targets are met");
    assert_null(strstr(outcome.output, "nan"));
}

/* With one data set, "few", of two sets and this third. */
static struct outcome compare_with_library(const char *third)
{
    const char *sets = test_directory(), *contents[] = {"1,2,3\n", "2,3,40\n", third};
    assert_int_equal(mkdir(test_format("%s/few", sets), S_IRWXU), 0);
    for (size_t i = 0; i < COUNT_OF(contents); i++)
        assert_true(files_write(test_format("%s/few/%zu.txt", sets, i), slice_of_text(contents[i])));
    return RUN(test_built("venn-bench"), "--venn", test_built("venn-server"), "--alone", "--rounds", "1",
               "--out", test_directory(), "--integer-sets", sets, "--croaring",
               test_built("tests/bench/roaring_shim.so"), "roaring");
}

static void integer_sets_are_compared_with_a_library(void **state)
{
    (void)state;
    struct outcome outcome = program_succeeded(compare_with_library("40,63"));
    assert_contains(outcome.output, "| `roaring/union-all` |");
    assert_contains(outcome.output, "| bytes of all the sets | few | ");
    assert_contains(outcome.output, " | 0.02 kB | ");

    outcome = compare_with_library("66"); /* which the stand-in takes for 2 */
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, "its answers differ from CRoaring's in roaring/intercard, on few");

    outcome = compare_with_library("7,4294967296");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, "few/2.txt is not a 32-bit integer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_writes_tables_and_a_chart),
        cmocka_unit_test(rows_with_several_clients_have_bounds_of_their_own),
        cmocka_unit_test(an_error_to_any_of_those_clients_ends_it),
        cmocka_unit_test(a_wrong_answer_ends_it),
        cmocka_unit_test(a_run_that_fails_leaves_what_it_has_measured),
        cmocka_unit_test(the_peers_agree_on_realistic_data),
        cmocka_unit_test(integer_sets_are_compared_with_a_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
