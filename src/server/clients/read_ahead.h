/* Finds out whether a client that waits for an element is still there, so that none is popped for nobody.
 *
 * A close travels behind all that was sent before it, and cannot arrive while that fills the socket. So the
 * input behind a blocking command is read and kept, and no element is taken while it is still pouring in. */
#pragma once

#include "server/state/client.h"

/* Gives a suspended client one read, if it waits in a blocking command, and puts it in the server's `ready`
 * if there may be more. A blocked one that passes client-query-buffer-limit is closed. */
void read_ahead(struct client *client);

/* Moves up to `size` of the kept bytes to `target`, and returns how many. */
size_t read_ahead_take(struct client *client, uint8_t *target, size_t size);

enum presence {
    CLIENT_PRESENT,
    CLIENT_GONE,
    CLIENT_STILL_SENDING, /* ask again at `input.pouring_until_ns` */
};

/* Asks the kernel, so it knows of a close that the loop has not heard of yet. */
enum presence read_ahead_check(struct client *client);
