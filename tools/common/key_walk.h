/* Visits every key of an engine that has no store. */
#pragma once

#include "engine/engine.h"

/* The transaction is at the key's database. The visitor may read and change this key with it, which ends
 * the view, but adds no key. Any status but STATUS_OK ends the walk and is returned. */
typedef enum status key_walker(void *context, struct transaction *transaction, struct slice key,
                               const struct key_info *info, struct error *error);

/* By database, and within one in no order. With `now_ms` 0 nothing has expired; otherwise what has is
 * removed on the way, and not visited. */
MUST_USE enum status key_walk(struct engine *engine, int64_t now_ms, key_walker *visit, void *context,
                              struct error *error);
