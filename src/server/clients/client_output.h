/* Writing to a client's output, within its limits. */
#pragma once

#include "server/clients/connection.h"

/* A long reply is made no further ahead of its reader than this. */
#define STREAM_WINDOW MIB

/* Brackets whatever is written to `client->reply` outside a handler. The bytes written since `begin`,
 * and all later ones, wait until `lsn` is durable. A client past its output limit is closed. */
uint64_t client_reply_begin(struct client *client);
void client_reply_end(struct client *client, uint64_t position, uint64_t lsn);

/* The `lend` of a client's reply, whose context is the client. */
bool client_lend(struct reply *reply, const struct value *string, size_t offset, size_t size);

/* Whether it is open and may have `size` more bytes of output. One that may not is closed. */
MUST_USE bool client_can_hold(struct client *client, size_t size);

const struct output_limit *client_output_limit(const struct client *client);
/* Logs and counts a client that is about to be closed for passing it. */
void client_note_past_limit(struct client *client);
void client_close_past_output_limit(struct client *client);
