/* Copies what can still be read of a snapshot that has lost chunks. */
#pragma once

#include "engine/engine.h"
#include "storage/backup/history_range.h"

/* Fills an empty engine, and prints a line for each chunk that is lost and each key that is or may be
 * harmed. Fails only if the snapshot's root cannot be read. */
MUST_USE enum status rescue_snapshot(const struct history_range *range, const struct snapshot *snapshot,
                                     struct engine *engine, struct error *error);
