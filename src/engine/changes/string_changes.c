#include "engine/changes/string_changes.h"

#include "base/number.h"
#include "base/require.h"
#include "engine/changes/edit.h"
#include "engine/changes/replays_internal.h"

enum {
    STEP_WORK = 10,
    HYPERLOGLOG_SEARCHED_SIZE = 4096,
    BRIEF_COMBINATION_SIZE = 64 * MIB, /* that BITOP reads and writes, in a few milliseconds */
};

static void open_any_type(struct edit *edit, struct transaction *transaction, struct slice key, uint8_t op)
{
    enum status status = edit_open(edit, transaction, key, VALUE_NONE, op);
    REQUIRE(status == STATUS_OK);
}

static void replace_keeping_deadline(struct edit *edit, struct value *replacement)
{
    int64_t deadline_ms = edit->deadline_ms;
    edit_replace(edit, replacement);
    edit->deadline_ms = deadline_ms;
}

static void close_with_bytes(struct edit *edit, struct slice bytes)
{
    struct transaction *transaction = edit->transaction;
    if (!edit->existed)
        edit->value.type = VALUE_STRING;
    if (edit->value.type == VALUE_STRING && !edit->value.object) {
        string_assign(&edit->value, bytes, transaction->job);
    } else {
        struct value string = value_empty(transaction->space, VALUE_STRING);
        string_assign(&string, bytes, transaction->job);
        replace_keeping_deadline(edit, &string);
    }
    edit_log_bytes(edit, bytes);
    if (edit->deadline_ms != NO_DEADLINE)
        edit_log_integer(edit, edit->deadline_ms);
    edit_close(edit);
}

void engine_string_set(struct transaction *transaction, struct slice key, struct slice bytes,
                       int64_t deadline_ms)
{
    struct edit edit;
    open_any_type(&edit, transaction, key, OP_SET);
    if (deadline_ms != KEEP_DEADLINE)
        edit.deadline_ms = deadline_ms;
    close_with_bytes(&edit, bytes);
}

static enum status close_with_status(struct edit *edit, enum status status)
{
    edit_close(edit);
    return status;
}

enum status engine_string_increment(struct transaction *transaction, struct slice key, int64_t step,
                                    int64_t *sum)
{
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_STRING, OP_SET);
    if (status != STATUS_OK)
        return status;
    int64_t old = 0;
    if (edit.existed && !string_integer(&edit.value, &old))
        return close_with_status(&edit, STATUS_INVALID);
    if (__builtin_add_overflow(old, step, sum))
        return close_with_status(&edit, STATUS_TOO_BIG);
    uint8_t room[INTEGER_TEXT_SIZE];
    close_with_bytes(&edit, integer_format(*sum, room));
    return STATUS_OK;
}

static void write_and_log(struct edit *edit, size_t offset, struct slice bytes)
{
    string_write(&edit->value, offset, bytes, edit->transaction->job);
    edit_log_integer(edit, (int64_t)offset);
    edit_log_bytes(edit, bytes);
}

enum status engine_string_write(struct transaction *transaction, struct slice key, size_t offset,
                                struct slice bytes, size_t *size)
{
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_STRING, OP_SETRANGE);
    if (status != STATUS_OK)
        return status;
    if (offset == STRING_END && !edit.existed) {
        edit_close(&edit);
        engine_string_set(transaction, key, bytes, NO_DEADLINE);
        *size = bytes.size;
        return STATUS_OK;
    }
    if (offset == STRING_END)
        offset = string_size(&edit.value);
    if (bytes.size > 0) {
        if (offset > STRING_MAX_SIZE || bytes.size > STRING_MAX_SIZE - offset)
            return close_with_status(&edit, STATUS_TOO_BIG);
        write_and_log(&edit, offset, bytes);
    }
    *size = string_size(&edit.value);
    return close_with_status(&edit, STATUS_OK);
}

enum status engine_bitmap_run_fields(struct transaction *transaction, struct slice key,
                                     struct bit_field *fields, size_t count)
{
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_STRING, OP_SETRANGE);
    if (status != STATUS_OK)
        return status;
    for (size_t i = 0; i < count; i++) {
        struct bit_patch patch;
        if (bitmap_run_field(&edit.value, &fields[i], &patch))
            write_and_log(&edit, patch.offset, slice_of(patch.bytes, patch.size));
        job_spend(transaction->job, STEP_WORK);
    }
    return close_with_status(&edit, STATUS_OK);
}

static void log_keys(struct edit *edit, const struct slice *keys, size_t count)
{
    edit_log_nothing(edit);
    for (size_t i = 0; i < count; i++)
        edit_log_bytes(edit, keys[i]);
}

/* Opens the destination and gives it the result. A long string that the result covers is overwritten in its
 * own pages. But its readers wait while the edit is open, so a result that takes long is made first. */
static void open_and_combine(struct edit *edit, struct transaction *transaction, struct slice key,
                             enum bitmap_operator how, const struct value *sources, size_t count, size_t size)
{
    bool is_brief = (count + 1) * size <= BRIEF_COMBINATION_SIZE;
    if (is_brief) {
        open_any_type(edit, transaction, key, OP_BITOP);
        if (edit->value.type == VALUE_STRING && edit->value.object && string_size(&edit->value) <= size) {
            bitmap_combine(how, sources, count, &edit->value, transaction->job);
            edit->deadline_ms = NO_DEADLINE;
            return;
        }
    }
    struct value result = value_empty(transaction->space, size > 0 ? VALUE_STRING : VALUE_NONE);
    bitmap_combine(how, sources, count, &result, transaction->job);
    if (!is_brief)
        open_any_type(edit, transaction, key, OP_BITOP);
    edit_replace(edit, &result);
}

enum status engine_bitmap_combine(struct transaction *transaction, struct slice key, enum bitmap_operator how,
                                  const struct slice *sources, size_t count, size_t *size)
{
    struct value *strings = arena_allocate(&transaction->arena, count * sizeof *strings);
    for (size_t i = 0; i < count; i++) {
        if (transaction_read(transaction, sources[i], VALUE_STRING, &strings[i]) == STATUS_WRONG_TYPE)
            return STATUS_WRONG_TYPE;
        job_spend(transaction->job, STEP_WORK);
    }
    *size = bitmap_combined_size(strings, count);
    struct edit edit;
    if (transaction_logs_ahead(transaction)) {
        open_any_type(&edit, transaction, key, OP_BITOP);
        edit_log_integer(&edit, how);
        log_keys(&edit, sources, count);
        edit_close_ahead(&edit, *size == 0);
    }
    open_and_combine(&edit, transaction, key, how, strings, count, *size);
    if (*size > 0 || edit.existed) {
        edit_log_integer(&edit, how);
        log_keys(&edit, sources, count);
        transaction_add_replay_cost(transaction, (count + 1) * string_work(*size));
    }
    return close_with_status(&edit, STATUS_OK);
}

static enum status status_of(enum hyperloglog_verdict verdict)
{
    if (verdict == HYPERLOGLOG_SOUND)
        return STATUS_OK;
    return verdict == HYPERLOGLOG_FOREIGN ? STATUS_INVALID : STATUS_DAMAGED;
}

/* Opens an edit whose value may be raised. */
static enum status open_hyperloglog(struct edit *edit, struct transaction *transaction, struct slice key)
{
    enum status status = edit_open(edit, transaction, key, VALUE_STRING, OP_PFADD);
    if (status != STATUS_OK)
        return status;
    if (!edit->existed) {
        hyperloglog_start(&edit->value);
        edit_log_nothing(edit);
        return STATUS_OK;
    }
    status = status_of(hyperloglog_examine(&edit->value));
    if (status != STATUS_OK)
        return close_with_status(edit, status);
    struct value dense;
    if (hyperloglog_widen(&edit->value, &dense)) {
        replace_keeping_deadline(edit, &dense);
        edit_log_nothing(edit);
    }
    return STATUS_OK;
}

static bool raise_and_log(struct edit *edit, struct hyperloglog_mark mark)
{
    if (!hyperloglog_raise(&edit->value, mark, edit->transaction->job))
        return false;
    /* The sparse form is searched from its start. */
    size_t size = string_size(&edit->value);
    transaction_add_replay_cost(edit->transaction,
                                STEP_WORK + (size < HYPERLOGLOG_SEARCHED_SIZE ? string_work(size) : 0));
    edit_log_integer(edit, mark.index);
    edit_log_integer(edit, mark.rank);
    return true;
}

enum status engine_hyperloglog_add(struct transaction *transaction, struct slice key,
                                   const struct slice *elements, size_t count, bool *changed)
{
    struct edit edit;
    enum status status = open_hyperloglog(&edit, transaction, key);
    if (status != STATUS_OK)
        return status;
    *changed = !edit.existed;
    for (size_t i = 0; i < count; i++) {
        *changed |= raise_and_log(&edit, hyperloglog_mark_of(elements[i]));
        job_spend(transaction->job, STEP_WORK + string_work(elements[i].size));
    }
    return close_with_status(&edit, STATUS_OK);
}

static enum status unite(struct transaction *transaction, const struct slice *keys, size_t count,
                         struct hyperloglog_union *all)
{
    for (size_t i = 0; i < count; i++) {
        struct value string;
        enum status status = transaction_read(transaction, keys[i], VALUE_STRING, &string);
        if (status == STATUS_OK)
            status = status_of(hyperloglog_union_add(all, &string));
        if (status != STATUS_OK && status != STATUS_NOT_FOUND)
            return status;
        job_spend(transaction->job, HYPERLOGLOG_PASS_WORK);
    }
    return STATUS_OK;
}

enum status engine_hyperloglog_merge(struct transaction *transaction, struct slice key,
                                     const struct slice *sources, size_t count)
{
    struct hyperloglog_union all = {0};
    enum status status = unite(transaction, &key, 1, &all);
    if (status == STATUS_OK)
        status = unite(transaction, sources, count, &all);
    if (status != STATUS_OK)
        return status;
    struct value merged = value_empty(transaction->space, VALUE_STRING);
    hyperloglog_union_store(&all, &merged);

    struct edit edit;
    open_any_type(&edit, transaction, key, OP_PFMERGE);
    replace_keeping_deadline(&edit, &merged);
    log_keys(&edit, sources, count);
    transaction_add_replay_cost(transaction, (count + 2) * HYPERLOGLOG_PASS_WORK);
    return close_with_status(&edit, STATUS_OK);
}

enum status transaction_hyperloglog_count(struct transaction *transaction, const struct slice *keys,
                                          size_t count, uint64_t *estimate)
{
    struct value string;
    if (count == 1) {
        enum status status = transaction_read(transaction, keys[0], VALUE_STRING, &string);
        *estimate = 0;
        if (status == STATUS_OK)
            return status_of(hyperloglog_count(&string, estimate));
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    }
    struct hyperloglog_union all = {0};
    enum status status = unite(transaction, keys, count, &all);
    *estimate = hyperloglog_union_count(&all);
    return status;
}

enum status replay_string_set(struct transaction *transaction, struct change *change)
{
    struct slice bytes = change_bytes(change);
    int64_t deadline_ms = change_has_more(change) ? change_integer(change) : NO_DEADLINE;
    if (bytes.size > STRING_MAX_SIZE || deadline_ms < 0 || change_has_more(change))
        return STATUS_INVALID;
    engine_string_set(transaction, change->key, bytes, deadline_ms);
    return STATUS_OK;
}

enum status replay_string_write(struct transaction *transaction, struct change *change)
{
    enum status status = STATUS_OK;
    while (status == STATUS_OK && change_has_more(change)) {
        int64_t offset = change_integer(change);
        size_t size;
        if (offset < 0)
            return STATUS_INVALID;
        status = engine_string_write(transaction, change->key, (size_t)offset, change_bytes(change), &size);
    }
    return status;
}

enum status replay_string_combine(struct transaction *transaction, struct change *change)
{
    int64_t how = change_integer(change);
    size_t count, size;
    const struct slice *sources = change_all_bytes(transaction, change, &count);
    if (how < 0 || how >= BITMAP_OPERATOR_LIMIT || count == 0)
        return STATUS_INVALID;
    return engine_bitmap_combine(transaction, change->key, (enum bitmap_operator)how, sources, count, &size);
}

enum status replay_string_raise(struct transaction *transaction, struct change *change)
{
    struct edit edit;
    enum status status = open_hyperloglog(&edit, transaction, change->key);
    if (status != STATUS_OK)
        return status;
    while (change_has_more(change)) {
        int64_t index = change_integer(change);
        int64_t rank = change_integer(change);
        if (index < 0 || index >= HYPERLOGLOG_REGISTERS || rank < 1 || rank > HYPERLOGLOG_MAX_RANK)
            return close_with_status(&edit, STATUS_INVALID);
        raise_and_log(&edit, (struct hyperloglog_mark){(uint16_t)index, (uint8_t)rank});
    }
    return close_with_status(&edit, STATUS_OK);
}

enum status replay_string_merge(struct transaction *transaction, struct change *change)
{
    size_t count;
    const struct slice *sources = change_all_bytes(transaction, change, &count);
    return engine_hyperloglog_merge(transaction, change->key, sources, count);
}
