/* Which clients are blocked on which keys, and until when. A change only marks its key as ready here, and
 * session/blocking.h serves the clients after the transaction.
 *
 * A key has a queue of waiters for each command. Whether a command blocks depends on its keys and on the
 * time, and not on its other arguments. So if the first of a queue must go on waiting, all must, and only
 * that one is tried. A time to try again belongs to the queue too. */
#pragma once

#include "server/state/server_state.h"

/* After a handler's call_block, and before the client is suspended. One that was blocked already keeps its
 * place and its timeout. */
void waiters_add(struct client *client, const struct command *command, const struct wait *wait);
/* Forgets what the client waited for, if anything. Its state is the caller's to change. */
void waiters_remove(struct client *client);

/* These mark keys as ready. */
void waiters_key_changed(struct server *server, unsigned database, struct slice key);
void waiters_database_changed(struct server *server, unsigned database);
void waiters_wake_keys(struct client *client);
/* Those whose time to try again has come. */
void waiters_wake_due(struct server *server);

/* Takes the next ready key, which the caller unpins, or returns NULL. */
struct subscribed_name *waiters_take_ready(struct server *server);
/* The earliest waiter that a value of this type may serve, or NULL. With `any_type`, the earliest of all. */
struct subscription *waiters_first(struct subscribed_name *key, enum value_type type, bool any_type);
/* For one that was tried and is still blocked: waiters_first passes over its queue until the key is taken
 * again. */
void waiters_pass_over(const struct subscription *waiter);

/* When the next timeout or retry is due, on the steady clock, or INT64_MAX. */
int64_t waiters_next_timer_ns(const struct server *server);

/* No client may be blocked. */
void waiters_free(struct server *server);
