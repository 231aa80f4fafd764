/* `log` and `diff`. */
#include "tests/inspect/inspection.h"

#include <inttypes.h>

enum {
    PATIENCE_MS = 30000
};

static const char *log_with(const struct served *served, const char *options)
{
    return INSPECTED("log %s --format json %s", served->node->directory, options);
}

static void log_lists_changes(void **state)
{
    struct served *served = *state;
    perform(served->client, "SADD a x y; ZADD z 1.5 m; SAVE; SQUERYSTORE q 2 a z $1|$2; RENAME a b;"
                            "SPEXPIREAT b 4102444800000 MEMBERS 1 x; MULTI; SET s 1; DEL z; EXEC; FLUSHALL");
    assert_rows(log_with(served, ""), "lsn op key arguments",
                "1 sadd a [\"x\",\"y\"]|2 zadd z [1.5,\"m\"]|3 squerystore q [\"$1|$2\",\"a\",\"z\"]|"
                "4 rename b [0,\"a\"]|5 expire-members b [\"2100-01-01T00:00:00.000Z\",\"x\"]|"
                "6 set s [\"1\"]|6 del z []|7 flushdb null []");
    assert_rows(log_with(served, "--match a"), "op", "sadd|squerystore|rename|flushdb");
    assert_rows(log_with(served, "--type zset"), "op", "zadd|del|flushdb");
    assert_rows(log_with(served, "--op FLUSHDB"), "lsn", "7");
    assert_rows(log_with(served, "--after-lsn 2 --until-lsn 4"), "lsn", "3|4");
    assert_contains(inspect("log %s --db 1", served->node->directory).errors, "nothing matches from LSN 1");

    const char *time = picked(log_with(served, "--op rename"), "time");
    assert_rows(log_with(served, test_format("--after %s --match b", time)), "lsn", "5|7");
    assert_rows(INSPECTED("keys %s --until %s --format json", served->node->directory, time), "key", "b|q|z");
}

static void member_is_traced_through_operations(void **state)
{
    static const char *const cases[][2] = {
        {"SADD k m1 m2; SREM k m2; SREM k m1", "sadd k added|srem k removed"},
        {"ZADD k <pairs 500>; ZINCRBY k 1 m1; ZREMRANGEBYRANK k 0 299",
         "zadd k added|zadd k changed|zremrange k removed"},
        {"SADD k m1; SADD o m2; SUNIONSTORE c k o; SUNIONSTORE k o; DEL c",
         "sadd k added|sunionstore c added|sunionstore k removed|del c removed"},
        {"RPUSH k a m1 b; LPOP k; LPOP k; RPUSH k m1; RPOP k; LSET k 0 m1; LSET k 0 c",
         "rpush k added|lpop k removed|rpush k added|rpop k removed|lset k added|lset k removed"},
        {"RPUSH k a b; LINSERT k AFTER a m1; LTRIM k 0 1; LREM k 0 m1; RPUSH k m1 z; LTRIM k 0 0",
         "linsert k added|lrem k removed|rpush k added|ltrim k removed"},
        {"HSET k m1 1; HSET k other m1; HINCRBY k m1 1; HPEXPIRE k 900000 FIELDS 1 m1; EXPIRE k 900; SET k 1",
         "hset k added|hupdate k changed|expire-members k changed|set k removed"},
        {"SADD k m1; RENAME k r; SADD k m2; FLUSHALL",
         "sadd k added|rename k removed|rename r added|flushdb r removed"},
        {"SADD k m1; SWAPDB 0 1; SWAPDB 0 1",
         "sadd k added|swapdb k removed|swapdb k added|swapdb k removed|swapdb k added"},
    };
    struct served *served = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        perform(served->client, "FLUSHALL");
        int64_t before = last_lsn(served->node->directory);
        perform(served->client, cases[i][0]);
        assert_rows(log_with(served, test_format("--member m1 --after-lsn %" PRId64, before)),
                    "op key effect", cases[i][1]);
    }
    assert_rows(log_with(served, "--member m1 --match [cr]"), "op effect",
                "sunionstore added|del removed|rename added|flushdb removed");
}

static void member_from_a_snapshot_is_traced_to_its_expiry(void **state)
{
    struct served *served = *state;
    perform(served->client, "SADD k m1 m2; SAVE; SPEXPIRE k 5 MEMBERS 1 m1");
    expect_eventually(served->client, "SCARD k", "1");
    perform(served->client, "SET durable 1");
    assert_rows(log_with(served, "--member m1 --after-lsn 1"), "op effect",
                "expire-members changed|expired-members removed");
}

static const char *differences(const char *directory, const char *options)
{
    struct outcome outcome = inspect("diff %s %s --format json %s", directory, directory, options);
    assert_int_equal(outcome.status, *outcome.output ? 1 : 0);
    return picked(outcome.output, "key change what member old new");
}

static void diff_names_keys_and_members(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory;
    perform(served->client,
            "MULTI; SADD gone 1; HSET h f 1 g 2; RPUSH l a b c d; SADD s x y; SADD same 1; SET t 1;"
            "SET v old; ZADD z 1 a 2 b; EXEC");
    perform(served->client,
            "DEL gone t; HSET h f 9; LREM l 1 b; SREM s x; SADD s w; SADD t 1; SET v new PXAT 4102444800000;"
            "ZADD z 3 a; ZPEXPIREAT z 4102444800000 MEMBERS 1 b; SET new 1");
    assert_string_equal(
        differences(directory, "--after-lsn 1"),
        "gone removed key null set null|h changed value f 1 9|l removed element 1 b null|"
        "new added key null null string|s removed member x null null|s added member w null null|"
        "t changed type null string set|v changed deadline null null 2100-01-01T00:00:00.000Z|"
        "v changed value null old new|z changed score a 1 3|"
        "z changed deadline b null 2100-01-01T00:00:00.000Z");
    assert_string_equal(
        differences(directory, "--after-lsn 1 --type set --keys-only"),
        "gone removed key null set null|s changed key null set set|t changed key null string set");
    assert_string_equal(differences(directory, "--after-lsn 2 --until-lsn 3"), "h changed value f 1 9");
    assert_string_equal(differences(directory, ""), "");
    assert_int_equal(inspect("diff %s %s", directory, test_directory()).status, 2);
    pid_t child = child_start(&(struct child_options){
        .arguments = LIST(test_built("venn-inspect"), "diff", directory, directory, "--after-lsn", "1"),
        .output = "/dev/full",
        .errors = "/dev/null"});
    assert_int_equal(child_wait(child, PATIENCE_MS), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(log_lists_changes),
        served_test(member_is_traced_through_operations),
        served_test(member_from_a_snapshot_is_traced_to_its_expiry),
        served_test(diff_names_keys_and_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
