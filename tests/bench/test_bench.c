/* The benchmark at a tiny scale: it reports, and it notices a wrong answer. */
#include "tests/support/program.h"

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
                    ">SADD, 50 clients</text>");
}

static const char *redis_with(const char *flags)
{
    const char *script = test_format("#!/bin/bash\nexec -a redis-server redis-check-rdb \"$@\" %s\n", flags);
    const char *program = test_file("peer", slice_of_text(script));
    assert_int_equal(chmod(program, S_IRWXU), 0);
    return program;
}

static void rows_with_several_clients_have_bounds_of_their_own(void **state)
{
    (void)state;
    struct outcome outcome =
        program_succeeded(run_bench("redis-check-rdb", test_directory(), "waits/*-multi"));
    assert_contains(outcome.output, "| `waits/reply-multi` |");
    assert_contains(outcome.output, " ms | | at most 5 ms");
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_writes_tables_and_a_chart),
        cmocka_unit_test(rows_with_several_clients_have_bounds_of_their_own),
        cmocka_unit_test(an_error_to_any_of_those_clients_ends_it),
        cmocka_unit_test(a_wrong_answer_ends_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
