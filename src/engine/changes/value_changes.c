#include "engine/changes/value_changes.h"

#include "base/require.h"
#include "engine/changes/edit.h"
#include "engine/changes/replays_internal.h"
#include "types/elements.h"

enum {
    ELEMENT_OVERHEAD = 5 + sizeof(double), /* a size, and a score or another size */
    CHANGE_OVERHEAD = 32,
    OP_LESS_TYPE = OP_STORE_STRING - VALUE_STRING, /* these ops are in the order of the types */
};

static void measure(void *context, const struct element *element)
{
    *(size_t *)context += element->bytes.size + element->value.size + ELEMENT_OVERHEAD;
}

static void log_element(void *context, const struct element *element)
{
    struct edit *edit = context;
    enum element_payload payload = elements_payload(edit->value.type);
    edit_log_bytes(edit, element->bytes);
    if (payload == PAYLOAD_VALUE)
        edit_log_bytes(edit, element->value);
    else if (payload == PAYLOAD_SCORE)
        edit_log_double(edit, element->score);
}

static void install(struct transaction *transaction, struct slice key, struct value *value)
{
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_NONE, OP_LESS_TYPE + value->type);
    REQUIRE(status == STATUS_OK);
    if (edit.existed || value->type == VALUE_STRING || value_count(value) > 0) {
        edit_replace(&edit, value);
        edit_log_nothing(&edit);
        elements_visit(&edit.value, log_element, &edit, transaction->job);
    }
    edit_close(&edit);
    transaction_discard(transaction, value);
}

enum status engine_install(struct transaction *transaction, struct slice key, struct value *value,
                           size_t further_size)
{
    size_t size = CHANGE_OVERHEAD + key.size + further_size;
    elements_visit(value, measure, &size, transaction->job);
    enum status status = transaction_reserve(transaction, size, false);
    if (status == STATUS_OK)
        install(transaction, key, value);
    else
        transaction_discard(transaction, value);
    return status;
}

enum status replay_value_change(struct transaction *transaction, struct change *change)
{
    struct value value = value_empty(transaction->space, change->op - OP_LESS_TYPE);
    enum element_payload payload = elements_payload(value.type);
    while (change_has_more(change)) {
        struct element element = {.bytes = change_bytes(change)};
        if (payload == PAYLOAD_VALUE)
            element.value = change_bytes(change);
        else if (payload == PAYLOAD_SCORE)
            element.score = change_double(change);
        if (!elements_add(&value, &element, transaction->job)) {
            transaction_discard(transaction, &value);
            return STATUS_INVALID;
        }
    }
    install(transaction, change->key, &value);
    return STATUS_OK;
}
