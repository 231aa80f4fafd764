/* What CLIENT LIST and CLIENT INFO say of a connection. */
#pragma once

#include "server/state/client.h"

/* Appends one line. */
void client_describe(const struct client *client, struct buffer *out);
/* The server's own end of the connection. */
void client_describe_local_address(const struct client *client, char text[ADDRESS_SIZE]);
