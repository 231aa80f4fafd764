/* How a primary tells its replicas apart, and what it says of them. */
#include "server/replication/stream/protocol.h"
#include "tests/replication/group.h"
#include "tests/support/program.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

/* Stands for a replica that has been greeted. */
static struct remote *introduce(const struct served *primary, const char *arguments)
{
    struct remote *replica = node_connect(primary->node);
    post(replica, test_format("REPLICATE 3 %s", arguments));
    expect_bytes(replica, SLICE("+OK\r\n"));
    return replica;
}

static void expect_displaced(struct remote *replica)
{
    WAIT_UNTIL(remote_receive_bytes(replica, 1).size == 0);
    assert_true(replica->closed);
    remote_close(replica);
}

static void a_new_process_displaces_its_like_once(void **state)
{
    (void)state;
    struct served primary = served_start("--replica-timeout 600");
    struct remote *original = introduce(&primary, "7000 1 10 '' 0");
    struct remote *clone = introduce(&primary, "7001 1 11 '' 0");
    expect_displaced(original);
    struct remote *returned = introduce(&primary, "7000 1 10 '' 0");
    struct remote *reconnected = introduce(&primary, "7001 1 11 '' 0");
    expect_displaced(clone);
    expect(primary.client, "CLIENT KILL TYPE replica", "2");
    expect_displaced(returned);
    expect_displaced(reconnected);
    expect(primary.client, "REPLICATE 3 7000 1 12 a,port=1 0", "error Invalid replica host");
    expect(primary.client, "REPLICATE 3 7000 1", "error wrong number of arguments");
    served_finish(primary);
}

static void a_copied_directory_behind_the_same_address_is_another_replica(void **state)
{
    (void)state;
    struct served primary = served_start("--sync-replicas auto"), first = member_start_replica(&primary, "");
    member_await_link(&first);
    member_crash(&first);
    /* With no port of their own, they look alike to the primary. */
    const char *sockets[] = {test_format("%s/s", test_directory()), test_format("%s/s", test_directory())};
    struct instance *copy = venn_prepare("");
    RUN_OK("cp", "-aT", first.node->directory, copy->directory);
    member_await_info(&primary, "connected_slaves", "0");
    int64_t drops = info_integer(primary.client, "replicas_dropped");
    struct instance *nodes[] = {first.node, copy};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        phrase_split(&nodes[i]->flags, test_format("--port 0 --unixsocket %s", sockets[i]));
        instance_launch(nodes[i]);
        member_await_info(&primary, "replicas_in_step", test_format("%zu", i + 1));
    }
    expect(primary.client, "SET k v", "OK");
    expect(primary.client, "WAIT 2 0", "2");
    assert_int_equal(info_integer(primary.client, "replicas_dropped"), drops);
    node_finish(copy);
    served_finish(first);
    served_finish(primary);
}

/* Carries one connection in both directions until the replica has caught up, and then leaves it open and
 * silent, as a network that has lost the replica's machine does. */
static struct remote *follow_through_relay(struct served *replica, const struct served *primary)
{
    int port, listener = port_reserve(&port);
    assert_int_equal(listen(listener, 1), 0);
    expect(replica->client, test_format("REPLICAOF 127.0.0.1 %d", port), "OK");
    struct remote *upper = node_connect(primary->node);
    struct pollfd ends[] = {{upper->socket, POLLIN, 0}, {accept(listener, NULL, NULL), POLLIN, 0}};
    while (strcmp(info_text(replica->client, "master_link_status"), "up") != 0) {
        assert_true(poll(ends, COUNT_OF(ends), -1) > 0);
        bool downward = ends[0].revents;
        uint8_t bytes[4096];
        ssize_t size = read(ends[!downward].fd, bytes, sizeof bytes);
        assert_true(size > 0 && write(ends[downward].fd, bytes, (size_t)size) == size);
    }
    close(ends[1].fd);
    close(listener);
    return upper;
}

static void a_restarted_replica_counts_once_at_any_address(void **state)
{
    (void)state;
    struct served primary = served_start("--replica-timeout 600"), replica = served_start("");
    expect(primary.client, "SET k v", "OK");
    struct remote *lost = follow_through_relay(&replica, &primary);
    member_crash(&replica);
    struct served moved = {venn_prepare("--slave-announce-ip replica.example --slave-announce-port 7000"),
                           NULL};
    assert_int_equal(rename(replica.node->directory, moved.node->directory), 0);
    member_revive(&moved);
    member_follow(&moved, &primary);
    member_await_link(&moved);
    expect(primary.client, "WAIT 2 1", "1");
    assert_int_equal(info_integer(primary.client, "connected_slaves"), 1);

    assert_contains(info_text(primary.client, "slave0"), "ip=replica.example,port=7000,");
    expect(primary.client, "ROLE", "[master, 1, [[replica.example, '7000', '1']]]");
    expect(moved.client, "CONFIG SET replica-announce-ip '' replica-announced no", "OK");
    member_await_info(&primary, "slave0", "ip=127.0.0.1,port=7000,");
    assert_int_equal(info_integer(moved.client, "replica_announced"), 0);
    expect(moved.client, "CONFIG SET replica-announce-ip a,b", "error name or address");
    remote_close(lost);
    served_finish(moved);
    served_finish(replica);
    served_finish(primary);
}

static void a_replica_of_another_version_is_refused_by_name(void **state)
{
    (void)state;
    struct served primary = served_start("");
    expect(primary.client, "REPLICATE 1 7000", "error not 1, which is that of Venn 0.1.0");
    expect(primary.client, "GROUP MEET 4 7000", "error speaks version 3 of the stream, not 4");
    served_finish(primary);
}

/* A replica meets a primary that answers its introduction so, and must report that error. */
static void expect_refused_primary(struct slice answer, const char *message)
{
    int port, listener = port_reserve(&port);
    assert_int_equal(listen(listener, 1), 0);
    struct served replica = served_start(test_format("--replicaof 127.0.0.1 %d --replica-timeout 600", port));
    struct remote *accepted = remote_adopt(accept(listener, NULL, NULL));
    assert_int_equal(next_response(accepted)->count, 7);
    post_bytes(accepted, answer);
    member_await_info(&replica, "master_link_error", message);
    close(listener);
    remote_close(accepted);
    served_finish(replica);
}

static void a_primary_of_another_version_or_with_more_features_is_refused_by_name(void **state)
{
    (void)state;
    expect_refused_primary(SLICE("-ERR wrong number of arguments for 'replicate' command\r\n"),
                           "it is Venn 0.1.0");
    struct buffer answer = {0};
    buffer_append(&answer, SLICE("+OK\r\n"));
    frame_append(&answer,
                 &(struct stream_frame){FRAME_GREETING, .greeting = &(struct greeting){.features = 5}});
    expect_refused_primary(buffer_slice(&answer), "does not have (functions)");
    buffer_free(&answer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_process_displaces_its_like_once),
        cmocka_unit_test(a_copied_directory_behind_the_same_address_is_another_replica),
        cmocka_unit_test(a_restarted_replica_counts_once_at_any_address),
        cmocka_unit_test(a_replica_of_another_version_is_refused_by_name),
        cmocka_unit_test(a_primary_of_another_version_or_with_more_features_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
