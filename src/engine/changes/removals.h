/* What commands and expiry both do to an open edit. Each logs what it removes, and closes the edit. */
#pragma once

#include "engine/changes/edit.h"

/* Returns whether there was a key. */
bool edit_close_deleting(struct edit *edit);
/* The key must hold a set, a sorted set or a hash. */
void edit_close_removing(struct edit *edit, const struct slice *members, size_t count);
/* Likewise, all whose deadlines are up to the moment, in one step and a few bytes of log: for a full disk. */
void edit_close_removing_until(struct edit *edit, int64_t moment_ms);
