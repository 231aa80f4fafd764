/* Pauses: that of CLIENT PAUSE, and the server's own, which lasts while replication's `pauses_writes` is set.
 *
 * A request is held before it has changed anything, and is checked again from the start when it is let go.
 * During either pause the engine logs nothing of its own accord. */
#pragma once

#include "server/replication/replication.h"

/* CLIENT PAUSE. If one is in force already, the later end and the stricter mode count. */
void pause_begin(struct server *server, enum pause_mode mode, int64_t duration_ms);
/* CLIENT UNPAUSE, which leaves the server's own pause alone. */
void pause_end(struct server *server);

/* Between requests: puts into effect what has begun or ended. */
void pause_update(struct server *server);
/* Each time that the server has taken an engine into service. */
void pause_take_engine(struct server *server);

/* False if pause_update has nothing to do. */
static inline bool pause_needs_update(const struct server *server)
{
    return server->pause.is_on || server->replication->pauses_writes;
}

bool pause_covers(struct client *client, const struct request *request);

/* Whether the request, which has an entry and the right arity, must wait. */
static inline bool pause_holds(struct client *client, const struct request *request)
{
    return client->server->pause.is_on && pause_covers(client, request);
}

/* Makes it wait. A blocked client stays blocked, and keeps its place and its timeout. */
void pause_hold(struct client *client, const struct request *request);

/* NULL, or the earliest client whose request is to be dispatched again. */
static inline struct client *pause_take(struct server *server)
{
    struct linked_list *released = &server->pause.released;
    return released->count > 0 ? CONTAINER_OF(linked_list_pop(released), struct client, paused) : NULL;
}

/* When CLIENT PAUSE runs out, on the steady clock, or INT64_MAX. */
static inline int64_t pause_next_timer_ns(const struct server *server)
{
    return server->pause.mode == PAUSE_NONE ? INT64_MAX : server->pause.ends_at_ns;
}
