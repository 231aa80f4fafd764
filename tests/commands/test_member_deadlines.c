/* The grammar and the replies of the member-deadline commands. tests/engine has their model. */
#include "tests/support/servers.h"

static void setters_and_getters_answer_for_each_member(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SEXPIRE none 10 MEMBERS 2 a b", "[-2, -2]");
    expect(client, "SADD s a b c", "3");
    /* The clock stands still within a block. */
    expect(client, "MULTI", "OK");
    expect(client, "SEXPIRE s 100 NX MEMBERS 3 a a x", "QUEUED");
    expect(client, "STTL s MEMBERS 3 a b x", "QUEUED");
    expect(client, "EXEC", "[[1, 0, -2], [100, -1, -2]]");
    expect(client, "SEXPIRE s 200 GT MEMBERS 2 a b", "[1, 0]");
    expect(client, "SPEXPIREAT s 4000000000001 LT MEMBERS 2 a b", "[0, 1]");
    expect(client, "SEXPIRETIME s MEMBERS 1 b", "[4000000001]");
    expect(client, "SPERSIST s MEMBERS 4 a a c x", "[1, -1, -1, -2]");
    expect(client, "SEXPIRE s 0 MEMBERS 4 a a b c", "[2, -2, 2, 2]");
    expect(client, "EXISTS s", "0");
}

static void bad_requests_change_nothing(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "ZADD z 1 a", "1");
    expect(client, "SEXPIRE z 10 MEMBERS 1 a", "error WRONGTYPE");
    expect(client, "ZEXPIRE z -1 MEMBERS 1 a", "error must be >= 0");
    expect(client, "ZEXPIRE z 9223372036854775807 MEMBERS 1 a", "error invalid expire time in 'zexpire'");
    expect(client, "ZEXPIRE z 0 NX XX MEMBERS 1 a", "error Multiple condition flags");
    expect(client, "ZEXPIRE z 0 FIELDS 1 a", "error unknown argument");
    expect(client, "ZEXPIRE z 0 MEMBERS 2 a", "error wrong number");
    expect(client, "ZTTL z MEMBERS 0 a", "error positive integer");
    expect(client, "ZPERSIST z MEMBERS 1 a b", "error must match");
    expect(client, "SADDEX s MNX MXX MEMBERS 1 a", "error Only one of");
    expect(client, "SADDEX s EX 1 KEEPTTL MEMBERS 1 a", "error Only one of");
    expect(client, "SADDEX s EX 1 MEMBERS", "error Mandatory argument MEMBERS");
    expect(client, "ZPTTL z MEMBERS 1 a", "[-1]");
    expect(client, "DBSIZE", "1");
}

static void saddex_judges_the_whole_list(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SADDEX s MXX MEMBERS 1 a", "0");
    expect(client, "SADDEX s MNX EXAT 4000000000 MEMBERS 2 a b", "1");
    expect(client, "SADDEX s MNX MEMBERS 2 c a", "0");
    expect(client, "SADDEX s KEEPTTL MEMBERS 2 a c", "1");
    expect(client, "SADDEX s MXX MEMBERS 1 b", "1");
    expect(client, "SEXPIRETIME s MEMBERS 3 a b c", "[4000000000, -1, -1]");
    expect(client, "SADDEX s PXAT 1 MEMBERS 2 a d", "1");
    expect(client, "SMEMBERS s", "~[b, c]");
}

static void deadlines_follow_their_members(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SADDEX s EXAT 4000000000 MEMBERS 2 a b", "1");
    expect(client, "SADD s a", "0");
    expect(client, "SMOVE s t a", "1");
    expect(client, "MOVE t 1", "1");
    expect(client, "SPOP s", "b");
    expect(client, "SADD s a b", "2");
    expect(client, "STTL s MEMBERS 2 a b", "[-1, -1]");
    expect(client, "SELECT 1", "OK");
    expect(client, "SEXPIRETIME t MEMBERS 1 a", "[4000000000]");
    expect(client, "HSET h a 1 b 1", "2");
    expect(client, "HEXPIREAT h 4000000000 FIELDS 2 a b", "[1, 1]");
    expect(client, "HINCRBY h a 1", "2");
    expect(client, "HSET h b 2", "0");
    expect(client, "HEXPIRETIME h FIELDS 2 a b", "[4000000000, -1]");
}

static void deadlines_count_as_the_keys_memory(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SADD s <ints 100000>", "100000");
    assert_in_range(ask_integer(client, "MEMORY USAGE s"), 100, 20000);
    ask(client, "SEXPIRE s 1000 MEMBERS 100000 <ints 100000>");
    assert_in_range(ask_integer(client, "MEMORY USAGE s"), 1000000, 3000000);
}

static void many_members_expire_at_once(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "ZADD z <pairs 30000>", "30000");
    expect(client, "ZPEXPIRE z 1 MEMBERS 29999 <names 29999>", "*");
    WAIT_UNTIL(ask_integer(client, "ZCARD z") != 30000);
    expect(client, "ZRANGE z 0 -1", "[m30000]");
    node_crash_and_restart(((struct served *)*state)->node, &((struct served *)*state)->client);
    expect(((struct served *)*state)->client, "ZRANK z m30000", "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(setters_and_getters_answer_for_each_member),
        cmocka_unit_test(bad_requests_change_nothing),
        cmocka_unit_test(saddex_judges_the_whole_list),
        cmocka_unit_test(deadlines_follow_their_members),
        cmocka_unit_test(deadlines_count_as_the_keys_memory),
        cmocka_unit_test(many_members_expire_at_once),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
