#include "base/clock.h"
#include "base/time_units.h"
#include "tests/support/program.h"
#include "tests/support/servers.h"
#include "tests/support/slow_disk.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_refused_in_one_line(struct outcome outcome, const char *words)
{
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, words);
    assert_string_equal(strchr(outcome.errors, '\n'), "\n");
}

static void says_in_one_line_why_it_cannot_start(void **state)
{
    const struct instance *node = ((struct served *)*state)->node;
    const char *server = test_built("venn-server");
    const char *unused = test_format("%s/data", test_directory());
    assert_refused_in_one_line(RUN(server, "--port", test_format("%d", node->port), "--dir", unused),
                               test_format("port %d: Address already in use", node->port));
    assert_int_not_equal(access(unused, F_OK), 0);

    const char *socket = test_format("%s/s", test_directory());
    const char *file = test_file("file", SLICE("mine"));
    assert_refused_in_one_line(RUN(server, "--port", "0", "--unixsocket", socket, "--dir", file), file);
    assert_refused_in_one_line(RUN(server, "--port", "0", "--unixsocket", socket, "--dir", node->directory),
                               node->directory);
    assert_refused_in_one_line(RUN(server, "--port", "0", "--unixsocket", file, "--dir", unused), file);
    assert_true(slice_equal(test_read(file), SLICE("mine")));
    assert_refused_in_one_line(RUN(server, "--port", "0", "--dir", unused), "nothing to listen on");
}

static void serves_a_unix_socket_and_replaces_only_a_stale_one(void **state)
{
    (void)state;
    const char *path = test_format("%s/s", test_directory());
    struct instance *node = venn_start(test_format("--unixsocket %s --unixsocketperm 660", path));
    node_crash(node);
    node_start(node);
    assert_refused_in_one_line(
        RUN(test_built("venn-server"), "--port", "0", "--unixsocket", path, "--dir", test_directory()),
        "Address already in use");
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & ACCESSPERMS, 0660);
    struct remote *client = remote_connect_unix(path);
    assert_non_null(client);
    assert_contains(response_text(ask(client, "CLIENT INFO")), " flags=U ");
    remote_close(client);
    node_finish(node);
    assert_int_not_equal(access(path, F_OK), 0);
}

static void takes_a_flag_and_its_value_in_one_argument(void **state)
{
    (void)state;
    struct served served = served_start("'--maxmemory 700mb' --save '--timeout 9'");
    expect(served.client, "CONFIG GET maxmemory timeout", "[maxmemory, '734003200', timeout, '9']");
    served_finish(served);
}

static void a_log_file_that_is_moved_or_removed_is_made_again(void **state)
{
    (void)state;
    const char *path = test_format("%s/log", test_directory()), *rotated = test_format("%s.1", path);
    struct served served = served_start(test_format("--logfile %s", path));
    assert_int_equal(rename(path, rotated), 0);
    expect(served.client, "EVAL 'redis.log(redis.LOG_WARNING, \"second\")' 0", "null");
    assert_null(strstr((const char *)test_read(rotated).data, "second"));
    assert_contains((const char *)test_read(path).data, "second");

    assert_int_equal(unlink(path), 0);
    assert_int_equal(kill(served.node->pid, SIGHUP), 0);
    WAIT_UNTIL(access(path, F_OK) == 0);
    expect(served.client, "PING", "PONG");
    served_finish(served);
    assert_contains((const char *)test_read(path).data, "Stopped");
}

static void says_what_an_ignored_directive_means_for_applications(void **state)
{
    (void)state;
    struct instance *node = venn_start("--notify-keyspace-events Ex --maxmemory-policy noeviction");
    assert_contains(node_log(node), "Ignoring notify-keyspace-events: no keyspace event");
    assert_contains(node_log(node), "Ignoring maxmemory-policy, which has no meaning here");
    node_finish(node);
}

static void a_long_load_answers_loading(void **state)
{
    (void)state;
    struct slow_disk disk;
    struct instance *node = venn_prepare("");
    slow_disk_attach(&disk, node, 0);
    slow_disk_hold(&disk);
    int64_t launched_ns = clock_steady_ns();
    instance_launch(node);
    struct remote *client;
    WAIT_UNTIL((client = remote_connect(node->port)) != NULL);
    expect(client, "DBSIZE", "error LOADING");
    /* For the first second, a client is kept waiting instead. */
    assert_true(clock_steady_ns() - launched_ns >= NS_PER_SECOND);
    expect(client, "PING", "error LOADING");
    expect(client, "SELECT 3", "OK");
    assert_int_equal(info_integer(client, "loading"), 1);
    slow_disk_release(&disk);
    expect_eventually(client, "SADD s a", "1");
    assert_contains(info_text(client, "db3"), "keys=1");
    remote_close(client);
    node_finish(node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(says_in_one_line_why_it_cannot_start),
        cmocka_unit_test(serves_a_unix_socket_and_replaces_only_a_stale_one),
        cmocka_unit_test(takes_a_flag_and_its_value_in_one_argument),
        cmocka_unit_test(a_log_file_that_is_moved_or_removed_is_made_again),
        cmocka_unit_test(says_what_an_ignored_directive_means_for_applications),
        cmocka_unit_test(a_long_load_answers_loading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
