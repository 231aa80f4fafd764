/* The memory that a key holds: its entry, its value, and what the database keeps for it beside them. */
#pragma once

#include "engine/transaction.h"

/* Of a key that was just found, in time that grows with its pages. */
size_t transaction_key_footprint(struct transaction *transaction, struct slice key,
                                 const struct key_info *info);

/* The same where nothing is masked, as in any engine but a replica's. */
size_t key_footprint(struct slice key, const struct key_info *info, const struct value *member_deadlines);
