/* Changes to the deadlines of members and fields. */
#pragma once

#include "engine/keyspace/member_deadlines.h"

/* Gives members of the key one deadline, which has not passed; NO_DEADLINE takes theirs away. Members
 * that the key lacks are skipped. */
void engine_set_member_deadlines(struct transaction *transaction, struct slice key, int64_t deadline_ms,
                                 const struct slice *members, size_t count);

/* Removes members from a key of any of the three types. */
void engine_remove_members(struct transaction *transaction, struct slice key, const struct slice *members,
                           size_t count);
