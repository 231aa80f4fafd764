/* The engine's own promises: what it logs, what it waits for, what it frees, and its stored bytes. */
#include "tests/support/workbench.h"

#include "base/memory.h"
#include "engine/engine_internal.h"
#include "engine/expiry/expiry.h"
#include "engine/persistence/loading.h"
#include "heap/heap_snapshot.h"

static int open_bench(void **state)
{
    workbench_open(*state = memory_allocate(sizeof(struct workbench)));
    return 0;
}

static int close_bench(void **state)
{
    workbench_check(*state);
    workbench_close(*state);
    memory_free(*state);
    return 0;
}

static void assert_bytes(struct slice actual, struct slice expected)
{
    assert_int_equal(actual.size, expected.size);
    assert_memory_equal(actual.data, expected.data, expected.size);
}

static void assert_logs(struct workbench *bench, const char *line, struct slice record)
{
    workbench_commit(bench);
    workbench_run(bench, 3, "%s", line);
    assert_bytes(buffer_slice(&bench->transaction->internal->record), record);
}

static void records_have_their_documented_bytes(void **state)
{
    assert_logs(*state, "SADD k ab ab",
                SLICE("\x60\x03\x01k\x03\0\0\0\x02"
                      "ab"));
    assert_logs(*state, "SADD k ab", SLICE(""));
    assert_logs(*state, "PEXPIRE k 1", SLICE("\x03\x03\x01k\x03\0\0\0\x82\x89\x7a"));
    assert_logs(*state, "PERSIST k", SLICE("\x04\x03\x01k\0\0\0\0"));
    assert_logs(*state, "SPEXPIRE k 1 MEMBERS 1 ab",
                SLICE("\xc0\x03\x01k\x06\0\0\0\x82\x89\x7a\x02"
                      "ab"));
    assert_logs(*state, "RENAME k n", SLICE("\x05\x03\x01n\x03\0\0\0\x06\x01k"));
    assert_logs(*state, "COPY n k", SLICE("\x06\x03\x01k\x03\0\0\0\x06\x01n"));
    assert_logs(*state, "DEL n", SLICE("\x01\x03\x01n\0\0\0\0"));
    assert_logs(*state, "FLUSHDB", SLICE("\x07\x03\0\0\0\0\0"));
    assert_logs(*state, "SWAPDB 1 2", SLICE("\x08\x03\0\x02\0\0\0\x02\x04"));
}

static void entries_and_the_root_have_their_documented_bytes(void **state)
{
    struct workbench *bench = *state;
    workbench_run(bench, 0, "SET k value PXAT 16909060");
    assert_bytes(engine_seek(bench->engine, 0, SLICE("k"))->value, SLICE("\x41\x04\x03\x02\x01\0\0value"));

    struct root root = {.hash_key = {{1, 2}}, .id_limit = 3, .table_ids = {{4, 5, 6}, [15] = {7, 8, 9}}};
    struct buffer bytes = {0};
    root_encode(&root, &bytes);
    assert_bytes(buffer_slice(&bytes), SLICE("\2\0\0\0\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\3\0\0\0"
                                             "\0\4\0\0\0\5\0\0\0\6\0\0\0"
                                             "\17\7\0\0\0\10\0\0\0\11\0\0\0"));
    struct error error;
    struct root decoded;
    assert_int_equal(root_decode(buffer_slice(&bytes), &decoded, &error), STATUS_OK);
    assert_memory_equal(decoded.table_ids, root.table_ids, sizeof root.table_ids);
    assert_int_equal(root_decode(slice_of(bytes.data, bytes.size - 1), &decoded, &error), STATUS_DAMAGED);
    bytes.data[0] = 3;
    assert_int_equal(root_decode(buffer_slice(&bytes), &root, &error), STATUS_TOO_NEW);
    assert_contains(error.text, "format version 3");
    buffer_free(&bytes);
}

static uint64_t awaited_by(struct workbench *bench, const char *line)
{
    workbench_run(bench, 0, "%s", line);
    bench->open_transaction = false;
    return transaction_commit(bench->transaction);
}

static void a_reply_waits_only_for_what_it_saw(void **state)
{
    assert_int_equal(awaited_by(*state, "SADD a x"), 1);
    assert_int_equal(awaited_by(*state, "SADD a y"), 2);
    assert_int_equal(awaited_by(*state, "SADD a y"), 2);
    assert_int_equal(awaited_by(*state, "SCARD a"), 2);
    assert_int_equal(awaited_by(*state, "DBSIZE"), 2);
    /* Two other keys might each share its slot, but hardly both. */
    assert_int_equal(awaited_by(*state, "SCARD b") * awaited_by(*state, "SCARD c"), 0);
    assert_int_equal(awaited_by(*state, "FLUSHDB"), 3);
    assert_int_equal(awaited_by(*state, "SCARD b"), 3);
}

static bool takes_a_job(struct workbench *bench, struct slice key)
{
    transaction_begin(bench->transaction, 0, bench->now_ms);
    bool is_heavy = expiry_is_heavy(bench->transaction, 0, key);
    transaction_commit(bench->transaction);
    return is_heavy;
}

static void the_sweep_reclaims_what_nobody_touches(void **state)
{
    struct workbench *bench = *state;
    for (int i = 0; i < 5000; i++)
        workbench_run(bench, (unsigned)i % 2, "SET k%d v PX %d", i, i < 4000 ? 10 : 1000);
    workbench_run(bench, 0, "SADD s <ints 3000>");
    workbench_run(bench, 0, "SPEXPIRE s 10 MEMBERS 2999 <ints 2999>");
    workbench_save(bench);
    workbench_restart(bench);
    bench->now_ms += 10;
    assert_true(takes_a_job(bench, SLICE("s")));
    WAIT_UNTIL(workbench_stats(bench).expired_keys == 4000 && workbench_stats(bench).expired_members == 2999);
    assert_false(takes_a_job(bench, SLICE("s")));
    assert_int_equal(workbench_stats(bench).databases[0].keys, 501);
    assert_int_equal(workbench_stats(bench).databases[1].keys_with_deadline, 500);
    /* The removals were logged, so a clock that goes back brings nothing back. */
    bench->now_ms -= 10;
    workbench_restart(bench);
    assert_string_equal(workbench_run(bench, 0, "SCARD s"), ":1\r\n");
    assert_string_equal(workbench_run(bench, 1, "DBSIZE"), ":500\r\n");
}

static void a_small_change_dirties_little_and_deleting_frees_every_page(void **state)
{
    struct workbench *bench = *state;
    const struct heap *heap = bench->engine->space.heap;
    workbench_run(bench, 0, "SADD s <names 50000>");
    workbench_run(bench, 0, "ZADD z <pairs 50000>");
    workbench_run(bench, 0, "RPUSH l <names 50000>");
    workbench_run(bench, 0, "HSET h <names 50000>");
    workbench_save(bench);
    assert_int_equal(heap_dirty_size(heap), 0);
    static const char *const changes[] = {"SADD s new", "ZADD z 25000 m1", "LSET l 25000 new",
                                          "HSET h new 1"};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        size_t before = heap_dirty_size(heap);
        workbench_run(bench, 0, "%s", changes[i]);
        assert_in_range(heap_dirty_size(heap) - before, 1, 40 * KIB);
    }
    workbench_run(bench, 0, "DEL s z");
    workbench_run(bench, 0, "FLUSHALL");
    WAIT_UNTIL(workbench_stats(bench).values_to_free == 0);
    assert_int_equal(heap_page_count(heap), 0);
}

static void a_record_that_does_not_fit_is_refused(void **state)
{
    const struct slice records[] = {
        SLICE("\x1f\0\x01k\0\0\0\0"),        /* no such op */
        SLICE("\x01\x10\x01k\0\0\0\0"),      /* no such database */
        SLICE("\x01\0\x01k\x01\0\0\0"),      /* cut short */
        SLICE("\x01\0\x01k\0\0\0\0"),        /* deletes a missing key */
        SLICE("\x08\0\0\x02\0\0\0\x02\x20"), /* swaps with database 16 */
    };
    struct workbench *bench = *state;
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        struct error error;
        assert_int_equal(engine_replay(bench->engine, 0, records[i], &error), STATUS_DAMAGED);
    }
}

#define bench_test(function) cmocka_unit_test_setup_teardown(function, open_bench, close_bench)

int main(void)
{
    const struct CMUnitTest tests[] = {
        bench_test(records_have_their_documented_bytes),
        bench_test(entries_and_the_root_have_their_documented_bytes),
        bench_test(a_reply_waits_only_for_what_it_saw),
        bench_test(the_sweep_reclaims_what_nobody_touches),
        bench_test(a_small_change_dirties_little_and_deleting_frees_every_page),
        bench_test(a_record_that_does_not_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
