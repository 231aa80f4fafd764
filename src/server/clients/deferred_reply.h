/* A client whose reply waits for an event outside the keyspace, such as the end of a snapshot. */
#pragma once

#include "commands/call.h"

struct server;

/* Asked once a turn. If the event has come, or `timed_out` is set, it writes one reply to
 * `client->reply` and returns true. It is not called again for a client that has gone. */
typedef bool deferred_reply_finish(struct client *client, uint64_t token, bool timed_out);

/* From a handler, which then returns without a reply. Only if `call->may_block`. A `timeout_ms` of 0
 * is for ever. */
void deferred_reply_begin(struct call *call, deferred_reply_finish *finish, uint64_t token,
                          int64_t timeout_ms);

/* Returns when the next timeout is due on the steady clock, or INT64_MAX. */
int64_t deferred_reply_poll(struct server *server);
