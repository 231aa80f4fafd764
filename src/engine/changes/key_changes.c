#include "engine/changes/key_changes.h"

#include "base/require.h"
#include "base/work.h"
#include "engine/changes/removals.h"
#include "engine/changes/replays_internal.h"
#include "engine/engine_internal.h"
#include "engine/expiry/masked_members.h"
#include "engine/keyspace/member_deadlines.h"

/* All that a key holds, on its way to another. */
struct key_contents {
    struct value value;
    struct value member_deadlines;
    struct value masked; /* these two may be of no type */
    int64_t deadline_ms;
};

static bool open_any(struct edit *edit, struct transaction *transaction, struct slice key, uint8_t op)
{
    REQUIRE(edit_open(edit, transaction, key, VALUE_NONE, op) == STATUS_OK);
    return edit->existed;
}

/* Takes the value out of a handle that may borrow its flat bytes, and leaves it empty. */
static struct value take(struct value *value)
{
    struct value taken = value->object ? value_empty(value->space, value->type) : value_copy(value, NULL);
    if (value->object)
        value_set_object(&taken, value->encoding, value->object);
    value_set_object(value, 0, NULL);
    return taken;
}

bool engine_delete(struct transaction *transaction, struct slice key)
{
    struct edit edit;
    open_any(&edit, transaction, key, OP_DEL);
    return edit_close_deleting(&edit);
}

bool engine_set_deadline(struct transaction *transaction, struct slice key, int64_t deadline_ms)
{
    struct edit edit;
    bool persists = deadline_ms == NO_DEADLINE;
    if (open_any(&edit, transaction, key, persists ? OP_PERSIST : OP_EXPIRE) &&
        edit.deadline_ms != deadline_ms) {
        edit.deadline_ms = deadline_ms;
        if (persists)
            edit_log_nothing(&edit);
        else
            edit_log_integer(&edit, deadline_ms);
    }
    edit_close(&edit);
    return edit.changed;
}

struct place {
    unsigned database;
    struct slice key;
};

/* Moving and copying are logged under their target, with the source as fields. The caller puts the
 * transaction's database back. */
static void open_target(struct edit *edit, struct transaction *transaction, uint8_t op, struct slice source,
                        struct place target)
{
    unsigned source_database = transaction->database;
    transaction->database = target.database;
    open_any(edit, transaction, target.key, op);
    edit_log_integer(edit, source_database);
    edit_log_bytes(edit, source);
}

static void install(struct transaction *transaction, uint8_t op, struct slice source, struct place target,
                    struct key_contents *contents)
{
    unsigned source_database = transaction->database;
    struct edit edit;
    open_target(&edit, transaction, op, source, target);
    edit_replace(&edit, &contents->value);
    edit.deadline_ms = contents->deadline_ms;
    if (contents->member_deadlines.type != VALUE_NONE)
        edit.member_deadlines = contents->member_deadlines;
    edit_close(&edit);
    if (contents->masked.type != VALUE_NONE)
        masked_members_put(transaction, target.key, &contents->masked);
    transaction->database = source_database;
}

bool engine_move(struct transaction *transaction, struct slice key, unsigned target_database,
                 struct slice target)
{
    struct edit edit;
    if (!open_any(&edit, transaction, key, OP_RENAME)) {
        edit_close(&edit);
        return false;
    }
    /* A flat value moves as it is stored, so what it shares must outlast its old entry. */
    struct value moved = value_empty(transaction->space, edit.value.type);
    moved.encoding = edit.value.encoding;
    moved.flat = arena_copy(&transaction->arena, edit.value.flat);
    bool is_flat = !edit.value.object;
    struct key_contents key_contents = {.value = is_flat ? moved : take(&edit.value),
                                        .deadline_ms = edit.deadline_ms};
    if (is_flat)
        compact_hold(&moved);
    if (edit.has_member_deadlines) {
        key_contents.member_deadlines = take(edit_member_deadlines(&edit));
        key_contents.masked = masked_members_take(transaction, key);
    }
    edit.value.type = VALUE_NONE;
    edit.changed = true;
    edit_close(&edit);
    install(transaction, OP_RENAME, key, (struct place){target_database, target}, &key_contents);
    if (is_flat)
        compact_release(&moved);
    return true;
}

bool engine_copy(struct transaction *transaction, struct slice key, unsigned target_database,
                 struct slice target)
{
    struct key_info info;
    if (!transaction_find(transaction, key, &info))
        return false;
    if (transaction_logs_ahead(transaction)) {
        unsigned source_database = transaction->database;
        struct edit edit;
        open_target(&edit, transaction, OP_COPY, key, (struct place){target_database, target});
        edit_close_ahead(&edit, false);
        transaction->database = source_database;
    }
    struct key_contents key_contents = {.value = value_copy(&info.value, transaction->job),
                                        .deadline_ms = info.deadline_ms};
    if (info.has_member_deadlines) {
        struct value deadlines = transaction_member_deadlines(transaction, key);
        key_contents.member_deadlines = value_copy(&deadlines, transaction->job);
    }
    if (info.value.type != VALUE_STRING)
        transaction_add_replay_cost(transaction, value_count(&info.value));
    install(transaction, OP_COPY, key, (struct place){target_database, target}, &key_contents);
    return true;
}

static void prepare_to_replace(struct transaction *transaction, unsigned database, uint8_t op)
{
    key_locks_clear_way(transaction, database, NULL, LOCK_NONE);
    transaction_add_event(transaction, &(struct event){SLICE(""), .database = (uint8_t)database, .op = op});
}

void engine_flush(struct transaction *transaction)
{
    struct engine *engine = transaction->engine;
    /* A job may be about to make a key. */
    key_locks_clear_way(transaction, transaction->database, NULL, LOCK_NONE);
    if (transaction_key_count(transaction) == 0)
        return;
    prepare_to_replace(transaction, transaction->database, OP_FLUSHDB);
    garbage_add_database(&engine->garbage, transaction_database(transaction));
    engine->databases[transaction->database] = database_create(&engine->space);
    transaction_add_replay_cost(transaction, work_of_bytes(DUE_RANGES * sizeof(int64_t)));
    engine_forget_seek(engine);
    if (transaction->internal->logs) {
        transaction_open_change(transaction, OP_FLUSHDB, SLICE(""));
        transaction_close_change(transaction);
    }
}

void engine_swap_databases(struct transaction *transaction, unsigned first, unsigned second)
{
    struct engine *engine = transaction->engine;
    if (first == second)
        return;
    prepare_to_replace(transaction, first, OP_SWAPDB);
    prepare_to_replace(transaction, second, OP_SWAPDB);
    struct database *swapped = engine->databases[first];
    engine->databases[first] = engine->databases[second];
    engine->databases[second] = swapped;
    if (transaction->internal->logs) {
        transaction_open_change(transaction, OP_SWAPDB, SLICE(""));
        append_varint(&transaction->internal->record, zigzag_encode(first));
        append_varint(&transaction->internal->record, zigzag_encode(second));
        transaction_close_change(transaction);
    }
}

static enum status found_if(bool found)
{
    return found ? STATUS_OK : STATUS_NOT_FOUND;
}

static bool is_database(int64_t index)
{
    return index >= 0 && index < DATABASE_COUNT;
}

enum status replay_key_delete(struct transaction *transaction, struct change *change)
{
    return found_if(engine_delete(transaction, change->key) || transaction->engine->replayed_erased);
}

enum status replay_key_deadline(struct transaction *transaction, struct change *change)
{
    int64_t deadline_ms = change->op == OP_PERSIST ? NO_DEADLINE : change_integer(change);
    return found_if(deadline_ms >= 0 && (engine_set_deadline(transaction, change->key, deadline_ms) ||
                                         transaction->engine->replayed_erased));
}

enum status replay_key_move_or_copy(struct transaction *transaction, struct change *change)
{
    int64_t database = change_integer(change);
    struct slice source = change_bytes(change);
    if (!is_database(database))
        return STATUS_INVALID;
    transaction->database = (unsigned)database;
    return found_if((change->op == OP_RENAME ? engine_move : engine_copy)(transaction, source,
                                                                          change->database, change->key));
}

enum status replay_key_flush(struct transaction *transaction, struct change *change)
{
    (void)change;
    engine_flush(transaction);
    return STATUS_OK;
}

enum status replay_key_swap(struct transaction *transaction, struct change *change)
{
    int64_t first = change_integer(change);
    int64_t second = change_integer(change);
    if (!is_database(first) || !is_database(second))
        return STATUS_INVALID;
    engine_swap_databases(transaction, (unsigned)first, (unsigned)second);
    return STATUS_OK;
}
