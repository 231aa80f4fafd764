/* Keys that a MULTI block makes and deletes again, as one does to page through an intersection. A block that
 * writes no others needs no record. So a replay need not repeat it, and the keys that it reads may change
 * meanwhile. */
#pragma once

#include "engine/keyspace/key_table.h"
#include "engine/transaction.h"

/* Whether none of the keys existed when the transaction began, and it has changed no other so far. It
 * overwrites their marks. */
bool transaction_began_without(struct transaction *transaction, struct key_table *keys);

/* Call after the block's last command. Deletes any of the keys that is still there, and empties the record.
 */
void transaction_drop_temporary_keys(struct transaction *transaction, const struct key_table *keys);
