/* The inspector on a tail that a rewind has set aside. test_undo.c has the rules of `reapply`. */
#include "tests/inspect/inspection.h"
#include "tests/support/parting.h"

#include <inttypes.h>
#include <unistd.h>

#define SHARED "SADD s a b; RPUSH q x y; SET n 5; HSET h f 1"
#define TAIL "SREM s a; LPOP q; INCR n; SUNIONSTORE copy s; DEL h; SELECT 2; SADD s a; SELECT 0"

static void expect_refusal(struct outcome outcome, const char *words)
{
    assert_contains(outcome.errors, words);
    assert_int_equal(outcome.status, 1);
}

static const char *moved_away(const char *tail)
{
    const char *moved = test_format("%s/diverged-1", test_directory());
    RUN_OK("mv", tail, moved);
    return moved;
}

static void its_log_reads_as_it_did_in_the_store(void **state)
{
    static const char *const options[] = {
        "",
        "--format json",
        "--format csv",
        "--format resp",
        "--match s",
        "--db 2",
        "--op lpop",
        "--member a",
        "--member x",
        "--format resp --match copy",
        "--type hash",
        "--type set --format json",
    };
    struct served *served = *state;
    const char *directory = served->node->directory, *expected[COUNT_OF(options)];
    perform(served->client, SHARED);
    int64_t shared = current_lsn(served->client);
    perform(served->client, TAIL "; SAVE");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        expected[i] = INSPECTED("log %s --after-lsn %" PRId64 " %s", directory, shared, options[i]);
    const char *range = test_format("--after-lsn %" PRId64 " --until-lsn %" PRId64, shared + 2, shared + 4);
    const char *rows = INSPECTED("log %s %s --member b", directory, range);
    const char *commands = INSPECTED("log %s %s --format resp", directory, range);

    const char *tail = served_rewind(served, shared);
    perform(served->client, "FLUSHALL; SET s other; SAVE");
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        assert_string_not_equal(expected[i], "");
        assert_string_equal(INSPECTED("log %s %s", tail, options[i]), expected[i]);
    }
    assert_contains(rows, "copy");
    assert_string_equal(INSPECTED("log %s %s --member b", tail, range), rows);
    assert_string_equal(INSPECTED("log %s %s --format resp", tail, range), commands);
    assert_string_equal(INSPECTED("log %s --after 1h --until now", tail), expected[0]);
    expect_refusal(inspect("log %s --until-lsn 99", tail), "outside the history");
}

static void another_source_can_be_its_base(void **state)
{
    struct served *served = *state;
    const char *backup = test_format("%s/backup", test_directory());
    perform(served->client, SHARED);
    int64_t shared = current_lsn(served->client);
    perform(served->client, TAIL);
    const char *tail = moved_away(served_rewind(served, shared));
    RUN_OK(test_built("venn-backup"), "create", served->node->directory, backup);

    assert_rows(INSPECTED("log %s --match s --format json", tail), "op key",
                "srem s|sunionstore copy|sadd s");
    expect_refusal(inspect("log %s --member x", tail), "--base");
    assert_rows(INSPECTED("log %s --member x --format json --base %s", tail, served->node->directory),
                "key effect", "q removed");
    assert_rows(INSPECTED("log %s --member x --format json --base %s", tail, backup), "key effect",
                "q removed");
    pipe_into(served->node, COMMANDS_OF("reapply %s %s", tail, backup));
    expect_all(served->client, "SMEMBERS copy => [b]; GET n => '6'; LRANGE q 0 -1 => [y]; EXISTS h => 0");
}

static void a_base_with_another_history_is_refused(void **state)
{
    struct served *served = *state, stranger = served_start("");
    const char *backup = test_format("%s/backup", test_directory());
    perform(served->client, "SET a 1");
    struct served other = served_part_from(served);
    perform(other.client, "SET a other; SET b other");
    perform(stranger.client, "SET a 1; SET a 2; SET b 2");
    perform(served->client, "SET a 2");
    int64_t shared = current_lsn(served->client);
    perform(served->client, "SET c 1");
    const char *tail = served_rewind(served, shared);
    RUN_OK(test_built("venn-backup"), "create", other.node->directory, backup);

    const char *const bases[] = {other.node->directory, backup};
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        expect_refusal(inspect("log %s --format resp --base %s", tail, bases[i]), "had other writes");
        expect_refusal(inspect("reapply %s %s", tail, bases[i]), "do not both reach back");
    }
    expect_refusal(inspect("log %s --type set --base %s", tail, stranger.node->directory), "does not have");
    expect_refusal(inspect("reapply %s %s", tail, stranger.node->directory), "different stores");

    perform(served->client, "CONFIG SET history 0; SET d 1; SAVE");
    WAIT_UNTIL(inspect("reapply %s %s", tail, served->node->directory).status == 1);
    expect_refusal(inspect("reapply %s %s", tail, served->node->directory), "`log` still shows");
    assert_rows(INSPECTED("log %s --format json", tail), "key", "c");
    served_finish(other);
    served_finish(stranger);
}

static void all_else_refuses_it(void **state)
{
    static const char *const verbs[] = {"summary", "keys",   "prefixes",    "verify",
                                        "dump",    "report", "undo --lsn 2"};
    static const char words[] = "only the writes that a failover set aside";
    struct served *served = *state;
    const char *directory = served->node->directory, *target = test_format("%s/target", test_directory());
    perform(served->client, "SET a 1");
    const char *tail = served_rewind(served, current_lsn(served->client) - 1);
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        expect_refusal(inspect("%s %s", verbs[i], tail), words);
    expect_refusal(inspect("get %s a", tail), words);
    expect_refusal(inspect("reapply %s %s", directory, tail), words);
    assert_contains(inspect("diff %s %s", directory, tail).errors, words);
    expect_refusal(RUN(test_built("venn-backup"), "create", tail, target), words);
    expect_refusal(RUN(test_built("venn-backup"), "restore", tail, target), words);

    struct instance *node = venn_prepare("");
    RUN_OK("cp", "-rT", tail, node->directory);
    assert_contains(node_refuses_to_start(node), words);
    node_finish(node);
}

static void damage_is_told(void **state)
{
    struct served *served = *state;
    perform(served->client, "SET a 1; SET b 2");
    const char *tail = served_rewind(served, current_lsn(served->client) - 2);
    const char *path = test_format("%s/tail", tail);
    assert_int_equal(truncate(path, (off_t)test_read(path).size - 1), 0);
    struct outcome outcome = inspect("log %s --format json", tail);
    expect_refusal(outcome, "is missing or fails its checksum");
    assert_rows(outcome.output, "key", "a");
    outcome = inspect("reapply %s %s", tail, served->node->directory);
    expect_refusal(outcome, "is missing or fails its checksum");
    assert_int_equal(outcome.output_size, 0);
    assert_int_equal(truncate(path, 100), 0);
    expect_refusal(inspect("log %s", tail), "tail at offset 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(its_log_reads_as_it_did_in_the_store),
        served_test(another_source_can_be_its_base),
        served_test(a_base_with_another_history_is_refused),
        served_test(all_else_refuses_it),
        served_test(damage_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
