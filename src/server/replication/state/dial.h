/* A connection to another server that is being made, by a background task. */
#pragma once

#include "server/replication/state/replication_state.h"
#include "server/replication/stream/wire.h"

struct dial;

struct dial *dial_start(struct replication *replication, const struct endpoint *target,
                        enum introduction_form form, int64_t timeout_ms);
/* STATUS_BUSY until it has ended. Then `*dial` is freed and NULL, and after a success `wire` is open. */
MUST_USE enum status dial_finish(struct replication *replication, struct dial **dial, struct wire *wire,
                                 struct error *error);
/* Does nothing to NULL, and leaves NULL. */
void dial_abandon(struct replication *replication, struct dial **dial);
/* Frees the abandoned ones that have ended or, if it may wait, all. */
void dials_collect(struct replication *replication, bool waits);
