#include "tests/server/crowd.h"

#include "base/memory.h"

static struct remote *connect_and_greet(struct instance *node)
{
    struct remote *client = node_connect(node);
    expect(client, "PING", "*");
    return client;
}

struct crowd *crowd_gather(struct instance *node)
{
    struct crowd *crowd = memory_zeroed(1, sizeof *crowd);
    crowd->node = node;
    crowd->admin = connect_and_greet(node);
    for (size_t i = 0; i < CROWD_SIZE; i++)
        crowd->clients[i] = connect_and_greet(node);
    /* A new store's first write may wait for its log to be made, and be passed by the next. This one changes
     * nothing. */
    expect(crowd->admin, "RPUSHX missing element", "*");
    return crowd;
}

struct crowd *crowd_on_slow_disk(struct slow_disk *disk)
{
    struct instance *node = venn_prepare("");
    slow_disk_attach(disk, node, 0);
    node_start(node);
    return crowd_gather(node);
}

int crowd_setup(void **state)
{
    *state = crowd_gather(venn_start(*state ? *state : ""));
    return 0;
}

int crowd_teardown(void **state)
{
    struct crowd *crowd = *state;
    /* The clients are still there, in whatever state the test left them: the server must stop cleanly. */
    node_finish(crowd->node);
    remote_close(crowd->admin);
    for (size_t i = 0; i < CROWD_SIZE; i++)
        remote_close(crowd->clients[i]);
    memory_free(crowd);
    return 0;
}

void crowd_hang_up(struct crowd *crowd, size_t index)
{
    remote_close(crowd->clients[index]);
    crowd->clients[index] = NULL;
}

/* A client that has just been served may still be listed as ready, by the server or by epoll, and would be
 * read out of turn. The first PING may itself be read that way. The second needs a new poll. */
void crowd_freeze(struct crowd *crowd)
{
    expect(crowd->admin, "PING", "PONG");
    expect(crowd->admin, "PING", "PONG");
    node_freeze(crowd->node);
}

void crowd_thaw(struct crowd *crowd)
{
    node_thaw(crowd->node);
}

void crowd_block(struct crowd *crowd, size_t index, const char *line)
{
    int64_t before = info_integer(crowd->admin, "blocked_clients");
    post(crowd->clients[index], line);
    WAIT_UNTIL(info_integer(crowd->admin, "blocked_clients") == before + 1);
}
