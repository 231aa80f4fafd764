/* Which clients are blocked on which keys, and until when. A change only marks its key as ready here, and
 * session/blocking.h serves the clients after the transaction. */
#pragma once

#include "server/state/server_state.h"

/* After a handler's call_block, and before the client is suspended. One that was blocked already keeps its
 * place and its timeout. */
void waiters_add(struct client *client, const struct wait *wait);
/* Forgets what the client waited for, if anything. Its state is the caller's to change. */
void waiters_remove(struct client *client);

/* These mark keys as ready. */
void waiters_key_changed(struct server *server, unsigned database, struct slice key);
void waiters_database_changed(struct server *server, unsigned database);
void waiters_wake_keys(struct client *client);
/* For a client whose time to try again has come. */
void waiters_retry_now(struct client *client);

/* When the next timeout or retry is due, on the steady clock, or INT64_MAX. */
int64_t waiters_next_timer_ns(const struct server *server);

/* No client may be blocked. */
void waiters_free(struct server *server);
