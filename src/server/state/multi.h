/* MULTI blocks and WATCH. A block runs in one transaction, so it is one log record. */
#pragma once

#include "server/state/client.h"

/* Keeps a copy of the request for EXEC. False if the block would pass its size limit. */
MUST_USE bool multi_queue(struct client *client, const struct request *request);
void multi_unwatch(struct client *client);
/* Forgets the block and the watched keys. */
void multi_discard(struct client *client);
/* Does that in answer to an EXEC that cannot run. */
void multi_abort(struct client *client, const char *why);

/* Those of the block and the watched ones. */
void multi_visit_keys(const struct client *client, access_visitor *visit, void *context);

/* These only take notes. */
void multi_key_changed(struct server *server, unsigned database, struct slice key, bool expired);
void multi_database_changed(struct server *server, unsigned database);
