/* Installing a whole value that was built aside, and is no function of the stored data: it is logged
 * element by element. */
#pragma once

#include "engine/transaction.h"

/* Takes an owning value, also when it fails, and puts it in the place of a key of any type, without a
 * deadline. An empty collection deletes the key. Fails as transaction_reserve does; `further_size` is
 * reserved along with the value, for changes that follow. */
MUST_USE enum status engine_install(struct transaction *transaction, struct slice key, struct value *value,
                                    size_t further_size);
/* The same for a caller that has the value's elements in a list (types/element_list.h), which is quicker to
 * log. An empty list counts as none. */
MUST_USE enum status engine_install_listed(struct transaction *transaction, struct slice key,
                                           struct value *value, struct slice list, size_t further_size);
