/* The states of one client, and reading from it. What the loop must do for it next, it finds in the server's
 * lists: `ready`, `sending` and `dying`. */
#pragma once

#include "server/state/server_state.h"

/* Gives a new client its id, and puts it among the open ones. */
void client_enlist(struct client *client);
/* NULL unless that client is open. */
struct client *client_find(struct server *server, uint64_t id);

/* Takes the events that the poller gave for it. */
void client_notice(struct client *client, uint32_t events);
/* Reads from its transport once, and returns how much. May close the client. */
size_t client_receive(struct client *client, uint8_t *target, size_t room);
void client_queue_for_sending(struct client *client);

/* Keeps a copy of the request that the client cannot go on from yet. */
void client_suspend(struct client *client, const struct request *request, enum client_state state);
/* Lets it go on with its input. */
void client_resume(struct client *client);

/* Runs nothing more, and closes once the output is sent. */
void client_leave(struct client *client);
/* Drops the connection and its unsent output. The struct stays valid for the rest of the turn. */
void client_close(struct client *client);
/* Like client_close, but the connection stays open and is the caller's, who must watch it anew. */
struct transport client_surrender(struct client *client);

bool client_needs_login(const struct client *client);
