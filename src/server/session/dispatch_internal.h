/* Runs requests: the checks that come before a handler, its transaction, and its reply. */
#pragma once

#include "commands/call.h"
#include "server/state/client.h"

/* Runs, refuses or queues the next request of an active client, or suspends the client. `repeats` says
 * that another request for the same command follows at once. Call follow_up afterwards. */
void dispatch_request(struct client *client, const struct request *request, bool repeats);

/* Tries the suspended request of a waiting or blocked client again. */
void dispatch_retry(struct client *client);
/* For a client that pause_take has given. */
void dispatch_after_pause(struct client *client);
