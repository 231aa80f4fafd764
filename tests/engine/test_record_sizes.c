/* A record may not outgrow the space that was set aside for it, nor what it has to say. */
#include "commands/call.h"
#include "engine/engine_internal.h"
#include "server/state/request.h"
#include "tests/support/workbench.h"
#include "tools/harness/phrase.h"

#define LONG "<bytes 4000000>"

static void expect_to_fit(struct workbench *bench, const char *line)
{
    struct phrase phrase = {0};
    phrase_split(&phrase, line);
    struct request request = {command_table_find(bench->table, phrase.items, phrase.count), phrase.items,
                              phrase.count, 0};
    for (size_t i = 0; i < phrase.count; i++)
        request.size += phrase.items[i].size;
    assert_int_equal(transaction_reserve(bench->transaction, request_cost(&request).log_size, false),
                     STATUS_OK);
    phrase_free(&phrase);
    assert_int_not_equal(*workbench_run(bench, 0, "%s", line), '-');
    const struct transaction_state *internal = bench->transaction->internal;
    if (internal->record.size == 0 || internal->record.size > internal->reserved)
        FAIL("%s logged %zu bytes, and reserved %zu", line, internal->record.size,
             (size_t)internal->reserved);
    workbench_commit(bench);
}

static void an_argument_that_is_logged_twice_is_reserved_twice(void **state)
{
    static const char *const lines[] = {
        "SET first 1",
        "SADDEX members EX 100 MEMBERS 1 " LONG,
        "SMOVE members others " LONG,
        "SADDEX " LONG " EX 100 MEMBERS 1 member",
        "MOVE " LONG " 1",
        "ZADD jobs 1 a 2 b 3 c 4 " LONG,
        "ZPOPDUE jobs 4 LEASE 10",
        "ZEXPIRE jobs 100 MEMBERS 2 a " LONG,
        "ZEXPIRE jobs 200 MEMBERS 1 b",
        "ZEXPIRE jobs 300 MEMBERS 1 c",
        "ZMOVEMEMBER jobs taken MEMBERS 1 " LONG,
        "ZMOVE taken jobs MIN",
        "ZMOVE jobs " LONG " MAX COUNT 4",
    };
    (void)state;
    struct workbench bench;
    workbench_open(&bench);
    workbench_run(&bench, 0, "DBSIZE");
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        expect_to_fit(&bench, lines[i]);
    workbench_close(&bench);
}

static size_t size_of_expiry(const char *key, const char *first_change)
{
    struct workbench *bench = &(struct workbench){0};
    workbench_open(bench);
    workbench_run(bench, 0, "SADD %s <names 20001>", key);
    workbench_run(bench, 0, "SPEXPIRE %s 1 MEMBERS 20000 <names 20000>", key);
    workbench_commit(bench);
    bench->now_ms++;
    workbench_run(bench, 0, "%s", first_change);
    size_t before = bench->transaction->internal->record.size;
    assert_string_equal(workbench_run(bench, 0, "SCARD %s", key), ":1\r\n");
    size_t size = bench->transaction->internal->record.size - before;
    workbench_restart(bench);
    bench->now_ms--;
    assert_string_equal(workbench_run(bench, 0, "SCARD %s", key), ":1\r\n");
    workbench_close(bench);
    return size;
}

static void expiring_members_does_not_log_a_long_key_over_and_over(void **state)
{
    (void)state;
    assert_in_range(size_of_expiry("<bytes 100000>", "SET first 1"), 1, MIB);
}

static void expiring_members_adds_little_to_a_large_record(void **state)
{
    (void)state;
    assert_in_range(size_of_expiry("short", "SET first <bytes 17000000>"), 1, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_argument_that_is_logged_twice_is_reserved_twice),
        cmocka_unit_test(expiring_members_does_not_log_a_long_key_over_and_over),
        cmocka_unit_test(expiring_members_adds_little_to_a_large_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
