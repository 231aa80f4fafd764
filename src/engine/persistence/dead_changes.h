/* Finds the whole changes in a log that the data at its end does not depend on. Inside the engine only. */
#pragma once

#include "storage/recovery/log_eraser.h"

struct engine;

/* As dead_values_find, but it adds to the erasures. Any of the two kinds may be erased together. */
MUST_USE enum status dead_changes_find(const struct source *source, struct engine *scratch,
                                       struct erasures *erasures, struct error *error);
