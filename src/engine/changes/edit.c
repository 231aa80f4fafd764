#include "engine/changes/edit.h"

#include "engine/engine_internal.h"
#include "engine/expiry/masked_members.h"
#include "engine/keyspace/frozen.h"
#include "structures/short_bytes.h"
#include "types/zset/zset.h"

/* What replaying costs, in job_spend's units. */
enum {
    CHANGE_COST = 20,
    FIELD_COST = 12,
    SKIPLIST_COST = 40,
    BYTES_A_UNIT = 16,
    KEY_BYTES_A_UNIT = 4, /* a key is hashed and compared more than once */
    FLAT_BYTES_A_UNIT = 128,
};

enum status edit_open_found(struct edit *edit, struct transaction *transaction, struct slice key,
                            const struct entry *entry, enum value_type type, uint8_t op)
{
    struct transaction_state *internal = transaction->internal;
    struct entry missing;
    edit->existed = entry;
    if (!entry) {
        missing = (struct entry){.info.value = value_empty(transaction->space, type)};
        entry = &missing;
    } else if (type != VALUE_NONE && type != entry->info.value.type) {
        return STATUS_WRONG_TYPE;
    }
    if (transaction->engine->database_readers.count > 0)
        frozen_before_change(transaction->engine, transaction_database(transaction), key);
    value_borrow(&edit->value, &entry->info.value);
    edit->value.storage = internal->scratch;
    edit->has_member_deadlines = entry->info.has_member_deadlines;
    edit->deadline_ms = entry->info.deadline_ms;
    edit->transaction = transaction;
    edit->key = key;
    edit->op = op;
    edit->changed = false;
    edit->member_due_ms = entry->member_due_ms;
    edit->member_deadlines.type = VALUE_NONE;
    internal->scratch = (struct buffer){0};
    internal->changing = true;
    return STATUS_OK;
}

/* Where the next field goes, or NULL if nothing is being logged. */
static inline struct buffer *next_field(struct edit *edit, uint64_t cost)
{
    struct transaction_state *internal = edit->transaction->internal;
    internal->replay_cost += cost;
    edit->changed = true;
    if (!internal->logs)
        return NULL;
    if (!internal->fields_start)
        transaction_open_change(edit->transaction, edit->op, edit->key);
    return &internal->record;
}

/* Finding an element's place, and making room there. */
static inline uint64_t placing_cost(const struct value *value)
{
    if (value->object)
        return value->type == VALUE_ZSET ? SKIPLIST_COST : 0;
    return value->flat.size / FLAT_BYTES_A_UNIT;
}

void edit_log_bytes(struct edit *edit, struct slice bytes)
{
    uint64_t cost = FIELD_COST + bytes.size / BYTES_A_UNIT + placing_cost(&edit->value);
    if (edit->member_deadlines.type != VALUE_NONE)
        cost += FIELD_COST + 2 * placing_cost(&edit->member_deadlines);
    struct buffer *record = next_field(edit, cost);
    if (!record)
        return;
    append_varint(record, bytes.size);
    if (bytes.size > JOB_COPY_PIECE)
        job_copy(edit->transaction->job, buffer_extend(record, bytes.size), bytes.data, bytes.size);
    else
        short_copy(buffer_extend(record, bytes.size), bytes);
}

void edit_log_integer(struct edit *edit, int64_t integer)
{
    struct buffer *record = next_field(edit, 1);
    if (record)
        append_varint(record, zigzag_encode(integer));
}

void edit_log_double(struct edit *edit, double number)
{
    struct buffer *record = next_field(edit, FIELD_COST);
    if (record)
        append_double(record, number);
}

void edit_log_list(struct edit *edit, struct slice list)
{
    const struct value *value = &edit->value;
    uint64_t count = value->type == VALUE_STRING ? 1 : value_count(value);
    uint64_t fields = value_class_of(value->type)->payload == PAYLOAD_NONE ? count : 2 * count;
    struct buffer *record =
        next_field(edit, fields * FIELD_COST + count * placing_cost(value) + list.size / BYTES_A_UNIT);
    if (record)
        job_copy(edit->transaction->job, buffer_extend(record, list.size), list.data, list.size);
}

void edit_log_nothing(struct edit *edit)
{
    next_field(edit, 0);
}

struct value *edit_member_deadlines(struct edit *edit)
{
    struct transaction *transaction = edit->transaction;
    if (edit->member_deadlines.type == VALUE_NONE)
        edit->member_deadlines =
            edit->has_member_deadlines
                ? database_side_value(transaction_database(transaction), TABLE_MEMBER_DEADLINES, edit->key,
                                      VALUE_ZSET, &transaction->arena)
                : value_empty(transaction->space, VALUE_ZSET);
    return &edit->member_deadlines;
}

void edit_remove_member_deadline(struct edit *edit, struct slice member)
{
    zset_remove(edit_member_deadlines(edit), member);
}

static void drop_member_deadlines(struct edit *edit)
{
    if (!edit->has_member_deadlines)
        return;
    struct garbage *garbage = &edit->transaction->engine->garbage;
    struct value masked = masked_members_take(edit->transaction, edit->key);
    garbage_add_value(garbage, &masked);
    garbage_add_value(garbage, edit_member_deadlines(edit));
    edit->has_member_deadlines = false;
}

void edit_replace(struct edit *edit, struct value *replacement)
{
    struct value *value = &edit->value;
    struct value old = *value;
    old.storage = (struct buffer){0};
    value->type = replacement->type;
    if (replacement->object)
        value_set_object(value, replacement->encoding, replacement->object);
    else
        value_set_flat(value, replacement->encoding, replacement->flat);
    replacement->object = NULL;
    value_destroy(replacement, NULL);
    transaction_discard(edit->transaction, &old);
    drop_member_deadlines(edit);
    edit->deadline_ms = NO_DEADLINE;
}

void transaction_discard(struct transaction *transaction, struct value *value)
{
    /* A script or a job can make garbage faster than the background can free it. */
    if ((transaction->roams || transaction->job) && garbage_is_behind(&transaction->engine->garbage))
        value_destroy(value, transaction->job);
    else
        garbage_add_value(&transaction->engine->garbage, value);
}

static void store_member_deadlines(struct edit *edit)
{
    struct engine *engine = edit->transaction->engine;
    struct value *deadlines = &edit->member_deadlines;
    bool any = zset_count(deadlines) > 0;
    edit->member_due_ms = any ? (int64_t)zset_score_at(deadlines, 0) : NO_DEADLINE;
    database_set_side_value(transaction_database(edit->transaction), TABLE_MEMBER_DEADLINES, edit->key,
                            any ? deadlines : NULL);
    engine->has_member_deadlines |= any;
    if (any) {
        engine->member_due_ms = MIN(engine->member_due_ms, edit->member_due_ms);
        buffer_free(&deadlines->storage);
    } else {
        value_destroy(deadlines, NULL);
    }
}

static void announce(const struct edit *edit, uint32_t hash)
{
    struct transaction *transaction = edit->transaction;
    struct transaction_state *internal = transaction->internal;
    if (internal->fields_start)
        transaction_close_change(transaction);
    internal->replay_cost += CHANGE_COST + edit->key.size / KEY_BYTES_A_UNIT;
    transaction_add_event(transaction, &(struct event){edit->key, hash, (uint8_t)transaction->database,
                                                       edit->op, edit->existed});
}

static void apply(struct edit *edit)
{
    struct engine *engine = edit->transaction->engine;
    struct database *database = transaction_database(edit->transaction);
    struct value *value = &edit->value;
    bool gone = value->type == VALUE_NONE || (value->type != VALUE_STRING && value_count(value) == 0);
    if (gone)
        drop_member_deadlines(edit);
    if (edit->member_deadlines.type != VALUE_NONE)
        store_member_deadlines(edit);

    struct hashtable_place *place = engine_seek(engine, edit->transaction->database, edit->key);
    uint32_t hash = place->hash;
    if (!gone) {
        struct entry entry = {{.deadline_ms = edit->deadline_ms}, edit->member_due_ms};
        value_borrow(&entry.info.value, value);
        if (database_store(database, place, edit->key, &entry))
            engine_forget_seek(engine);
    } else if (place->found) {
        database_erase(database, place);
        engine_forget_seek(engine);
    }
    if (gone && value->object)
        garbage_add_value(&engine->garbage, value);
    announce(edit, hash);
}

void edit_close(struct edit *edit)
{
    if (edit->changed)
        apply(edit);
    edit->transaction->internal->scratch = edit->value.storage;
}

void edit_close_ahead(struct edit *edit, bool is_empty)
{
    struct transaction *transaction = edit->transaction;
    transaction_close_change(transaction);
    if (transaction->result_deadline_ms != NO_DEADLINE && !is_empty) {
        edit->op = OP_EXPIRE;
        edit_log_integer(edit, transaction->result_deadline_ms);
        transaction_close_change(transaction);
    }
    transaction->internal->scratch = edit->value.storage;
    transaction_place(transaction);
}

bool transaction_logs_ahead(const struct transaction *transaction)
{
    const struct transaction_state *internal = transaction->internal;
    return internal->work && internal->logs && internal->work->logs_reads && transaction->is_last_write;
}
