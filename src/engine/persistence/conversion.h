/* Turns a data directory of Venn 0.1.0 into one of format 2, while it is opened. Inside the engine only.
 *
 * Loading has converted the data in memory. What is left is to store it: one snapshot beside the old ones,
 * and then the mark in the control file. Until that snapshot is durable, the directory is a whole store of
 * 0.1.0. No record is logged before the mark is durable. */
#pragma once

#include "engine/engine.h"

/* The store's `check_room`. STATUS_NO_SPACE leaves the room that would do in the engine's `lacked_room`. */
MUST_USE enum status conversion_check_room(void *engine, uint64_t room, struct error *error);

/* For an engine whose store was just opened, of whatever format. Waits for the disk. */
MUST_USE enum status conversion_finish(struct engine *engine, const char *directory, struct error *error);
