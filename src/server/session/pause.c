#include "server/session/pause.h"

#include "server/clients/connection.h"
#include "server/state/waiters.h"

static void move_all(struct linked_list *from, struct linked_list *to)
{
    for (struct link *link; (link = linked_list_pop(from));)
        linked_list_append(to, link);
}

/* Each is looked at again, as another pause may still hold it. Those who have been held again since the last
 * release came before those who have yet to be looked at. */
static void release_clients(struct pause *pause)
{
    move_all(&pause->released, &pause->held);
    move_all(&pause->held, &pause->released);
}

void pause_take_engine(struct server *server)
{
    struct pause *pause = &server->pause;
    pause->is_on = pause->mode != PAUSE_NONE || pause->is_servers_own;
    if (!server->engine)
        return;
    engine_set_paused(server->engine, pause->is_on);
    /* Blocked clients were passed over when their keys changed, or their time came. */
    for (unsigned database = 0; !pause->is_on && database < DATABASE_COUNT; database++)
        waiters_database_changed(server, database);
}

void pause_begin(struct server *server, enum pause_mode mode, int64_t duration_ms)
{
    struct pause *pause = &server->pause;
    if (server->now_ns >= pause_next_timer_ns(server))
        pause_end(server);
    pause->mode = MAX(pause->mode, mode);
    pause->ends_at_ns = MAX(pause->ends_at_ns, server_time_after(server, duration_ms));
    pause_take_engine(server);
}

void pause_end(struct server *server)
{
    struct pause *pause = &server->pause;
    if (pause->mode == PAUSE_NONE)
        return;
    pause->mode = PAUSE_NONE;
    pause->ends_at_ns = 0;
    release_clients(pause);
    pause_take_engine(server);
}

NOT_INLINED void pause_update(struct server *server)
{
    struct pause *pause = &server->pause;
    if (pause->is_servers_own != server->replication->pauses_writes) {
        pause->is_servers_own = server->replication->pauses_writes;
        release_clients(pause);
        pause_take_engine(server);
    }
    if (server->now_ns >= pause_next_timer_ns(server))
        pause_end(server);
}

static unsigned command_flags(struct client *client, const struct request *request)
{
    const struct command *command = request->entry->command;
    bool only_reads =
        command->declares_no_writes && command->declares_no_writes(client, request_args(request)[0]);
    return only_reads ? command->flags & ~(unsigned)MAY_WRITE : command->flags;
}

/* Those of all the commands that the request would run. */
static unsigned request_flags(struct client *client, const struct request *request)
{
    const struct block *block = &client->multi.block;
    unsigned flags = command_flags(client, request);
    for (size_t i = 0; (flags & RUNS_QUEUE) && i < block->count; i++)
        flags |= command_flags(client, block->requests[i]);
    return flags;
}

NOT_INLINED bool pause_covers(struct client *client, const struct request *request)
{
    const struct server *server = client->server;
    const struct pause *pause = &server->pause;
    /* What may run beside an overrunning script writes nothing, and is the only way to stop it. */
    if ((request->entry->command->flags & WHILE_PAUSED) || server->busy)
        return false;
    unsigned flags = request_flags(client, request);
    bool may_write = flags & (WRITES | MAY_WRITE);
    if (pause->is_servers_own && may_write)
        return true;
    /* It is refused at once, so that its client can look for the primary. */
    if ((flags & WRITES) && replication_is_replica(server->replication))
        return false;
    return pause->mode == PAUSE_ALL || (pause->mode == PAUSE_WRITES && (may_write || (flags & PUBLISHES)));
}

void pause_hold(struct client *client, const struct request *request)
{
    client_forget_work(client);
    if (client->state == CLIENT_BLOCKED)
        return;
    if (client->transport.hung_up) {
        client_leave(client);
        return;
    }
    client_suspend(client, request, CLIENT_PAUSED);
    linked_list_append(&client->server->pause.held, &client->paused);
}
