/* The keys and members that the next few requests will look up, gathered so that their cache misses overlap.
 */
#pragma once

#include "commands/call.h"
#include "commands/request.h"
#include "engine/engine.h"

enum {
    LOOKUPS_AT_ONCE = VALUE_PREFETCH_BATCH
};

/* Prefetches for the first few of the requests, which may be of any kind, and returns for how many: at least
 * one. Of each it takes only the first LOOKUPS_AT_ONCE keys. */
size_t lookups_prefetch(struct engine *engine, unsigned database, struct request *const *requests,
                        size_t count);

/* For a handler whose arguments are all keys, to call before it looks up each. The first few were prefetched
 * with the request, unless that came from a script. */
static inline void lookups_prefetch_ahead(struct call *call, size_t index)
{
    if (index % LOOKUPS_AT_ONCE == 0 && (index > 0 || call->is_nested))
        transaction_prefetch(call->transaction, call->args + index,
                             MIN(call->count - index, LOOKUPS_AT_ONCE));
}
