/* The string, bitmap and HyperLogLog commands, through the real server. */
#include "tests/support/servers.h"

/* Returns the deadline of a key that was just given 100 seconds. */
static int64_t fresh_deadline(struct remote *client, const char *key)
{
    assert_in_range(ask_integer(client, test_format("TTL %s", key)), 50, 100);
    return ask_integer(client, test_format("PEXPIRETIME %s", key));
}

static void set_takes_every_option(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SET k v XX", "null");
    expect(client, "SET k v NX GET EX 100", "null");
    int64_t deadline_ms = fresh_deadline(client, "k");
    expect(client, "SET k w NX GET", "v");
    expect(client, "SET k w XX KEEPTTL", "OK");
    assert_int_equal(ask_integer(client, "PEXPIRETIME k"), deadline_ms);
    expect(client, "GETSET k x", "w");
    expect(client, "TTL k", "-1");
    expect(client, "SET k v PX 1 px 200000", "OK");
    expect(client, "GETEX k PERSIST", "v");
    expect(client, "GETEX k EXAT 4102444800", "v");
    expect(client, "PEXPIRETIME k", "4102444800000");
    expect(client, "SET k v PXAT 1 GET", "v");
    expect(client, "EXISTS k", "0");
}

/* The clock stands still within a block. */
static void durations_count_from_now(void **state)
{
    static const char *const lines[] = {"SET k v EX 100", "SETEX k 100 v", "EXPIRE k 100"};
    struct remote *client = served_afresh(state);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        expect(client, "SET k v", "OK");
        expect(client, "MULTI", "OK");
        expect(client, lines[i], "QUEUED");
        expect(client, "TTL k", "QUEUED");
        expect(client, "PTTL k", "QUEUED");
        expect(client, "EXEC", "[*, 100, 100000]");
    }
}

static void a_refused_set_changes_nothing(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SET k v NX XX", "error syntax");
    expect(client, "SET k v EX 1 KEEPTTL", "error syntax");
    expect(client, "SET k v PERSIST", "error syntax");
    expect(client, "SET k v EX", "error syntax");
    expect(client, "SETEX k 0 v", "error invalid expire time in 'setex' command");
    expect(client, "SET k v EX 9223372036854776", "error invalid expire time");
    expect(client, "PSETEX k 9223372036854775807 v", "error invalid expire time");
    expect(client, "GETEX k EX 0", "null");
    expect(client, "MSET k v odd", "error wrong number of arguments");
    expect(client, "RPUSH list a", "1");
    expect(client, "SET list v GET", "error WRONGTYPE");
    expect(client, "MSETNX k v list v", "0");
    expect(client, "MGET k list", "[null, null]");
    expect(client, "SET list v", "OK");
    expect(client, "GETDEL list", "v");
    expect(client, "DBSIZE", "0");
}

static void counters_keep_their_deadline_and_refuse_overflow(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SETEX n 100 9223372036854775806", "OK");
    int64_t deadline_ms = fresh_deadline(client, "n");
    expect(client, "INCR n", "9223372036854775807");
    expect(client, "INCR n", "error increment or decrement would overflow");
    expect(client, "DECRBY n -9223372036854775808", "error decrement would overflow");
    expect(client, "DECRBY n 9223372036854775807", "0");
    expect(client, "INCRBYFLOAT n 10.5", "'10.5'");
    expect(client, "INCRBYFLOAT n 0.1", "'10.6'");
    expect(client, "INCRBYFLOAT n inf", "error NaN or Infinity");
    expect(client, "INCRBYFLOAT n ' 1'", "error not a valid float");
    expect(client, "DECR n", "error not an integer");
    assert_int_equal(ask_integer(client, "PEXPIRETIME n"), deadline_ms);
    expect(client, "INCRBYFLOAT tiny -1e-30", "'0'");
}

static void ranges_pad_clamp_and_stop_at_the_limit(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SETRANGE k 5 ''", "0");
    expect(client, "EXISTS k", "0");
    expect(client, "APPEND k 12", "2");
    expect(client, "OBJECT ENCODING k", "int");
    expect(client, "SETRANGE k 3 x", "4");
    expect(client, "OBJECT ENCODING k", "raw");
    expect(client, "GETRANGE k -100 100", "'12\\x00x'");
    expect(client, "GETRANGE k -100 -200", "''");
    expect(client, "SETRANGE k 536870911 z", "536870912");
    expect(client, "GETRANGE k -2 -1", "'\\x00z'");
    expect(client, "APPEND k z", "error exceeds maximum allowed size");
    expect(client, "SETRANGE k 9223372036854775807 z", "error exceeds maximum allowed size");
    expect(client, "SET k short", "OK");
    expect(client, "OBJECT ENCODING k", "embstr");
}

static void long_strings_come_back_whole(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "MSET small v large <bytes 3000000>", "OK");
    struct response *all = ask(client, "MGET small large missing");
    assert_int_equal(all->count, 3);
    assert_string_equal(response_text(&all->items[0]), "v");
    assert_int_equal(strlen(response_text(&all->items[1])), 3000000);
    assert_int_equal(ask(client, "SET large v GET")->text.size, 3000000);
    expect(client, "GET large", "v");
}

static void lcs_finds_the_matches(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "MSET a 'sorted sets' b 'stored bets' long <bytes 12000>", "OK");
    expect(client, "LCS a b", "'sored ets'");
    expect(client, "LCS a b IDX MINMATCHLEN 3 WITHMATCHLEN",
           "[matches, [[[8, 10], [8, 10], 3], [[4, 6], [4, 6], 3]], len, 9]");
    expect(client, "LCS a missing", "''");
    expect(client, "LCS a b LEN IDX", "error please just use IDX");
    expect(client, "LCS long long", "error Insufficient memory");
    expect(client, "SET medium <bytes 1000>", "OK");
    expect(client, "LCS long medium LEN", "1000");
}

static void bits_are_counted_found_and_combined(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SET ones '\\xff\\xff'", "OK");
    expect(client, "BITCOUNT missing 1.5x", "error syntax error");
    expect(client, "BITCOUNT ones -1 -2 NIBBLE", "error syntax error");
    expect(client, "BITPOS missing 0 x", "error not an integer");
    expect(client, "BITPOS ones 0", "16");
    expect(client, "BITPOS ones 0 0 -1", "-1");
    expect(client, "BITCOUNT ones 3 -4 BIT", "10");
    expect(client, "SETBIT far 80000000 1", "0");
    expect(client, "SETBIT far 4294967296 1", "error bit offset");
    expect(client, "SETBIT far 0 2", "error bit is not");
    expect(client, "BITPOS far 1", "80000000");
    expect(client, "BITOP XOR ones ones far missing", "10000001");
    expect(client, "BITCOUNT ones", "17");
    expect(client, "EXPIRE ones 100", "1");
    expect(client, "BITOP DIFF ones ones far", "10000001");
    expect(client, "BITCOUNT ones", "16");
    expect(client, "TTL ones", "-1");
    expect(client, "BITOP NOT ones ones far", "error single source key");
    expect(client, "BITOP AND ones missing", "0");
    expect(client, "EXISTS ones", "0");
}

static void bit_fields_overflow_as_told(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "BITFIELD k GET u8 100", "[0]");
    expect(client, "BITFIELD k SET u8 0 1 GET u64 0", "error Invalid bitfield type");
    expect(client, "BITFIELD_RO k SET u8 0 1", "error only supports the GET");
    expect(client, "BITFIELD k GET u8 #2305843009213693952", "error bit offset");
    expect(client, "EXISTS k", "0");
    expect(client, "BITFIELD k SET i8 #1 127 INCRBY i8 8 1 OVERFLOW SAT INCRBY i8 8 -1 SET u4 0 -1 GET u4 0",
           "[0, -128, -128, 0, 15]");
    expect(client, "BITFIELD k OVERFLOW FAIL INCRBY u2 100 4 INCRBY i64 30 9223372036854775807",
           "[null, 9223372036854775807]");
    expect(client, "STRLEN k", "13");
}

static void hyperloglogs_merge_and_are_never_trusted(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "PFADD a", "1");
    expect(client, "PFADD a x y", "1");
    expect(client, "PFADD a y", "0");
    expect(client, "PFADD b y z", "1");
    expect(client, "PFCOUNT a b missing", "3");
    expect(client, "EXPIRE a 100", "1");
    int64_t deadline_ms = fresh_deadline(client, "a");
    expect(client, "PFMERGE a b", "OK");
    expect(client, "PFCOUNT a", "3");
    assert_int_equal(ask_integer(client, "PEXPIRETIME a"), deadline_ms);
    expect(client, "APPEND b junk", "*");
    expect(client, "PFCOUNT b", "error INVALIDOBJ");
    expect(client, "PFADD b w", "error INVALIDOBJ");
    expect(client, "PFMERGE c a b", "error INVALIDOBJ");
    expect(client, "SET b text", "OK");
    expect(client, "PFADD b w", "error not a valid HyperLogLog");
    expect(client, "EXISTS c", "0");
}

static void a_long_sparse_hyperloglog_keeps_counting(void **state)
{
    struct remote *client = served_afresh(state);
    /* The zeros between the header and the end are runs of one empty register each. */
    expect(client, "SET h 'HYLL\\x01' EX 100", "OK");
    int64_t deadline_ms = fresh_deadline(client, "h");
    expect(client, "SETRANGE h 16399 '\\x00'", "16400");
    expect(client, "PFADD h x y", "1");
    expect(client, "PFCOUNT h", "2");
    expect(client, "STRLEN h", "12304");
    assert_int_equal(ask_integer(client, "PEXPIRETIME h"), deadline_ms);
}

static void every_change_survives_a_crash(void **state)
{
    struct served *served = *state;
    struct remote *client = served_afresh(state);
    for (int round = 0; round < 2; round++) {
        expect(client, "FLUSHALL", "OK");
        expect(client, "SET n 1 PXAT 4102444800000", "OK");
        expect(client, "SET large <bytes 10000>", "OK");
        expect(client, "PFADD dense <ints 5000>", "1");
        if (round == 1)
            expect(client, "SAVE", "OK");
        expect(client, "INCR n", "2");
        expect(client, "APPEND large end", "10003");
        expect(client, "BITFIELD bits SET u8 0 65 SET u8 #9000 66", "[0, 0]");
        expect(client, "BITOP NOT inverse bits", "9001");
        expect(client, "BITOP ONE lone inverse bits bits", "9001");
        expect(client, "PFADD dense <names 5000>", "1");
        expect(client, "PFADD empty", "1");
        expect(client, "PFMERGE merged dense empty", "OK");
        int64_t estimate = ask_integer(client, "PFCOUNT dense");

        node_crash_and_restart(served->node, &served->client);
        client = served->client;
        expect(client, "GET n", "'2'");
        expect(client, "PEXPIRETIME n", "4102444800000");
        expect(client, "GETRANGE large 10000 -1", "end");
        expect(client, "BITCOUNT inverse", "72004");
        expect(client, "BITCOUNT lone", "72004");
        expect(client, "STRLEN empty", "18");
        assert_int_equal(ask_integer(client, "PFCOUNT dense"), estimate);
        assert_int_equal(ask_integer(client, "PFCOUNT merged"), estimate);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(set_takes_every_option),
        cmocka_unit_test(durations_count_from_now),
        cmocka_unit_test(a_refused_set_changes_nothing),
        cmocka_unit_test(counters_keep_their_deadline_and_refuse_overflow),
        cmocka_unit_test(ranges_pad_clamp_and_stop_at_the_limit),
        cmocka_unit_test(long_strings_come_back_whole),
        cmocka_unit_test(lcs_finds_the_matches),
        cmocka_unit_test(bits_are_counted_found_and_combined),
        cmocka_unit_test(bit_fields_overflow_as_told),
        cmocka_unit_test(hyperloglogs_merge_and_are_never_trusted),
        cmocka_unit_test(a_long_sparse_hyperloglog_keeps_counting),
        cmocka_unit_test(every_change_survives_a_crash),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
