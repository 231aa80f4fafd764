/* What CLIENT LIST and CLIENT INFO say of a connection. */
#pragma once

#include "server/state/client.h"

/* Appends one line. */
void client_describe(struct client *client, struct buffer *out);
/* The server's own end of the connection. */
const char *client_local_address(struct client *client);
