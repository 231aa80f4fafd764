/* maxmemory-clients: the bound on the sum of all clients' unread requests, queued commands and unsent
 * replies, which is lower while the process is short of memory. Adding them up takes a walk over the clients
 * that have buffers, so that is done only when they may have grown by a good part of it.
 */
#pragma once

#include "server/clients/connection.h"

/* Clients may have this much even if memory is short, as closing them would then not help. */
#define LEAST_BUDGET (2 * MIB)

enum {
    BUDGET_CHECKS = 16 /* walks while the buffers grow by the whole limit */
};

/* Whether the client, were it the only one, could have `size` more bytes. */
bool client_budget_allows(const struct client *client, size_t size);

/* Closes clients until the rest fit: those that have not logged in, then the largest, and last those that are
 * owed what they took from the store. */
void client_budget_enforce(struct server *server);

/* Call when bytes have been read from the client or a reply written to it, but not in the middle of one. May
 * close any client. */
static inline void client_budget_spend(struct client *client, uint64_t size)
{
    struct server *server = client->server;
    if (!client->closed)
        linked_list_append(&server->buffering, &client->buffering);
    uint64_t limit = server->settings.max_client_memory;
    uint64_t mebibytes_before = server->buffered_since_check / MIB;
    server->buffered_since_check += size;
    if ((limit && server->buffered_since_check > limit / BUDGET_CHECKS) ||
        (server->buffered_since_check / MIB != mebibytes_before &&
         memory_guard_room(server, MEMORY_FOR_BUFFERS) < 0))
        client_budget_enforce(server);
}
