/* Keys that a MULTI block makes and deletes again, as one does to page through an intersection. What it does
 * to them is left out of its record. So a replay need not repeat it, and the keys that they were made from
 * may change meanwhile. */
#pragma once

#include "engine/keyspace/key_table.h"
#include "engine/transaction.h"

enum {
    TEMPORARY_KEY = 2
};

/* Call after the block's last command, with those of the table's keys so marked that are temporary. No change
 * to another key may have read one of them. Any that is still there is deleted. */
void transaction_drop_temporary_keys(struct transaction *transaction, struct key_table *keys);
