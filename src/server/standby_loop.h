/* A thread that runs the event loop while the loop's own thread is stuck in a sync.
 *
 * Syncing on the loop's thread saves two wakeups, which is much of what a small write costs. But a sync
 * that was expected to be quick may take seconds. Whoever holds the baton is the data thread: the loop
 * puts it down for the sync, and if that lasts a few milliseconds the understudy picks it up. */
#pragma once

#include "base/status.h"

#include <stdbool.h>

struct understudy;

/* The caller holds the baton from now on. `turn` returns false if there should be no more of them. */
MUST_USE enum status understudy_create(bool (*turn)(void *context), void *context,
                                       struct understudy **created, struct error *error);
void understudy_destroy(struct understudy *understudy);

/* Readable when the baton is wanted back, so a turn must not sleep without watching it. */
int understudy_fd(const struct understudy *understudy);

/* Between these two the caller may touch nothing of the server, and afterwards anything may have changed. */
void understudy_leave(struct understudy *understudy);
void understudy_return(struct understudy *understudy);
