/* Runs one command in a transaction that has begun, and counts it. */
#pragma once

#include "server/state/server_state.h"

/* Runs a script's command, whose entry is not NULL and whose arity fits, in the transaction of `outer`.
 * Its reply goes to `reply`, as does the error for a write that has to be refused. A SELECT changes the
 * database of both the transaction and the client: the caller puts them back. */
void execute_from_script(struct call *outer, const struct request *request, struct reply *reply);

/* Runs a command of a MULTI block, for which the block was admitted. `follows_read` says that an earlier one
 * was no plain write. False, having done nothing, if the command takes a job and `outer` may become one. */
MUST_USE bool execute_from_multi(struct call *outer, const struct request *request, bool follows_read);

/* Runs a request in a transaction that has begun, and was admitted if it writes. */
void execute_call(struct call *call, const struct request *request);
/* Answers one that was not admitted. */
void execute_refusal(struct call *call, const struct refusal *refusal);

/* The engine's host, whose context is the server. */
const char *execute_refuse_write(void *context, const struct cost *cost);

/* Counts a command that has run and shows it to SLOWLOG and MONITOR. `reply` is what it wrote. */
void execute_account(struct client *client, const struct request *request, struct slice reply,
                     int64_t duration_ns);

/* Counts the reply if it is an error, and returns whether it is. */
bool execute_count_if_error(struct server *server, struct slice reply);

static inline struct slice written_since(const struct reply *reply, size_t mark)
{
    size_t size = reply->out->size - mark;
    return slice_of(size ? reply->out->data + mark : NULL, size);
}
