/* FAILOVER: a primary pauses its writers, waits until a replica has all of its log, and asks that one to
 * promote itself. It does the same for a candidate that asks. */
#pragma once

#include "server/replication/primary/replica_link.h"

/* The replica that clients reach at that address, or NULL. */
const struct replica_link *switchover_find(const struct replication *replication,
                                           const struct endpoint *address);
/* Whether any replica could take over, for that `target` of switchover_begin. */
bool switchover_has_choice(const struct replication *replication, const struct endpoint *target);

/* With no host in `target`, the first promotable replica that has all of the log takes over. A `timeout_ms`
 * of 0 is for ever. When it runs out the switchover ends, unless it `is_forced`. */
void switchover_begin(struct replication *replication, const struct endpoint *target, int64_t timeout_ms,
                      bool is_forced);
void switchover_abort(struct replication *replication, const char *why);
/* Each turn, while the server has an engine. */
void switchover_work(struct replication *replication);
