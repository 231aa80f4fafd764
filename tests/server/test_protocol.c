#include "tests/server/crowd.h"

#include "base/random.h"

#include <sys/socket.h>

static void takes_inline_commands_with_quotes(void **state)
{
    struct remote *client = served_afresh(state);
    post_bytes(
        client,
        SLICE("\r\n\n*0\r\n*-5\r\npInG\n  ECHO \"a b\\x41\\n\\\"\"  \r\nECHO 'it\\'s \\n'\r\nECHO \"\"\r\n"));
    expect_bytes(client, SLICE("+PONG\r\n$6\r\na bA\n\"\r\n$7\r\nit's \\n\r\n$0\r\n\r\n"));
}

static void takes_a_pipeline_cut_anywhere(void **state)
{
    struct remote *client = served_afresh(state);
    struct random random = random_seeded(test_seed());
    struct buffer requests = {0}, replies = {0};
    for (int i = 0; i < 2000; i++) {
        int size = 1 + (int)random_below(&random, i % 100 ? 40 : 50000);
        buffer_printf(&requests, i % 3 ? "*2\r\n$4\r\nECHO\r\n$%2$d\r\n%1$.*2$d\r\n" : "ECHO %1$.*2$d\r\n",
                      i % 10, size);
        buffer_printf(&replies, "$%d\r\n%.*d\r\n", size, size, i % 10);
    }
    for (size_t at = 0, size; at < requests.size; at += size) {
        size = 1 + random_below(&random, random_below(&random, 50) ? 30 : 20000);
        post_bytes(client, slice_of(requests.data + at, MIN(size, requests.size - at)));
    }
    expect_bytes(client, buffer_slice(&replies));
    buffer_free(&requests);
    buffer_free(&replies);
}

static void a_malformed_request_closes_only_its_connection(void **state)
{
    static const struct {
        const char *bytes, *error;
    } cases[] = {
        {"*x\r\n", "invalid multibulk length"},
        {"*3000000000\r\n", "invalid multibulk length"},
        {"*01\r\n", "invalid multibulk length"},
        {"*111111111111111111111111111111111111111111", "invalid multibulk length"},
        {"*1\r\nPING\r\n", "expected '$', got 'P'"},
        {"*1\r\n$-1\r\n", "invalid bulk length"},
        {"*1\r\n$536870913\r\n", "invalid bulk length"},
        {"*1\r\n$3\r\nPING\r\n", "invalid CRLF in request"},
        {"ECHO \"a\r\n", "unbalanced quotes in request"},
        {"ECHO 'a'b\r\n", "unbalanced quotes in request"},
    };
    struct remote *bystander = served_afresh(state);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct remote *client = node_connect(((struct served *)*state)->node);
        post_bytes(client, slice_of_text(test_format("INCR before\r\n%s", cases[i].bytes)));
        expect_bytes(
            client, slice_of_text(test_format(":%zu\r\n-ERR Protocol error: %s\r\n", i + 1, cases[i].error)));
        expect_closed(client);
        remote_close(client);
    }
    expect(bystander, "PING", "PONG");
}

static void an_http_request_runs_nothing(void **state)
{
    static const char *const starts[] = {"POST / HTTP/1.1", "PUT /a HTTP/1.0",    "GET / HTTP/1.1",
                                         "SET /a HTTP/1.1", "OPTIONS * HTTP/1.1", "Host: localhost"};
    struct remote *bystander = served_afresh(state);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct remote *client = node_connect(((struct served *)*state)->node);
        post_bytes(client, slice_of_text(test_format("%s\r\n\r\nSET owned 1\r\n", starts[i])));
        expect_closed(client);
        remote_close(client);
    }
    expect(bystander, "DBSIZE", "0");
    post_bytes(bystander, SLICE("SET protocol HTTP/1.1\r\n"));
    expect_next(bystander, "OK");
}

static void names_unknown_commands_and_wrong_arities(void **state)
{
    struct remote *client = served_afresh(state);
    post(client, "NOPE a 'b\\r\\nc'");
    expect_bytes(client, SLICE("-ERR unknown command 'NOPE', with args beginning with: 'a' 'b  c' \r\n"));
    expect(client, "client nope", "error ERR unknown subcommand 'nope'. Try CLIENT HELP.");
    expect(client, "CLIENT", "error wrong number of arguments for 'client' command");
    expect(client, "CLIENT ID 1", "error wrong number of arguments for 'client|id' command");
    expect(client, "PING a b", "error wrong number of arguments for 'ping' command");
    expect(client, "'PING\\x00'", "error unknown command");
    expect(client, "''", "error unknown command");
    assert_in_range(ask(client, "<bytes 5000> <bytes 5000> <bytes 5000>")->text.size, 256, 400);
}

static void answers_a_client_that_has_stopped_sending(void **state)
{
    struct remote *client = served_afresh(state);
    post_bytes(client, SLICE("SET k v\r\nGET k\r\nGET unfinished"));
    assert_int_equal(shutdown(client->socket, SHUT_WR), 0);
    expect_bytes(client, SLICE("+OK\r\n$1\r\nv\r\n"));
    expect_closed(client);
}

static void runs_nothing_after_quit(void **state)
{
    struct remote *client = served_afresh(state);
    post_bytes(client, SLICE("SET a 1\r\nQUIT\r\nSET b 1\r\n"));
    expect_bytes(client, SLICE("+OK\r\n+OK\r\n"));
    expect_closed(client);
    client = node_connect(((struct served *)*state)->node);
    expect(client, "KEYS *", "[a]");
    remote_close(client);
}

static void hello_switches_the_protocol_and_reset_undoes_it(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "HELLO 4", "error NOPROTO");
    expect(client, "HELLO x", "error Protocol version is not an integer");
    expect(client, "HELLO 3 SETNAME", "error Syntax error in HELLO option 'SETNAME'");
    expect(client, "HELLO 3 SETNAME me",
           "{server: redis, version: '7.2.0', proto: 3, id: *, mode: standalone, role: master, modules: []}");
    expect(client, "SELECT 16", "error DB index is out of range");
    expect(client, "SELECT 15", "OK");
    expect(client, "SET k v", "OK");
    post_bytes(client, SLICE("GET none\r\nCLIENT GETNAME\r\nMULTI\r\nRESET\r\nGET k\r\nCLIENT GETNAME\r\n"));
    expect_bytes(client, SLICE("_\r\n$2\r\nme\r\n+OK\r\n+RESET\r\n$-1\r\n$-1\r\n"));
}

static void client_reply_silences_replies(void **state)
{
    struct remote *client = served_afresh(state);
    post_bytes(client, SLICE("CLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\nCLIENT REPLY OFF\r\nINCR n\r\nNOPE\r\n"
                             "CLIENT REPLY SKIP\r\nPING\r\nPING\r\nCLIENT REPLY ON\r\nINCR n\r\n"));
    expect_bytes(client, SLICE(":2\r\n+OK\r\n:4\r\n"));
}

static void lists_and_kills_clients(void **state)
{
    struct crowd *crowd = *state;
    struct remote *admin = crowd->admin, **clients = crowd->clients;
    expect(clients[0], "CLIENT SETNAME 'a b'", "error cannot contain spaces");
    expect(clients[0], "CLIENT SETNAME worker", "OK");
    expect(clients[0], "CLIENT SETINFO LIB-NAME mine", "OK");
    expect(clients[0], "CLIENT SETINFO colour red", "error Unrecognized option 'colour'");
    long long id = ask_integer(clients[0], "CLIENT ID");
    const char *line = response_text(ask(admin, "CLIENT LIST ID %lld", id));
    assert_contains(line, " name=worker age=");
    assert_contains(line, " cmd=client|id user=default redir=-1 resp=2 lib-name=mine lib-ver=\n");
    expect(admin, test_format("CLIENT KILL ID %lld", id), "1");
    expect_closed(clients[0]);
    expect(admin, "CLIENT KILL 127.0.0.1:1", "error No such client");

    /* As Sentinel does it. */
    expect(clients[1], "SUBSCRIBE news", "[subscribe, news, 1]");
    assert_contains(response_text(ask(admin, "CLIENT LIST TYPE pubsub")), " flags=P db=0 sub=1 ");
    expect(admin, "MULTI", "OK");
    expect(admin, "CLIENT KILL TYPE normal", "QUEUED");
    expect(admin, "CLIENT KILL TYPE pubsub", "QUEUED");
    expect(admin, "EXEC", test_format("[%d, 1]", CROWD_SIZE - 2));
    expect_closed(clients[1]);
    expect(admin, "CLIENT KILL SKIPME no", "1");
    expect_closed(admin);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_inline_commands_with_quotes),
        cmocka_unit_test(takes_a_pipeline_cut_anywhere),
        cmocka_unit_test(a_malformed_request_closes_only_its_connection),
        cmocka_unit_test(an_http_request_runs_nothing),
        cmocka_unit_test(names_unknown_commands_and_wrong_arities),
        cmocka_unit_test(answers_a_client_that_has_stopped_sending),
        cmocka_unit_test(runs_nothing_after_quit),
        cmocka_unit_test(hello_switches_the_protocol_and_reset_undoes_it),
        cmocka_unit_test(client_reply_silences_replies),
    };
    const struct CMUnitTest crowded[] = {crowd_test(lists_and_kills_clients)};
    return cmocka_run_group_tests(tests, served_setup, served_teardown) +
           cmocka_run_group_tests(crowded, NULL, NULL);
}
