/* The verbs that describe a source, on one running server's directory. */
#include "tests/inspect/inspection.h"
#include "tools/harness/files.h"

#include <stdlib.h>

static int fill(void **state)
{
    served_setup(state);
    struct served *served = *state;
    perform(served->client,
            "SADD user:1:tags red green; SADD user:2:tags blue; SET user:3 ann PXAT 4102444800123;"
            "SADD ids <ints 2000>; SAVE; ZADD board 1.5 ann -inf bo; RPUSH queue a b a;"
            "HSET cart:7 apples 3; ZPEXPIREAT board 4102444800000 MEMBERS 1 ann;"
            "SELECT 3; SET elsewhere 1");
    return 0;
}

static const char *directory_of(void **state)
{
    return ((struct served *)*state)->node->directory;
}

static void summary_counts_and_ranges(void **state)
{
    const char *output = INSPECTED("summary %s --format json", directory_of(state));
    assert_rows(output, "kind first_lsn lsn keys members", "directory 0 9 8 2011");
    assert_rows(output, "generation lsn", "0 0|1 4");
    assert_rows(output, "last_lsn first_lsn", "9 1");
    assert_rows(output, "db keys keys_without_deadline member_deadlines", "0 7 6 1|3 1 1 0");
    assert_contains(picked(output, "type encoding keys"), "zset ziplist 1");
    assert_rows(INSPECTED("summary %s --format json --until-lsn 3 --type set", directory_of(state)),
                "kind lsn keys", "directory 3 2");
    assert_contains(INSPECTED("summary %s --format csv", directory_of(state)), "\nsource,1,keys,8\n");
    assert_contains(INSPECTED("summary %s", directory_of(state)), "\n# Snapshots\ngeneration  lsn  time");
}

static const char *keys_with(void **state, const char *options)
{
    return picked(INSPECTED("keys %s --format json %s", directory_of(state), options), "key");
}

static void keys_filter_and_sort(void **state)
{
    assert_string_equal(keys_with(state, ""),
                        "board|cart:7|ids|queue|user:1:tags|user:2:tags|user:3|elsewhere");
    assert_string_equal(keys_with(state, "--top 1"), "ids");
    assert_string_equal(keys_with(state, "--sort members --top 3"), "ids|queue|board");
    assert_string_equal(keys_with(state, "--sort key --reverse --top 2 --db 0"), "user:3|user:2:tags");
    assert_string_equal(keys_with(state, "--sort deadline --top 1"), "user:3");
    assert_string_equal(keys_with(state, "--sort type --top 2"), "cart:7|queue");
    assert_string_equal(keys_with(state, "--match user:* --type SET"), "user:1:tags|user:2:tags");
    assert_string_equal(keys_with(state, "--until-lsn 1"), "user:1:tags");
    assert_string_equal(keys_with(state, "--match ''"), "");
    struct remote *client = node_connect(((struct served *)*state)->node);
    assert_rows(INSPECTED("keys %s --match user:3 --format json", directory_of(state)),
                "type encoding bytes deadline",
                test_format("string embstr %d 2100-01-01T00:00:00.123Z",
                            (int)ask_integer(client, "MEMORY USAGE user:3")));
    remote_close(client);
}

static void prefixes_partition_the_keys(void **state)
{
    const char *fields = "prefix depth keys keys_without_deadline";
    assert_rows(INSPECTED("prefixes %s --format json --sort keys", directory_of(state)), fields,
                " 0 4 4|user: 1 3 2|cart: 1 1 1");
    assert_rows(
        INSPECTED("prefixes %s --format json --sort prefix --depth 2 --match u*", directory_of(state)),
        fields, "user: 1 1 0|user:1: 2 1 1|user:2: 2 1 1");
    assert_rows(INSPECTED("prefixes %s --format json --separator er --match u*", directory_of(state)), fields,
                "user 1 3 2");
}

static void get_shows_each_type(void **state)
{
    const char *directory = directory_of(state);
    assert_string_equal(INSPECTED("get %s board", directory), "member  score  member deadline\n"
                                                              "bo       -inf\n"
                                                              "ann       1.5  2100-01-01T00:00:00.000Z\n");
    assert_rows(INSPECTED("get %s board --format json", directory), "member score member_deadline_ms",
                "bo -inf -|ann 1.5 4102444800000");
    assert_rows(INSPECTED("get %s queue --format json", directory), "index value", "0 a|1 b|2 a");
    assert_rows(INSPECTED("get %s cart:7 --format json", directory), "member value", "apples 3");
    assert_string_equal(INSPECTED("get %s user:3 --format csv", directory),
                        "db,key,type,deadline_ms,index,member,score,value,member_deadline_ms\n"
                        "0,user:3,string,4102444800123,,,,ann,\n");
    assert_string_equal(INSPECTED("get %s elsewhere --db 3", directory), "value\n1\n");
    struct outcome missing = inspect("get %s elsewhere", directory);
    assert_int_equal(missing.status, 1);
    assert_contains(missing.errors, "--db 3 finds one");
}

static void report_has_every_part(void **state)
{
    const char *page = INSPECTED("report %s", directory_of(state));
    assert_contains(page, "<bdi>user:1:*</bdi>");
    assert_contains(page, "<td class=\"key\">ids</td>");
    assert_contains(page, "<td class=\"encoding\">ziplist</td>");
    assert_contains(page, "<dt>Retained changes</dt><dd>9</dd>");
    assert_null(strstr(page, "nan%"));
    assert_contains(INSPECTED("report %s --until-lsn 0", directory_of(state)), "There are no keys.");
}

static void output_is_whole_and_replaces_nothing(void **state)
{
    const char *path = test_format("%s/keys.csv", test_directory());
    struct buffer content = {0};
    assert_int_equal(inspect("get %s absent --output %s", directory_of(state), path).status, 1);
    assert_false(files_read(path, &content));
    buffer_free(&content);
    assert_string_equal(INSPECTED("keys %s --format csv --output %s", directory_of(state), path), "");
    assert_int_equal(inspect("summary %s --output %s", directory_of(state), path).status, 1);
    assert_string_equal(test_read(path).data, INSPECTED("keys %s --format csv", directory_of(state)));
}

static void misuse_is_explained(void **state)
{
    static const char *const cases[][3] = {
        {"keys", "--type stream", "zset"},      {"keys", "--top 0", "--top"},
        {"keys", "--db 16", "0 to 15"},         {"keys", "--sort keys", "deadline"},
        {"keys", "--format resp", "csv"},       {"dump", "--format table", "resp"},
        {"keys", "--member a", "--member"},     {"log", "--op flushall", "flushdb"},
        {"log", "--after soon", "--after"},     {"get", "", "KEY"},
        {"get", "--escaped a\\q", "backslash"}, {"prefixes", "--separator ''", "empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = inspect("%s %s %s", cases[i][0], directory_of(state), cases[i][1]);
        assert_int_equal(outcome.status, 2);
        assert_string_equal(outcome.output, "");
        assert_contains(outcome.errors, cases[i][2]);
    }
    assert_contains(INSPECTED("--help"), "Examples:");
    assert_int_equal(inspect("keys %s", test_directory()).status, 1);
    assert_int_equal(inspect("keys %s --until-lsn 99", directory_of(state)).status, 1);
}

static void many_keys_rank_right_and_report_small(void **state)
{
    enum {
        KEY_COUNT = 5000,
        PAGE_LIMIT = 100 * 1024
    };
    struct served *served = *state;
    for (int i = 0; i < KEY_COUNT; i++)
        remote_queue_line(served->client,
                          test_format("SET p%d:q%d:k <bytes %d>", i % 100, i, 1 + i * 7 % KEY_COUNT / 2));
    for (int i = 0; i < KEY_COUNT; i++)
        expect_next(served->client, "OK");
    const char *all = keys_with(state, "--sort bytes");
    const char *top = keys_with(state, "--top 30");
    assert_memory_equal(all, test_format("%s|", top), strlen(top) + 1);
    assert_true(strlen(INSPECTED("report %s", directory_of(state))) < PAGE_LIMIT);
}

int main(void)
{
    const struct CMUnitTest described[] = {
        cmocka_unit_test(summary_counts_and_ranges),   cmocka_unit_test(keys_filter_and_sort),
        cmocka_unit_test(prefixes_partition_the_keys), cmocka_unit_test(get_shows_each_type),
        cmocka_unit_test(report_has_every_part),       cmocka_unit_test(output_is_whole_and_replaces_nothing),
        cmocka_unit_test(misuse_is_explained),
    };
    const struct CMUnitTest large[] = {served_test(many_keys_rank_right_and_report_small)};
    return cmocka_run_group_tests(described, fill, served_teardown) +
           cmocka_run_group_tests(large, NULL, NULL);
}
