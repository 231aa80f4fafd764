/* A client whose reply waits for an event outside the keyspace, such as the end of a snapshot.
 *
 * Those with the same `finish` and `variant` form a queue, in which a later one must not be able to finish
 * before an earlier one. So each turn asks only the first of each queue, and whoever has timed out or hung
 * up. */
#pragma once

#include "server/state/server_state.h"

/* From a handler, which then returns without a reply. Only if `call->may_block`. A `timeout_ms` of 0
 * is for ever. */
void deferred_reply_begin(struct call *call, struct deferral deferral, int64_t timeout_ms);
/* Does nothing if the client has none. */
void deferred_reply_forget(struct client *client);

/* Returns when the next timeout is due on the steady clock, or INT64_MAX. */
int64_t deferred_reply_poll(struct server *server);

/* No client may have one. */
void deferred_reply_free(struct server *server);
