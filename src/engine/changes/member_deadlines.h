/* Deadlines of the members of sets and sorted sets, and of the fields of hashes. A key that has some
 * has a companion sorted set of members by deadline; any other pays nothing. */
#pragma once

#include "engine/transaction.h"
#include "types/elements.h"

/* Exact in a double, and the limit that Redis has for fields. */
#define MEMBER_DEADLINE_MAX_MS (((int64_t)1 << 46) - 1)

/* The companion, borrowed like any value that is read, with deadlines as scores. Empty if none. */
struct value transaction_member_deadlines(struct transaction *transaction, struct slice key);

/* NO_DEADLINE if it has none. */
int64_t transaction_member_deadline(struct transaction *transaction, struct slice key, struct slice member);

/* The same, in a companion that was already read. */
int64_t member_deadline_in(const struct value *deadlines, struct slice member);

/* Gives members of the key one deadline, which has not passed; NO_DEADLINE takes theirs away. Members
 * that the key lacks are skipped. */
void engine_set_member_deadlines(struct transaction *transaction, struct slice key, int64_t deadline_ms,
                                 const struct slice *members, size_t count);

/* Removes members from a key of any of the three types. */
void engine_remove_members(struct transaction *transaction, struct slice key, const struct slice *members,
                           size_t count);
