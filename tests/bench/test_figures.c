/* The writer of the manual's figures, on made-up samples of the real rows and a copy of the real pages. */
#include "tests/support/program.h"
#include "tools/bench/manual.h"
#include "tools/bench/rows/catalog.h"
#include "tools/bench/sweep/sweep.h"
#include "tools/harness/files.h"

static const char *const FILES[] = {"README.md", "docs/performance.md", "docs/chart.svg"};

static const char *text_of(const char *root, const char *name)
{
    return (const char *)test_read(test_format("%s/%s", root, name)).data;
}

static const char *copy_of_pages(void)
{
    const char *root = test_directory();
    RUN_OK("cp", "--parents", FILES[0], FILES[1], FILES[2], root);
    return root;
}

/* Venn is 4 times better than the better peer, but only `factor` times in the two rows named here. */
static void make_up(struct samples *samples, const char *name, bool is_rate, double factor)
{
    bool is_worst = strcmp(name, "memory/queue") == 0 || strcmp(name, "sweep/string-get") == 0;
    double costs[] = {8 / (is_worst ? factor : 4), 16, 8};
    for (size_t i = 0; i < COUNT_OF(costs); i++)
        samples_add(&samples[i], is_rate ? 1 / costs[i] : costs[i]);
}

static void write_figures(const char *root, double worst_factor)
{
    struct bench bench = {.workloads = catalog,
                          .contenders = {{.name = "Venn"}, {.name = "Redis 1"}, {.name = "Valkey 2"}},
                          .contender_count = 3,
                          .scale = 1,
                          .rounds = 3,
                          .integer_sets = "sets",
                          .machine = "a loom"};
    buffer_printf(&bench.venn_version, "3.4");
    buffer_printf(&bench.library_name, "CRoaring 5");
    buffer_printf(&bench.data_set_names, "primes");
    bench_choose(&bench, manual_rows, manual_row_count);
    struct sweep sweep = sweep_choose(manual_rows, manual_row_count);
    for (; bench.done_count < bench.figure_count; bench.done_count++) {
        struct figure *figure = &bench.figures[bench.done_count];
        make_up(figure->samples, figure->row->name, figure->row->unit == PER_SECOND, worst_factor);
    }
    for (; sweep.done_count < sweep.count; sweep.done_count++)
        make_up(sweep.rows[sweep.done_count].samples, sweep.rows[sweep.done_count].name, false, worst_factor);
    manual_write(&bench, &sweep, root);
    sweep_free(&sweep);
    bench_free(&bench);
}

static void the_worst_rows_are_shown_and_the_targets_are_not(void **state)
{
    (void)state;
    const char *root = copy_of_pages();
    write_figures(root, 0.5);
    const char *readme = text_of(root, "README.md"), *page = text_of(root, "docs/performance.md");
    assert_contains(readme, "the better of Redis 1 and Valkey 2");
    assert_contains(readme,
                    "| 4.00x: 30 sets of 100,000 UUIDs, drawn from 500,000 | 0.50x: a list of 1M snowflakes");
    assert_contains(readme, "| 0.50x: `GET ");
    assert_contains(readme, "(primes)");
    assert_contains(page, "Venn 3.4 was measured on 1970-01-01, on a loom.");
    assert_contains(page, "| `memory/queue` | 16.0 B | 16.0 B | 8.00 B | 0.50x |\n");
    assert_contains(page, "---: |\n| `sweep/string-get` |");
    assert_null(strstr(page, "target"));
    assert_null(strstr(page, "missed"));
    assert_contains(text_of(root, "docs/chart.svg"), ">0.50x</text>");
}

static void a_run_replaces_the_last_and_leaves_the_prose(void **state)
{
    (void)state;
    const char *once = copy_of_pages(), *twice = copy_of_pages();
    write_figures(once, 2);
    write_figures(twice, 0.5);
    write_figures(twice, 2);
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        assert_string_equal(text_of(twice, FILES[i]), text_of(once, FILES[i]));
    const char *before = text_of(".", "README.md"), *after = text_of(once, "README.md");
    assert_memory_equal(after, before, (size_t)(strstr(before, "-->") - before));
    assert_string_equal(strstr(after, "<!-- End"), strstr(before, "<!-- End"));
}

static void assert_failure(const char *root, const char *more, const char *message)
{
    struct outcome outcome =
        RUN(test_built("venn-bench"), "--venn", test_built("venn-server"), "--peer", "redis-check-rdb",
            "--out", test_directory(), "--manual", root, "--integer-sets", test_directory(), more);
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.errors, message);
    for (size_t i = 1; i < COUNT_OF(FILES); i++)
        assert_string_equal(text_of(root, FILES[i]), text_of(".", FILES[i]));
}

static void a_run_that_fails_or_would_be_partial_changes_no_page(void **state)
{
    (void)state;
    const char *root = copy_of_pages();
    assert_failure(root, "memory/ids", "its own choice of rows");
    assert_failure(root, "--alone", "need a peer");
    assert_failure(root, "--croaring=./missing.so", "can't load CRoaring");
    assert_true(files_write(test_format("%s/README.md", root), SLICE("# Venn\n")));
    assert_failure(root, NULL, "README.md lacks these lines");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_worst_rows_are_shown_and_the_targets_are_not),
        cmocka_unit_test(a_run_replaces_the_last_and_leaves_the_prose),
        cmocka_unit_test(a_run_that_fails_or_would_be_partial_changes_no_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
