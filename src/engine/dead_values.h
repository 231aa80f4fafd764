/* Finds the values in a log that the data at its end does not depend on. Inside the engine only. */
#pragma once

#include "storage/log_eraser.h"

struct engine;

/* Looks at the log after the source's newest generation. `scratch` is an engine without a store, whose
 * contents are replaced. The caller frees `*erasures`, which are in the log's order. */
MUST_USE enum status dead_values_find(const struct source *source, struct engine *scratch,
                                      struct erasure **erasures, size_t *count, struct error *error);
