/* Deadlines of the members of sets and sorted sets, and of the fields of hashes. A key that has some
 * has a companion sorted set of members by deadline; any other pays nothing. */
#pragma once

#include "engine/transaction.h"
#include "types/elements.h"

/* Exact in a double, and the limit that Redis has for fields. */
#define MEMBER_DEADLINE_MAX_MS (((int64_t)1 << 46) - 1)

enum {
    DEADLINE_WORK = 40 /* of changing one member and its deadline */
};

/* False only if no key has any. */
bool engine_has_member_deadlines(const struct engine *engine);

/* The companion, borrowed like any value that is read, with deadlines as scores. Empty if none. */
struct value transaction_member_deadlines(struct transaction *transaction, struct slice key);

/* NO_DEADLINE if it has none. */
int64_t transaction_member_deadline(struct transaction *transaction, struct slice key, struct slice member);

/* The same, in a companion that was already read. */
int64_t member_deadline_in(const struct value *deadlines, struct slice member);
