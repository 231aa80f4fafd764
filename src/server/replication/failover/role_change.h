/* The moves between serving as a primary and following. Each is made between transactions. */
#pragma once

#include "server/replication/state/replication_state.h"

/* At a start, by the stored role. It saves the role. */
void role_change_start(struct replication *replication);

/* Stops taking writes and records, and hangs up on its replicas and its primary. Running jobs end first.
 * Replies that wait for replicas go on waiting: the next primary tells whether their writes have survived.
 * The caller saves the role, which also syncs the log. */
void role_change_stand_still(struct replication *replication);

/* These two save the role. */
void role_change_follow(struct replication *replication, const struct endpoint *primary);
/* Begins the timeline of that number, or the next one if it is 0. Unless it `keeps_group`, it goes on
 * alone. */
void role_change_promote(struct replication *replication, uint32_t timeline, bool keeps_group);
