/* A store is *stuck* when its disk is too full for the snapshot that would let its log be removed. Inside the
 * engine only. */
#pragma once

#include "engine/engine.h"

/* For an engine that was just opened: the free space that it needs, or 0 unless it is stuck and its log is
 * large enough to give that. */
uint64_t stuck_store_need(struct engine *engine);

/* For an engine that is loaded: the free space that a snapshot needs to be sure, or 0 if `room` is enough. */
uint64_t stuck_store_lacked_room(struct engine *engine, uint64_t room);

/* With the store closed: erases from its log what was overwritten later, until that much is free. A failure
 * loses nothing, and the store opens as before. */
MUST_USE enum status stuck_store_make_room(const struct engine_options *options, uint64_t need,
                                           struct error *error);
