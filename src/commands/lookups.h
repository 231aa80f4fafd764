/* The keys and members that the next few requests will look up, gathered so that their cache misses overlap.
 */
#pragma once

#include "commands/request.h"
#include "engine/engine.h"

enum {
    LOOKUPS_AT_ONCE = VALUE_PREFETCH_BATCH
};

/* Only `count` needs to be zeroed. */
struct lookups {
    size_t count;
    struct lookup_hint hints[2 * LOOKUPS_AT_ONCE];
};

/* Takes any request, but only the first keys of a long one. Returns whether there is room for another. */
bool lookups_add(struct lookups *lookups, const struct request *request);
void lookups_prefetch(const struct lookups *lookups, struct engine *engine, unsigned database);
