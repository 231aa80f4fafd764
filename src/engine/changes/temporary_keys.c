#include "engine/changes/temporary_keys.h"

#include "base/require.h"
#include "engine/changes/key_changes.h"
#include "engine/changes/record.h"
#include "engine/engine_internal.h"

enum {
    UNTOUCHED = TEMPORARY_KEY,
    WAS_MISSING,
    WAS_THERE,
};

/* Marks each key by its first event. */
static void note_beginnings(const struct transaction *transaction, struct key_table *keys)
{
    struct slice events = buffer_slice(&transaction->internal->events);
    for (struct event event; events_next(&events, &event);) {
        struct key_slot *slot =
            key_table_find(keys, (struct hashed_key){event.database, event.key, event.hash});
        if (slot && slot->mark == UNTOUCHED)
            slot->mark = event.existed ? WAS_THERE : WAS_MISSING;
    }
}

static void remove_changes(struct transaction *transaction, const struct key_table *keys)
{
    struct buffer *record = &transaction->internal->record;
    size_t kept = 0;
    for (struct reader reader = reader_of(buffer_slice(record)); reader.rest.size;) {
        struct change change;
        REQUIRE(change_next(&reader, &change));
        const struct key_slot *slot =
            key_table_find(keys, engine_hash_key(transaction->engine, change.database, change.key));
        if (slot && slot->mark >= TEMPORARY_KEY)
            continue;
        memmove(record->data + kept, change.bytes.data, change.bytes.size);
        kept += change.bytes.size;
    }
    record->size = kept;
}

void transaction_drop_temporary_keys(struct transaction *transaction, struct key_table *keys)
{
    unsigned selected = transaction->database;
    FOR_EACH_KEY_SLOT (slot, keys) {
        transaction->database = slot->database;
        if (slot->mark == TEMPORARY_KEY)
            engine_delete(transaction, slot->key);
    }
    note_beginnings(transaction, keys);
    remove_changes(transaction, keys);
    FOR_EACH_KEY_SLOT (slot, keys) {
        if (slot->mark != WAS_THERE || !transaction->internal->logs)
            continue;
        transaction->database = slot->database;
        transaction_open_change(transaction, OP_DEL, slot->key);
        transaction_close_change(transaction);
    }
    transaction->database = selected;
}
