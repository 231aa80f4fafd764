/* Hands a client's request to the engine's scheduler. */
#pragma once

#include "server/state/server_state.h"

/* Begins the server's transaction for it. Unless the verdict is to run or refuse it, the client is suspended
 * (a blocked one stays blocked), and follow_up hears of it again. That is also so for a blocking pop whose
 * client may have gone. */
enum verdict submit_request(struct client *client, const struct request *request);
