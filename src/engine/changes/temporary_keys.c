#include "engine/changes/temporary_keys.h"

#include "engine/changes/key_changes.h"
#include "engine/engine_internal.h"

enum {
    UNCHANGED,
    CHANGED,
};

bool transaction_began_without(struct transaction *transaction, struct key_table *keys)
{
    FOR_EACH_KEY_SLOT (slot, keys)
        slot->mark = UNCHANGED;
    struct slice events = buffer_slice(&transaction->internal->events);
    for (struct event event; events_next(&events, &event);) {
        struct key_slot *slot =
            key_table_find(keys, (struct hashed_key){event.database, event.key, event.hash});
        if (!slot || (slot->mark == UNCHANGED && event.existed))
            return false;
        slot->mark = CHANGED;
    }
    FOR_EACH_KEY_SLOT (slot, keys)
        if (slot->mark == UNCHANGED && engine_seek(transaction->engine, slot->database, slot->key)->found)
            return false;
    return true;
}

void transaction_drop_temporary_keys(struct transaction *transaction, const struct key_table *keys)
{
    unsigned selected = transaction->database;
    FOR_EACH_KEY_SLOT (slot, keys) {
        transaction->database = slot->database;
        engine_delete(transaction, slot->key);
    }
    transaction->database = selected;
    transaction->internal->record.size = 0;
}
