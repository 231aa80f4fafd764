/* What a client sees of the dictionary, in which large sets share their strings. */
#include "tests/support/servers.h"
#include "types/set/set_keys.h"

#define MANY "200000"

static int64_t texts(struct served *served)
{
    return info_integer(served->client, "dictionary_members");
}

static void sets_share_members_until_the_last_lets_go(void **state)
{
    struct served *served = *state;
    int64_t empty = info_integer(served->client, "used_memory");
    expect(served->client, "SADD a <names " MANY ">", MANY);
    int64_t alone = ask_integer(served->client, "MEMORY USAGE a");
    assert_in_range(info_integer(served->client, "mem_dictionary"), alone * 9 / 10, alone);
    expect(served->client, "SUNIONSTORE b a", MANY);
    assert_int_equal(texts(served), 200000);
    assert_in_range(ask_integer(served->client, "MEMORY USAGE a"), alone * 45 / 100, alone * 55 / 100);

    expect(served->client, "DEL a", "1");
    WAIT_UNTIL(info_integer(served->client, "lazyfree_pending_objects") == 0);
    expect(served->client, "SISMEMBER b m7", "1");
    expect(served->client, "SREM b m7", "1");
    WAIT_UNTIL(texts(served) == 199999);
    expect(served->client, "DEL b", "1");
    WAIT_UNTIL(texts(served) == 0);
    WAIT_UNTIL(info_integer(served->client, "mem_dictionary") == 0);
    WAIT_UNTIL(info_integer(served->client, "used_memory") < empty + alone / 2);
}

/* The collector would otherwise rest for a second. */
static void a_write_that_lacks_memory_first_frees_what_was_removed(void **state)
{
    struct served *served = *state;
    expect(served->client, "SADD s <names 200>", "200");
    expect(served->client, "SREM s m1", "1");
    WAIT_UNTIL(texts(served) == 199);
    expect(served->client, "CONFIG SET maxmemory 1", "OK");
    expect(served->client, "SREM s m2", "1");
    assert_contains(response_text(ask(served->client, "SADD s new")), "OOM");
    assert_int_equal(texts(served), 198);
}

static void a_read_adds_nothing_to_the_dictionary(void **state)
{
    struct served *served = *state;
    expect(served->client, "SADD large <names 200>", "200");
    expect(served->client, "SADD small m1 x y", "3");
    expect(served->client, "ZADD ranks <pairs 500>", "500");
    expect(served->client, "SQUERYCARD 3 large small ranks '$1 | $2 | $3'", "502");
    expect(served->client, "SDIFF small large", "~[x, y]");
    assert_int_equal(texts(served), 200);
}

static void what_was_deleted_is_not_in_the_next_snapshot(void **state)
{
    struct served *served = *state;
    expect(served->client, "SADD kept <names 1000>", "1000");
    expect(served->client, "SADD gone <names " MANY ">", MANY);
    expect(served->client, "SAVE", "OK");
    int64_t full = info_integer(served->client, "snapshot_bytes");
    post(served->client, "DEL gone");
    post(served->client, "SAVE");
    expect_next(served->client, "1");
    expect_next(served->client, "OK");
    assert_in_range(info_integer(served->client, "snapshot_bytes"), 1, full / 10);
    node_crash_and_restart(served->node, &served->client);
    assert_int_equal(texts(served), 1000);
}

static const char *scan_into_met(struct served *served, const char *cursor)
{
    const struct response *reply = ask(served->client, "SSCAN s %s COUNT 100", cursor);
    const char *next = test_format("%s", response_text(&reply->items[0]));
    struct buffer line = {0};
    buffer_printf(&line, "SADD met m1001");
    for (size_t i = 0; i < reply->items[1].count; i++)
        buffer_printf(&line, " %s", response_text(&reply->items[1].items[i]));
    ask(served->client, "%s", (const char *)line.data);
    buffer_free(&line);
    return next;
}

/* The replay frees no ids, so it gives the members other ones than they had. */
static void a_scan_that_spans_a_restart_misses_nothing(void **state)
{
    struct served *served = *state;
    expect(served->client, "SADD s <names 1000>", "1000");
    expect(served->client, "DEL s", "1");
    WAIT_UNTIL(texts(served) == 0);
    for (int i = 1001; i > 0; i--)
        remote_queue_line(served->client, test_format("SADD s m%d", i));
    for (int i = 1001; i > 0; i--)
        expect_next(served->client, "1");
    const char *cursor = scan_into_met(served, scan_into_met(served, "0"));
    node_crash_and_restart(served->node, &served->client);
    while (strcmp(cursor, "0") != 0)
        cursor = scan_into_met(served, cursor);
    expect(served->client, "SDIFF s met", "[]");
}

static void algebra_lists_integers_first_and_ascending(void **state)
{
    struct served *served = *state;
    expect(served->client, "SADD small y 9223372036854775807 -9223372036854775807 3", "4");
    expect(served->client, "SADD large <ints 1000> <names 200> -9223372036854775808 -9223372036854775807 y",
           "1203");
    expect(served->client, "SADD lowest -9223372036854775808 -1", "2");
    expect(served->client, "SQUERY 3 small large lowest '$1 | $2 & $3'",
           "['-9223372036854775808', '-9223372036854775807', '3', '9223372036854775807', y]");
    expect(served->client, "SQUERY 1 large $1 LIMIT 3",
           "['-9223372036854775808', '-9223372036854775807', '1']");
}

/* These have given up their keys, and are kept as strings. */
static void the_integers_of_the_gap_are_members_like_any_other(void **state)
{
    struct served *served = *state;
    long long first = integers_value(GAP_KEYS), end = integers_value(OWN_KEYS);
    const char *edges = test_format("%lld %lld %lld %lld", first - 1, first, end - 1, end);
    expect(served->client, test_format("SADD small %s", edges), "4");
    expect(served->client, test_format("SADD large %s <ints 1000> <names 100>", edges), "1104");
    expect(served->client, "SINTERSTORE both small large", "4");
    expect(served->client, "OBJECT ENCODING both", "'intset'");
    node_crash_and_restart(served->node, &served->client);
    expect(served->client, "SMEMBERS both",
           test_format("['%lld', '%lld', '%lld', '%lld']", first - 1, first, end - 1, end));
    expect(served->client, test_format("SREM large %s", edges), "4");
    expect(served->client, "SCARD large", "1100");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(sets_share_members_until_the_last_lets_go),
        served_test(a_write_that_lacks_memory_first_frees_what_was_removed),
        served_test(a_read_adds_nothing_to_the_dictionary),
        served_test(what_was_deleted_is_not_in_the_next_snapshot),
        served_test(a_scan_that_spans_a_restart_misses_nothing),
        served_test(algebra_lists_integers_first_and_ascending),
        served_test(the_integers_of_the_gap_are_members_like_any_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
