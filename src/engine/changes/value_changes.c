#include "engine/changes/value_changes.h"

#include "base/require.h"
#include "engine/changes/edit.h"
#include "engine/changes/replays_internal.h"
#include "engine/engine_internal.h"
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

/* For the record, or for what replaying it costs. A tool's engine has no log. */
static bool needs_elements(const struct transaction *transaction)
{
    return transaction->engine->store || transaction->internal->role == ROLE_REPLAY;
}

static void install(struct transaction *transaction, struct slice key, struct value *value, struct slice list)
{
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_NONE, OP_LESS_TYPE + value->type);
    REQUIRE(status == STATUS_OK);
    if (edit.existed || value->type == VALUE_STRING || value_count(value) > 0) {
        edit_replace(&edit, value);
        edit_log_nothing(&edit);
        if (list.size > 0)
            edit_log_list(&edit, list);
        else if (needs_elements(transaction))
            elements_visit(&edit.value, log_element, &edit, transaction->job);
    }
    edit_close(&edit);
    transaction_discard(transaction, value);
}

enum status engine_install(struct transaction *transaction, struct slice key, struct value *value,
                           size_t further_size)
{
    return engine_install_listed(transaction, key, value, SLICE(""), further_size);
}

enum status engine_install_listed(struct transaction *transaction, struct slice key, struct value *value,
                                  struct slice list, size_t further_size)
{
    size_t size = CHANGE_OVERHEAD + key.size + list.size + further_size;
    if (list.size == 0 && needs_elements(transaction))
        elements_visit(value, measure, &size, transaction->job);
    enum status status = transaction_reserve(transaction, size, false);
    if (status == STATUS_OK)
        install(transaction, key, value, list);
    else
        transaction_discard(transaction, value);
    return status;
}

enum status replay_value_change(struct transaction *transaction, struct change *change)
{
    struct value value = value_empty(transaction->space, change->op - OP_LESS_TYPE);
    struct slice list = read_bytes(&change->fields, change->fields.rest.size);
    if (!elements_fill(&value, list, transaction->job)) {
        transaction_discard(transaction, &value);
        return STATUS_INVALID;
    }
    install(transaction, change->key, &value, list);
    return STATUS_OK;
}
