#include "tests/replication/group.h"

#include "tests/support/holdings.h"

#include <inttypes.h>

struct served member_start_replica(const struct served *primary, const char *flags)
{
    return served_start(test_format("--replicaof 127.0.0.1 %d %s", primary->node->port, flags));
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

struct remote *member_post_write(struct served *primary, const char *line)
{
    int64_t lsn = info_integer(primary->client, "master_repl_offset");
    struct remote *writer = node_connect(primary->node);
    post(writer, line);
    WAIT_UNTIL(info_integer(primary->client, "master_repl_offset") > lsn);
    return writer;
}

struct remote *member_post_held_read(struct served *member, const char *line)
{
    struct remote *reader = node_connect(member->node);
    post(reader, line);
    expect_silence(reader, SILENCE_MS);
    return reader;
}

void expect_last(struct remote *client, const char *pattern)
{
    expect_next(client, pattern);
    remote_close(client);
}

void group_start(struct served *members, size_t count, const char *flags)
{
    members[0] = served_start(flags);
    for (size_t i = 1; i < count; i++)
        members[i] = member_start_replica(&members[0], flags);
    for (size_t i = 1; i < count; i++)
        member_await_link(&members[i]);
}

void group_finish(struct served *members, size_t count)
{
    /* Without a primary, none waits to leave its group. */
    for (size_t i = 0; i < count; i++)
        served_finish(members[i]);
}

void assert_same_data(struct served *primary, struct served *replica)
{
    member_await_link(replica);
    WAIT_UNTIL(info_integer(replica->client, "master_repl_offset") ==
               info_integer(primary->client, "master_repl_offset"));
    struct buffer expected = {0}, found = {0};
    holdings_describe(primary->client, &expected);
    holdings_describe(replica->client, &found);
    holdings_expect_equal(&expected, &found);
}
