/* What the loop does for all clients: lets them in, sends their output, and sees them out. */
#pragma once

#include "server/net/listeners.h"
#include "server/state/server_state.h"

/* Accepts a bounded number of connections. Returns whether more may be waiting. */
bool clients_accept(struct server *server, struct listeners *listeners);
/* Lets go of the output whose writes have become durable, and sends each client a bounded part of it. */
void clients_send(struct server *server);
/* Applies the idle timeout and the soft output limits, and takes spare memory from idle clients. */
void clients_sweep(struct server *server);
/* Frees closed clients. Only between turns. */
void clients_reap(struct server *server);
/* Call before the engine goes: no client's output refers to its pages afterwards. A client is closed if there
 * is no memory to copy its loans. */
void clients_end_loans(struct server *server);
