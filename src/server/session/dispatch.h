/* Runs requests: the checks that come before a handler, its transaction, and what follows it. */
#pragma once

#include "commands/call.h"
#include "server/session/client.h"

/* Runs, refuses or queues the next request of an active client, or suspends the client. `repeats` says
 * that another request for the same command follows at once. */
void dispatch_request(struct client *client, const struct request *request, bool repeats);

/* Tries the suspended request of a waiting or blocked client again. */
void dispatch_retry(struct client *client);

/* Runs a script's command, whose entry is not NULL and whose arity fits, in the transaction of `outer`.
 * Its reply goes to `reply`, as does the error for a write that has to be refused. A SELECT changes the
 * database of both the transaction and the client: the caller puts them back. */
void dispatch_from_script(struct call *outer, const struct request *request, struct reply *reply);

/* Runs a command of a MULTI block, for which the block has made all checks. `follows_read` says that an
 * earlier one was no plain write. */
void dispatch_from_multi(struct call *outer, const struct request *request, bool follows_read);

/* Runs a request in a transaction that has begun; a write is first checked and given room in the log. */
void dispatch_call(struct call *call, const struct request *request);

/* The error for a write that may not run now, or NULL. */
const char *dispatch_write_refusal(struct server *server, bool grows);

/* The most that a request's own arguments can add to the log. */
size_t dispatch_log_size(const struct request *request);

/* About what they can add to the data. */
size_t dispatch_memory_size(const struct request *request);

/* Counts a command that has run and shows it to SLOWLOG and MONITOR. `reply` is what it wrote. */
void dispatch_account(struct client *client, const struct request *request, struct slice reply,
                      int64_t duration_ns);

/* Between transactions: makes the change of role that the last one asked for, and serves the clients that it
 * woke. */
void dispatch_follow_up(struct server *server);
