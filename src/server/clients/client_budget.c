#include "server/clients/client_budget.h"

#include "base/log.h"

bool client_budget_allows(const struct client *client, size_t size)
{
    uint64_t limit = client->server->settings.max_client_memory;
    return !limit || client->spared || client_buffered_size(client) + size <= limit;
}

static uint64_t open_clients_size(const struct server *server)
{
    uint64_t size = 0;
    for (struct link *link = server->buffering.first; link; link = link->next)
        size += client_buffered_size(CONTAINER_OF(link, struct client, buffering));
    return size;
}

static bool goes_before(const struct client *a, const struct client *b)
{
    if (client_needs_login(a) != client_needs_login(b))
        return client_needs_login(a);
    if (client_is_owed(a) != client_is_owed(b))
        return client_is_owed(b);
    return client_buffered_size(a) > client_buffered_size(b);
}

static struct client *choose_victim(const struct server *server)
{
    struct client *victim = NULL;
    for (struct link *link = server->buffering.first; link; link = link->next) {
        struct client *client = CONTAINER_OF(link, struct client, buffering);
        if (!client->spared && client_buffered_size(client) > 0 && (!victim || goes_before(client, victim)))
            victim = client;
    }
    return victim;
}

/* A closed client's output is otherwise freed a little each turn, and one turn can fill many clients'. */
static void free_closed_output(struct server *server, uint64_t room)
{
    for (struct link *link = server->dying.first; link; link = link->next) {
        struct client *client = CONTAINER_OF(link, struct client, sending);
        if (output_unsent(&client->output) <= room)
            room -= output_unsent(&client->output);
        else if (client != server->running)
            while (!output_discard(&client->output))
                continue;
    }
}

void client_budget_enforce(struct server *server)
{
    uint64_t setting = server->settings.max_client_memory, size = open_clients_size(server);
    int64_t room = (int64_t)size + memory_guard_room(server, MEMORY_FOR_BUFFERS);
    uint64_t limit = MIN((uint64_t)MAX(room, (int64_t)LEAST_BUDGET), setting ? setting : UINT64_MAX);
    server->buffered_since_check = 0;
    server->counters.client_visits += server->buffering.count;
    for (struct client *victim; size > limit && (victim = choose_victim(server));) {
        log_warning("Closed the connection from %s: clients' buffers passed %s", victim->address,
                    limit == setting ? "maxmemory-clients" : "the memory that is left");
        size -= client_buffered_size(victim);
        server->counters.evicted_clients++;
        client_close(victim);
    }
    free_closed_output(server, limit - MIN(size, limit));
}
