/* Listeners and what is set on a connection. Everything stays on the loopback interface. */
#include "tests/support/servers.h"

#include <net/if.h>
#include <netdb.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Reserved for documentation. It is given to the loopback interface of this test's own network. */
#define OUTSIDE_ADDRESS "192.0.2.1"

static struct addrinfo *address_of(const char *host, int port)
{
    struct addrinfo *address;
    const struct addrinfo wanted = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    assert_int_equal(getaddrinfo(host, test_format("%d", port), &wanted, &address), 0);
    return address;
}

/* -1 if this machine lacks the address. */
static int socket_at(const char *host)
{
    struct addrinfo *address = address_of(host, 0);
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, address->ai_addr, address->ai_addrlen) != 0) {
        close(fd);
        fd = -1;
    }
    freeaddrinfo(address);
    return fd;
}

static struct remote *connect_to(int fd, const char *host, const struct instance *node)
{
    struct addrinfo *address = address_of(host, node->port);
    assert_int_equal(connect(fd, address->ai_addr, address->ai_addrlen), 0);
    freeaddrinfo(address);
    return remote_adopt(fd);
}

static void ipv6_is_served(void **state)
{
    (void)state;
    int fd = socket_at("::1");
    if (fd < 0)
        skip();
    struct instance *node = venn_start("--bind '127.0.0.1 ::1'");
    struct remote *client = connect_to(fd, "::1", node);
    assert_contains(response_text(ask(client, "CLIENT INFO")), " addr=[::1]:");
    remote_close(client);
    node_finish(node);
}

/* Counts the server's connections whose keep-alive timer runs, by the kernel's table. */
static int count_probed(const struct instance *node)
{
    FILE *table = fopen("/proc/net/tcp", "r");
    assert_non_null(table);
    const char *wanted = test_format(":%04X", node->port);
    char line[256], local[32], timer[32];
    int count = 0;
    while (fgets(line, sizeof line, table))
        count += sscanf(line, "%*s %31s %*s %*s %*s %31s", local, timer) == 2 && strstr(local, wanted) &&
                 strncmp(timer, "02:", 3) == 0;
    fclose(table);
    return count;
}

static void keep_alive_follows_its_setting(void **state)
{
    (void)state;
    struct instance *node = venn_start("--tcp-keepalive 0");
    struct remote *first = node_connect(node);
    expect(first, "CONFIG SET tcp-keepalive 60", "OK");
    WAIT_UNTIL(count_probed(node) == 0);
    struct remote *second = node_connect(node);
    expect(second, "PING", "PONG");
    WAIT_UNTIL(count_probed(node) == 1);
    remote_close(first);
    remote_close(second);
    node_finish(node);
}

/* Moves this process into a network with nothing but a loopback interface. */
static bool enter_own_network(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
        return false;
    const char *const maps[][2] = {{"/proc/self/setgroups", "deny"},
                                   {"/proc/self/uid_map", test_format("%u %u 1", user, user)},
                                   {"/proc/self/gid_map", test_format("%u %u 1", group, group)}};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        FILE *file = fopen(maps[i][0], "w");
        if (!file)
            return false;
        fputs(maps[i][1], file);
        if (fclose(file) != 0)
            return false;
    }
    struct addrinfo *outside = address_of(OUTSIDE_ADDRESS, 0);
    struct ifreq up = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    struct ifreq alias = {.ifr_name = "lo:1", .ifr_addr = *outside->ai_addr};
    freeaddrinfo(outside);
    int control = socket(AF_INET, SOCK_DGRAM, 0);
    bool ready = ioctl(control, SIOCSIFFLAGS, &up) == 0 && ioctl(control, SIOCSIFADDR, &alias) == 0;
    close(control);
    return ready;
}

static void only_a_password_lets_outsiders_in(void **state)
{
    (void)state;
    if (!enter_own_network())
        skip();
    struct instance *node = venn_start("");
    struct remote *outsider = connect_to(socket_at(OUTSIDE_ADDRESS), "127.0.0.1", node);
    expect_next(outsider, "error DENIED");
    expect_closed(outsider);
    remote_close(outsider);

    struct remote *local = node_connect(node);
    expect(local, "CONFIG SET requirepass secret", "OK");
    outsider = connect_to(socket_at(OUTSIDE_ADDRESS), "127.0.0.1", node);
    expect(outsider, "DBSIZE", "error NOAUTH");
    expect(outsider, "AUTH secret", "OK");
    expect(outsider, "DBSIZE", "0");
    remote_close(outsider);
    remote_close(local);
    node_finish(node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ipv6_is_served), cmocka_unit_test(keep_alive_follows_its_setting),
        cmocka_unit_test(only_a_password_lets_outsiders_in), /* last, as there is no way back */
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
