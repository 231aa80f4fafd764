/* Finds the values in a log that the data at its end does not depend on. Inside the engine only. */
#pragma once

#include "storage/recovery/log_eraser.h"

struct engine;

/* Looks at the log after the source's newest snapshot. `scratch` is an engine without a store, whose
 * contents are replaced. `erasures` must be empty. */
MUST_USE enum status dead_values_find(const struct source *source, struct engine *scratch,
                                      struct erasures *erasures, struct error *error);
