/* Keeps expired members out of sight where removing them may not be logged: on a replica, which waits
 * for its primary to do it, and on a full disk. Inside the engine only.
 *
 * The members move from the value to a side table, so every command sees an exact value with no code of
 * its own. They move back before anything changes the key, or a logged operation reads it. Their
 * deadlines stay where they are, so the masked members are always the first by deadline. */
#pragma once

#include "engine/keyspace/database.h"

bool masked_members_exist(const struct database *database, struct slice key);

/* Masks what has expired for the transaction. False if that is the whole key, which is left as it is. */
bool masked_members_mask(struct transaction *transaction, struct slice key);

void masked_members_restore(struct transaction *transaction, struct slice key);
/* In the transaction's database. */
void masked_members_restore_all(struct transaction *transaction);
