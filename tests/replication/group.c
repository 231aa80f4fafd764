#include "tests/replication/group.h"

#include <inttypes.h>

struct served member_start(const char *flags)
{
    struct instance *node = venn_start(flags);
    return (struct served){node, node_connect(node)};
}

struct served member_start_replica(const struct served *primary, const char *flags)
{
    return member_start(test_format("--replicaof 127.0.0.1 %d %s", primary->node->port, flags));
}

void member_finish(struct served *member)
{
    remote_close(member->client);
    node_finish(member->node);
}

void member_crash(struct served *member)
{
    node_crash(member->node);
    remote_close(member->client);
    member->client = NULL;
}

void member_revive(struct served *member)
{
    instance_launch(member->node);
    WAIT_UNTIL((member->client = remote_connect(member->node->port)) != NULL);
    member_await_info(member, "loading", "0");
}

void member_follow(struct served *replica, const struct served *primary)
{
    expect(replica->client, test_format("REPLICAOF 127.0.0.1 %d", primary->node->port), "OK");
}

static bool info_holds(struct served *member, const char *field, const char *part)
{
    struct slice value;
    return response_info_field(ask(member->client, "INFO"), field, &value) &&
           memmem(value.data, value.size, part, strlen(part));
}

void member_await_info(struct served *member, const char *field, const char *part)
{
    WAIT_UNTIL(info_holds(member, field, part));
}

void member_await_link(struct served *replica)
{
    member_await_info(replica, "master_link_status", "up");
}

static void assert_same_answer(struct served *primary, struct served *replica, const char *line, size_t run)
{
    struct response *expected = ask(primary->client, "%s", line), *found = ask(replica->client, "%s", line);
    assert_int_not_equal(expected->kind, RESPONSE_ERROR);
    if (run > 0) {
        response_sort(expected, run);
        response_sort(found, run);
    }
    if (response_compare(expected, found) != 0)
        FAIL("the replica answers %s differently", line);
}

static void assert_same_key(struct served *primary, struct served *replica, const char *key)
{
    static const struct {
        const char *type, *command, *arguments;
        size_t unordered_run;
    } readers[] = {{"string", "GET", "", 0},
                   {"list", "LRANGE", "0 -1", 0},
                   {"set", "SMEMBERS", "", 1},
                   {"zset", "ZRANGE", "0 -1 WITHSCORES", 0},
                   {"hash", "HGETALL", "", 2}};
    const char *type = test_format("%s", response_text(ask(primary->client, "TYPE %s", key)));
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (strcmp(type, readers[i].type) == 0)
            assert_same_answer(primary, replica,
                               test_format("%s %s %s", readers[i].command, key, readers[i].arguments),
                               readers[i].unordered_run);
    assert_same_answer(primary, replica, test_format("PEXPIRETIME %s", key), 0);
}

void assert_same_data(struct served *primary, struct served *replica)
{
    member_await_link(replica);
    WAIT_UNTIL(info_integer(replica->client, "master_repl_offset") ==
               info_integer(primary->client, "master_repl_offset"));
    assert_same_answer(primary, replica, "KEYS *", 1);
    struct remote *lister = node_connect(primary->node);
    const struct response *keys = ask(lister, "KEYS *");
    for (size_t i = 0; i < keys->count; i++)
        assert_same_key(primary, replica, response_text(&keys->items[i]));
    remote_close(lister);
}
