/* The reply that ends a command. */
#pragma once

#include "server/clients/client_output.h"

/* In the place of client_reply_end: CLIENT REPLY may silence it, and the command's messages follow it. */
void client_answer(struct client *client, uint64_t position, uint64_t lsn);
