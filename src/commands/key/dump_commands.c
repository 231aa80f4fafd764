/* DUMP and RESTORE. */
#include "commands/deadline_options_internal.h"
#include "commands/key_work_internal.h"
#include "commands/result_size_internal.h"
#include "engine/changes/key_changes.h"
#include "engine/changes/member_deadline_changes.h"
#include "engine/changes/value_changes.h"
#include "rdb/rdb.h"
#include "types/elements.h"
#include "types/hash/hash.h"

/* Up to about this size a payload is written first and then moved behind its size. That saves a pass. */
#define MOVED_PAYLOAD_SIZE (4 * MIB)

enum {
    DEADLINE_CHANGE_SIZE = 48 /* in the log, besides the key and the field */
};

/* NOLINTNEXTLINE(misc-redundant-expression): the two modules cannot share a definition. */
_Static_assert(RDB_FIELD_DEADLINE_MAX_MS <= MEMBER_DEADLINE_MAX_MS, "a restored deadline must replay");

static void add_to_reply(void *reply, struct slice bytes)
{
    reply_raw(reply, bytes);
}

static bool is_measured_first(const struct value *value)
{
    return value->object &&
           (value->type == VALUE_STRING || value_count(value) * result_text_size(value) > MOVED_PAYLOAD_SIZE);
}

static void dump(struct call *call)
{
    struct key_info info;
    if (!transaction_find(call->transaction, call->args[0], &info)) {
        reply_null(call->reply);
        return;
    }
    if (info.has_member_deadlines && info.value.type != VALUE_HASH) {
        call_refuse(call, "DUMP cannot carry the deadlines of members");
        return;
    }
    if (call_defer(call, info.value.object ? HEAVY_WORK : 0))
        return;
    struct rdb_value contents = {info.value, transaction_member_deadlines(call->transaction, call->args[0])};
    if (is_measured_first(&info.value)) {
        reply_bulk_begin(call->reply, rdb_dump_size(&contents, call->job));
        rdb_dump(&contents, add_to_reply, call->reply, call->job);
        reply_bulk_end(call->reply);
    } else {
        size_t mark = reply_mark(call->reply);
        rdb_dump(&contents, add_to_reply, call->reply, call->job);
        reply_bulk_at(call->reply, mark);
    }
}

struct restoration {
    struct transaction *transaction;
    struct slice key;
    bool replace, absolute;
    struct rdb_value contents;
    struct buffer elements; /* the value's, or else empty */
    size_t deadlines_size;
};

static bool parse_hint(struct call *call, struct slice text, int64_t most, const char *complaint)
{
    int64_t hint;
    if (!call_integer(call, text, &hint))
        return false;
    return (hint >= 0 && hint <= most) || call_refuse(call, "%s", complaint);
}

/* IDLETIME and FREQ guide eviction, which we lack, so they are only checked. */
static bool parse_options(struct call *call, struct restoration *restoration)
{
    bool has_idle_time = false, has_frequency = false;
    for (size_t i = 3; i < call->count; i++) {
        bool has_operand = i + 1 < call->count;
        if (slice_is(call->args[i], "replace")) {
            restoration->replace = true;
        } else if (slice_is(call->args[i], "absttl")) {
            restoration->absolute = true;
        } else if (slice_is(call->args[i], "idletime") && has_operand && !has_frequency) {
            has_idle_time = true;
            if (!parse_hint(call, call->args[++i], INT64_MAX, "Invalid IDLETIME value, must be >= 0"))
                return false;
        } else if (slice_is(call->args[i], "freq") && has_operand && !has_idle_time) {
            has_frequency = true;
            if (!parse_hint(call, call->args[++i], UINT8_MAX, "Invalid FREQ value, must be >= 0 and <= 255"))
                return false;
        } else {
            return call_syntax_error(call);
        }
    }
    return true;
}

static bool parse_deadline(struct call *call, bool absolute, int64_t *deadline_ms)
{
    *deadline_ms = NO_DEADLINE;
    return parse_hint(call, call->args[1], INT64_MAX, "Invalid TTL value, must be >= 0") &&
           (slice_equal(call->args[1], SLICE("0")) ||
            call_deadline(call, call->args[1], absolute ? AT_MILLISECOND : IN_MILLISECONDS, 1, deadline_ms));
}

static bool decode(struct call *call, struct restoration *restoration)
{
    if (!rdb_payload_intact(call->args[2], call->job))
        return call_refuse(call, "DUMP payload version or checksum are wrong");
    /* A string is unpacked, listed, stored and logged, and packed integers take more at each step. */
    struct growth left = call_memory_left(call);
    uint64_t limit = MIN(MAX(MIN(left.kept, left.total / 4), call->args[2].size), RDB_PAYLOAD_LIMIT);
    enum status status = rdb_restore(call->args[2], limit, call->transaction->space, &restoration->contents,
                                     &restoration->elements, call->job);
    if (status == STATUS_TOO_BIG && limit < RDB_PAYLOAD_LIMIT) {
        reply_error(call->reply, OUT_OF_MEMORY);
        return false;
    }
    if (status != STATUS_DAMAGED)
        return call_check(call, status);
    return call_refuse(call, "Bad data format");
}

static void drop_or_measure_field(void *context, const struct element *field)
{
    struct restoration *restoration = context;
    if ((int64_t)field->score <= restoration->transaction->now_ms) {
        hash_remove(&restoration->contents.value, field->bytes);
        restoration->elements.size = 0;
    } else {
        restoration->deadlines_size += DEADLINE_CHANGE_SIZE + restoration->key.size + field->bytes.size;
    }
    job_spend(restoration->transaction->job, KEY_WORK);
}

static void set_field_deadline(void *context, const struct element *field)
{
    struct restoration *restoration = context;
    struct transaction *transaction = restoration->transaction;
    if ((int64_t)field->score > transaction->now_ms)
        engine_set_member_deadlines(transaction, restoration->key, (int64_t)field->score, &field->bytes, 1);
    job_spend(transaction->job, KEY_WORK);
}

static enum status install(struct restoration *restoration, int64_t deadline_ms)
{
    struct transaction *transaction = restoration->transaction;
    struct rdb_value *contents = &restoration->contents;
    if (deadline_ms != NO_DEADLINE && deadline_ms <= transaction->now_ms) {
        engine_delete(transaction, restoration->key);
        return STATUS_OK;
    }
    restoration->deadlines_size = DEADLINE_CHANGE_SIZE + restoration->key.size;
    bool is_timed = value_count(&contents->field_deadlines) > 0;
    if (is_timed)
        elements_visit(&contents->field_deadlines, drop_or_measure_field, restoration, transaction->job);
    enum status status =
        engine_install_listed(transaction, restoration->key, &contents->value,
                              buffer_slice(&restoration->elements), restoration->deadlines_size);
    if (status != STATUS_OK)
        return status;
    if (is_timed)
        elements_visit(&contents->field_deadlines, set_field_deadline, restoration, transaction->job);
    if (deadline_ms != NO_DEADLINE)
        engine_set_deadline(transaction, restoration->key, deadline_ms);
    return STATUS_OK;
}

static void restore(struct call *call)
{
    struct restoration restoration = {.transaction = call->transaction, .key = call->args[0]};
    if (!parse_options(call, &restoration))
        return;
    if (!restoration.replace && transaction_has_key(call->transaction, restoration.key)) {
        reply_error(call->reply, "BUSYKEY Target key name already exists.");
        return;
    }
    int64_t deadline_ms;
    if (!parse_deadline(call, restoration.absolute, &deadline_ms) ||
        call_defer(call, rdb_restore_work(call->args[2])))
        return;
    if (decode(call, &restoration)) {
        if (call_check(call, install(&restoration, deadline_ms)))
            reply_ok(call->reply);
        rdb_value_destroy(&restoration.contents, call->job);
    }
    buffer_free(&restoration.elements);
}

#define RESTORE_USAGE "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"

static const struct command commands[] = {
    {"dump", "key", "Returns a value in Redis's serialized form.", EXACTLY(1), 0, ONE_KEY, .run = dump},
    {"restore", RESTORE_USAGE, "Creates a key from what DUMP returned, here or on Redis or Valkey.",
     AT_LEAST(3), WRITES, ONE_KEY, .run = restore},
    {"restore-asking", RESTORE_USAGE, "The same as RESTORE. Redis Cluster's MIGRATE sends it.", AT_LEAST(3),
     WRITES, ONE_KEY, .run = restore},
    {0},
};

const struct command_family dump_commands = {"generic", commands};
