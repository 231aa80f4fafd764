#include "server/net/address.h"
#include "tests/server/crowd.h"

#include <arpa/inet.h>

#define WITH_PASSWORD "--requirepass secret"

static void only_the_exact_password_logs_in(void **state)
{
    static const char *const wrong[] = {"''",           "secre",       "secrets", "Secret", "'secret\\x00'",
                                        "<bytes 2000>", "admin secret"};
    struct crowd *crowd = *state;
    struct remote *client = crowd->admin;
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        expect(client, test_format("AUTH %s", wrong[i]), "error WRONGPASS");
    expect(client, "SET k v", "error NOAUTH");
    expect(client, "MULTI", "error NOAUTH");
    expect(client, "HELLO 3", "error NOAUTH");
    expect(client, "HELLO 3 AUTH default wrong", "error WRONGPASS");
    expect(client, "AUTH secret", "OK");
    expect(client, "AUTH wrong", "error WRONGPASS");
    expect(client, "DBSIZE", "0");
    expect(client, "RESET", "RESET");
    expect(client, "DBSIZE", "error NOAUTH");

    /* The limits before login end with it, also within one pipeline. */
    remote_queue_line(client, "HELLO 3 AUTH default secret");
    expect(client, "SADD s <ints 100> <bytes 20000>", "*");
    expect_next(client, "101");
    assert_null(strstr(node_log(crowd->node), "secret"));
}

static void limits_are_tight_before_login(void **state)
{
    struct remote **clients = ((struct crowd *)*state)->clients;
    post_bytes(clients[0], SLICE("*11\r\n"));
    expect_next(clients[0], "error Protocol error: unauthenticated multibulk length");
    expect_closed(clients[0]);
    post_bytes(clients[1], SLICE("*1\r\n$16385\r\n"));
    expect_next(clients[1], "error Protocol error: unauthenticated bulk length");
    expect_closed(clients[1]);
}

static void a_new_password_applies_to_new_connections(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "AUTH anything", "error without any password configured");
    expect(crowd->admin, "CONFIG SET requirepass secret", "OK");
    expect(crowd->clients[0], "PING", "PONG");
    struct remote *client = node_connect(crowd->node);
    expect(client, "PING", "error NOAUTH");
    remote_close(client);
}

static bool is_local(int family, const char *text)
{
    struct sockaddr_storage address = {.ss_family = (sa_family_t)family};
    void *host = family == AF_INET ? (void *)&((struct sockaddr_in *)&address)->sin_addr
                                   : (void *)&((struct sockaddr_in6 *)&address)->sin6_addr;
    assert_int_equal(inet_pton(family, text, host), 1);
    return address_is_local(&address);
}

static void only_loopback_counts_as_local(void **state)
{
    (void)state;
    assert_true(is_local(AF_INET, "127.0.0.1"));
    assert_true(is_local(AF_INET, "127.200.3.4"));
    assert_true(is_local(AF_INET6, "::1"));
    assert_false(is_local(AF_INET, "192.0.2.127"));
    assert_false(is_local(AF_INET, "128.0.0.1"));
    assert_false(is_local(AF_INET6, "2001:db8::1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crowd_test_with(only_the_exact_password_logs_in, WITH_PASSWORD),
        crowd_test_with(limits_are_tight_before_login, WITH_PASSWORD),
        crowd_test(a_new_password_applies_to_new_connections),
        cmocka_unit_test(only_loopback_counts_as_local),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
