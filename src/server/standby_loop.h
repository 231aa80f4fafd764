/* A thread that runs the event loop while the loop's own thread is stuck in a sync.
 *
 * Syncing on the loop's thread saves two wakeups, which is much of what a small write costs. But a sync
 * that was expected to be quick may take seconds. Whichever thread holds the data lock is the data thread:
 * the loop lets go of it for the sync, and if that lasts a few milliseconds the standby loop takes it. */
#pragma once

#include "base/status.h"

#include <stdbool.h>

struct standby_loop;

/* The caller holds the data lock from now on. `turn` returns false if there should be no more of them. */
MUST_USE enum status standby_loop_create(bool (*turn)(void *context), void *context,
                                         struct standby_loop **created, struct error *error);
void standby_loop_destroy(struct standby_loop *standby);

/* Readable when the data lock is wanted back, so a turn must not sleep without watching it. */
int standby_loop_fd(const struct standby_loop *standby);

/* Between these two the caller may touch nothing of the server, and afterwards anything may have changed. */
void standby_loop_leave(struct standby_loop *standby);
void standby_loop_return(struct standby_loop *standby);
