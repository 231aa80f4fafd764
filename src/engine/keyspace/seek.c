/* Finding a key in its table, whether it has expired or not. */
#include "engine/engine_internal.h"
#include "structures/short_bytes.h"

inline struct hashtable_place *engine_seek(struct engine *engine, unsigned database, struct slice key)
{
    struct last_seek *last = &engine->last_seek;
    const struct database *keys = engine->databases[database];
    if (last->database == keys && short_slice_equal(key, slice_of(last->key, last->key_size)))
        return &last->place;
    hashtable_seek(&keys->tables[TABLE_KEYS], key, &last->place);
    last->database = NULL;
    if (key.size <= sizeof last->key) {
        last->database = keys;
        last->key_size = key.size;
        short_copy(last->key, key);
    }
    return &last->place;
}

inline bool transaction_find_in_place(struct transaction *transaction, struct slice key, struct entry *entry)
{
    struct engine *engine = transaction->engine;
    const struct hashtable_place *place = engine_seek(engine, transaction->database, key);
    if (engine->last_lsn > engine->durable_lsn) {
        transaction_await(transaction, engine->recent.keys[recent_slot(transaction->database, place->hash)]);
        transaction_await(transaction, engine->recent.every_key[transaction->database]);
    }
    if (!place->found)
        return false;
    entry_decode(transaction->space, place->value, entry);
    return true;
}

bool transaction_find_stored(struct transaction *transaction, struct slice key, struct entry *entry)
{
    if (!transaction_find_in_place(transaction, key, entry))
        return false;
    entry_detach(entry, &transaction->arena);
    return true;
}
