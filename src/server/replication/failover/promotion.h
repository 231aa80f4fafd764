/* How a candidate becomes its group's primary: it surveys the members, fences a majority of them, catches up
 * from the one whose log is furthest ahead, and only then begins its timeline. */
#pragma once

#include "server/replication/state/replication_state.h"

/* Between transactions, on a server that does not serve or has no majority. Without a group it is promoted at
 * once. If a promotion is under way, that goes on under the new request. */
void promotion_begin(struct replication *replication, struct promotion_request request);
/* Gives up the one that is under way, if any. */
void promotion_cancel(struct replication *replication, const char *why);

/* Each turn, while the server has an engine. A primary that was fenced for a promotion that has come to
 * nothing begins one of its own here. */
void promotion_work(struct replication *replication);
