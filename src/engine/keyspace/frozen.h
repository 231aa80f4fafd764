/* The keys of a job as they were at its moment, so that it needs no lock to read them. Inside the engine
 * only.
 *
 * A job takes views of the keys that it names when it starts. One that may read any key of a database takes a
 * view of the table of keys, and a view of a value only when it gets there, or when a writer does first. */
#pragma once

#include "engine/keyspace/database.h"

struct frozen_keys;

/* Both make the transaction's `frozen` if it has none. `entry` is what a lookup found, or NULL. */
void frozen_add_key(struct transaction *transaction, struct slice key, const struct entry *entry);
void frozen_add_database(struct transaction *transaction, unsigned database);
/* After the commit. The transaction may be used again while `job` is paused. */
void frozen_release(struct transaction *transaction, struct job *job);

/* Call before anything changes a key. It does nothing unless the engine has `database_readers`. */
void frozen_before_change(struct engine *engine, struct database *database, struct slice key);

/* The rest need a transaction that has `frozen`, and go by its database. */

enum frozen_answer {
    NOT_FROZEN,
    FROZEN_MISSING,
    FROZEN_FOUND,
};

/* The value lasts until the commit, or if `briefly` until the next such call. It may spend. */
enum frozen_answer frozen_find(struct transaction *transaction, struct slice key, bool briefly,
                               struct entry *entry);
/* False unless the key was found among the frozen ones. */
MUST_USE bool frozen_member_deadlines(struct transaction *transaction, struct slice key,
                                      struct value *deadlines);

/* NULL unless the whole database is frozen. The objects that its entries name may be gone. */
const struct hashtable *frozen_table(const struct transaction *transaction);
/* For an entry of that table: whether nothing of the key was left at the job's moment. */
bool frozen_has_ended(struct transaction *transaction, struct slice key, const struct entry *entry);
