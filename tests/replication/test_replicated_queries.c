/* Queries on a replica, and the draws and deadlines that it gets from the log. */
#include "tests/replication/group.h"

static void test_a_replica_and_a_restart_get_the_same_outcome(void **state)
{
    (void)state;
    struct served members[2];
    group_start(members, COUNT_OF(members), "");
    struct remote *client = members[0].client;
    expect(client, "ZADD z <pairs 20000>", "20000");
    expect(client, "SADD s <names 10000>", "10000");
    expect(client, "SQUERYSTORE few 1 s $1 RANDOM 5 EX 1000", "5");
    expect(client, "SQUERYSTORE many 2 s z $1^$2 RANDOM 3000", "3000");
    expect(client, "SQUERYSTORE kept 3 s z many 'atleast(2, $1, $2[(0 15000], $3)' EX 2000", "*");
    expect(client, "SQUERYSTORE none 2 s z '$2[10001 inf] & $1' EX 2000", "0");
    /* The STORE logs its own deadline, and not the one that a key without any would get. */
    expect(client, "MULTI", "OK");
    expect(client, "SQUERYSTORE both 2 s z $1&$2 EX 3000", "QUEUED");
    expect(client, "EXPIRE both 9000 NX", "QUEUED");
    expect(client, "EXEC", "[10000, 0]");
    expect(client, "MULTI", "OK");
    expect(client, "SQUERYSTORE later 2 s z $1&$2 EX 3000", "QUEUED");
    expect(client, "EXPIRE later 9000", "QUEUED");
    expect(client, "EXEC", "[10000, 1]");
    assert_same_data(&members[0], &members[1]);

    struct remote *reader = members[1].client;
    assert_in_range(ask_integer(reader, "TTL both"), 2000, 3000);
    assert_in_range(ask_integer(reader, "TTL later"), 8000, 9000);
    assert_int_equal(ask_integer(reader, "PEXPIRETIME few"), ask_integer(client, "PEXPIRETIME few"));
    expect(reader, "ZQUERY 2 s z $1 BY $2 REV LIMIT 0 1", "[m10000]");
    expect(reader, "SQUERYFACETS 3 s few many $1 FACETS $2..$3", "[5, 0]");
    expect(reader, "SQUERYSTORE to 1 s $1 RANDOM 1", "error READONLY");

    member_crash(&members[0]);
    member_revive(&members[0]);
    expect_eventually(members[0].client, "SET after restart", "OK");
    assert_same_data(&members[0], &members[1]);
    group_finish(members, COUNT_OF(members));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_replica_and_a_restart_get_the_same_outcome),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
