/* Replies that hold the only copy of what a command took from the store, as a pop's does.
 *
 * A client that passes its output limit is closed at once, unless such a reply is still unsent. Then it
 * lingers: nothing more of its input is run, and it is closed once it has had its replies. */
#pragma once

#include "server/state/client.h"

/* The `accept` of a client's reply, whose context is the client. */
bool handover_accept(struct reply *reply);

/* Whether a script may take anything: its result can still be sent. */
bool handover_is_open(const struct client *client);
/* For a script that has written, and so may have removed what it read: writes its result whatever the limit.
 */
void handover_force(struct client *client, struct slice result);

/* Call before each command of a MULTI block, with its flags. A block may read a key and then remove it, so
 * once a reply has been left out, a removal gets an error and must not run. */
MUST_USE bool handover_admit(struct client *client, struct reply *reply, unsigned flags, bool follows_read);
/* Call after each command of a MULTI block, whose reply began at `mark` within the limit. If it did not fit,
 * an error takes its place, so that the replies around it can still be sent. */
void handover_contain(struct client *client, struct reply *reply, size_t mark);

/* Call at the end of a command's reply, which began at `position`. Returns whether the client has passed its
 * limit. A reply that did not fit is taken out of the output. */
MUST_USE bool handover_end_answer(struct client *client, uint64_t position);

void handover_linger(struct client *client);
/* Throws a lingering client's input away. It may not read before it has sent all its pipeline, and closing a
 * socket with unread input would discard the output that the kernel holds. */
void handover_drain(struct client *client);
