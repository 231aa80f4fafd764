/* Keeps expired members out of sight where removing them may not be logged: on a replica, which waits
 * for its primary to do it, on a full disk and during a pause. Inside the engine only.
 *
 * The members move from the value to a side table, so every command sees an exact value with no code of
 * its own. Their deadlines stay where they are. Between changes, two things hold:
 *
 * 1. The masked members are the first by deadline.
 * 2. Some member is not masked, as an empty value would end the key.
 *
 * A change puts back only the members that it names. One that goes by ranks, or computes from the key, needs
 * them all. */
#pragma once

#include "engine/changes/change.h"
#include "engine/keyspace/database.h"

bool masked_members_exist(const struct database *database, struct slice key);

/* Masks what has expired for the transaction. False if that is the whole key, which is left as it is. */
bool masked_members_mask(struct transaction *transaction, struct slice key);

/* Puts back all of a key's, if it has any. */
void masked_members_restore(struct transaction *transaction, struct slice key);
/* In the transaction's database. */
void masked_members_restore_all(struct transaction *transaction);

/* Before an edit that removes these members and their deadlines: drops those that are masked. */
void masked_members_forget(struct transaction *transaction, struct slice key, const struct slice *members,
                           size_t count);
/* For an edit that removes all whose deadlines are up to the moment, and has not yet removed those deadlines.
 */
void masked_members_forget_until(struct transaction *transaction, struct slice key, int64_t moment_ms);

/* Replays a change, moving only the members that its row asks for. */
MUST_USE enum status masked_members_replay(struct transaction *replayer, struct change *change);

/* For a key that is deleted or renamed: takes its side value, which may be empty, and gives it to another. */
struct value masked_members_take(struct transaction *transaction, struct slice key);
void masked_members_put(struct transaction *transaction, struct slice key, struct value *masked);
