/* The keys and members that the next few requests will look up, gathered so that their cache misses overlap.
 */
#pragma once

#include "commands/call.h"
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

/* Takes any request, but only its first LOOKUPS_AT_ONCE keys. Returns whether there is room for another. */
bool lookups_add(struct lookups *lookups, const struct request *request);
void lookups_prefetch(const struct lookups *lookups, struct engine *engine, unsigned database);

/* For a handler whose arguments are all keys, to call before it looks up each. The first few were prefetched
 * with the request, unless that came from a script. */
static inline void lookups_prefetch_ahead(struct call *call, size_t index)
{
    if (index % LOOKUPS_AT_ONCE == 0 && (index > 0 || call->is_nested))
        transaction_prefetch(call->transaction, call->args + index,
                             MIN(call->count - index, LOOKUPS_AT_ONCE));
}
