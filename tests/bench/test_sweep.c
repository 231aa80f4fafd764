/* The sweep at a tiny scale: it leaves nothing out, every workload runs, and it notices what goes wrong. */
#include "tests/bench/peer.h"
#include "tests/support/program.h"

#include <stdlib.h>

#define SWEEP(venn, out, ...)                                                                                \
    RUN(test_built("venn-bench"), "--venn", venn, "--scale", "0.001", "--rounds", "1", "--out", out,         \
        __VA_ARGS__)
#define SWEEP_AGAINST(peer, ...)                                                                             \
    SWEEP(test_built("venn-server"), test_directory(), "--peer", peer, __VA_ARGS__)

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static const char *report(const char *folder, const char *name)
{
    return (const char *)test_read(test_format("%s/%s", folder, name)).data;
}

static const char *line_of(const char *text, const char *row)
{
    const char *line = strstr(text, test_format("| `sweep/%s` |", row));
    assert_non_null(line);
    return test_format("%.*s", (int)strcspn(line, "\n"), line);
}

/* A new command fails this until it has a line in tools/bench/sweep. */
static void every_command_has_a_workload_that_runs_and_hits(void **state)
{
    (void)state;
    const char *out = test_directory();
    program_succeeded(SWEEP(test_built("venn-server"), out, "--alone", "sweep"));
    size_t rows = count_of(RUN_OK(test_built("venn-bench"), "--list", "sweep").output, "\n");
    assert_int_equal(count_of(report(out, "sweep.md"), "\n| `sweep/"), rows);
    assert_int_equal(count_of(report(out, "results.md"), "\n| `sweep/"), 10 + 3);
    assert_contains(report(out, "sweep.md"), "| `quit shutdown` | It ends the connection");
}

static void a_command_without_a_workload_ends_it(void **state)
{
    (void)state;
    struct outcome outcome =
        SWEEP(redis_with("--bind 127.0.0.1"), test_directory(), "--alone", "sweep/set-scard");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, "has no workload, and no reason for having none");
    assert_contains(outcome.errors, " geoadd");
    assert_contains(outcome.errors, " object|freq");
    assert_null(strstr(outcome.errors, " sadd"));
}

static void a_peer_runs_the_same_or_the_stock_commands_or_nothing(void **state)
{
    (void)state;
    const char *output = program_succeeded(SWEEP_AGAINST("redis-check-rdb", "sweep/set-sadd-tags*",
                                                         "sweep/set-squery-tags", "sweep/string-digest",
                                                         "sweep/string-get", "sweep/tool-backup-verify"))
                             .output;
    assert_contains(line_of(output, "set-sadd-tags-lua"), "x |");
    assert_contains(line_of(output, "set-squery-tags"), " against `SUNIONSTORE ");
    assert_contains(line_of(output, "string-digest"), " ns |  |  |");
    assert_contains(line_of(output, "tool-backup-verify"), "x |");
    assert_contains(output, "| set and sorted-set commands | 5 | ");
    assert_contains(output, "| all commands | 6 | ");

    double worse = 0;
    for (const char *end = strstr(output, "| row |"); (end = strstr(end + 1, "x |\n| `sweep/"));) {
        const char *start = end;
        while (start[-1] != ' ')
            start--;
        assert_true(strtod(start, NULL) >= worse);
        worse = strtod(start, NULL);
    }
    assert_true(worse > 0);
}

static void the_folder_of_the_reports_may_be_relative(void **state)
{
    (void)state;
    const char *script = "v=$(realpath $1) b=$(realpath $2) && cd \"$3\" && \"$b\" --venn \"$v\" --out out "
                         "--scale 0.001 --rounds 1 --peer redis-check-rdb sweep/tool-backup-import";
    const char *folder = test_directory();
    RUN_OK("sh", "-c", script, "sh", test_built("venn-server"), test_built("venn-bench"), folder);
    assert_contains(line_of(report(folder, "out/sweep.md"), "tool-backup-import"), "x |");
}

static void assert_failure(const char *command, const char *impostor, const char *row, const char *message)
{
    const char *flags =
        test_format("--rename-command %s '' --rename-command %s %s", command, impostor, command);
    struct outcome outcome = SWEEP_AGAINST(redis_with(flags), row);
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, message);
}

static void a_wrong_answer_a_miss_or_an_error_ends_it(void **state)
{
    (void)state;
    assert_failure("SDIFF", "SUNION", "sweep/set-sdiff-tags",
                   "its answers differ from Venn's in sweep/set-sdiff-tags");
    assert_failure("SRANDMEMBER", "PERSIST", "sweep/set-srandmember-tags",
                   "sweep/set-srandmember-tags: 0 of ");
    assert_failure("SMEMBERS", "HKEYS", "sweep/set-smembers-tags-multi",
                   "sweep/set-smembers-tags-multi: WRONGTYPE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_has_a_workload_that_runs_and_hits),
        cmocka_unit_test(a_command_without_a_workload_ends_it),
        cmocka_unit_test(a_peer_runs_the_same_or_the_stock_commands_or_nothing),
        cmocka_unit_test(the_folder_of_the_reports_may_be_relative),
        cmocka_unit_test(a_wrong_answer_a_miss_or_an_error_ends_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
