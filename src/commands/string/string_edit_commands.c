#include "commands/string/string_edit_commands_internal.h"

#include "base/long_double.h"
#include "commands/string_reply_internal.h"
#include "engine/changes/string_changes.h"

#include <math.h>

static void increment(struct call *call, int64_t step)
{
    int64_t sum;
    enum status status = engine_string_increment(call->transaction, call->args[0], step, &sum);
    if (status == STATUS_INVALID)
        call_refuse(call, "value is not an integer or out of range");
    else if (status == STATUS_TOO_BIG)
        call_refuse(call, "increment or decrement would overflow");
    else if (call_check(call, status))
        reply_integer(call->reply, sum);
}

void incr_command(struct call *call)
{
    increment(call, 1);
}

void decr_command(struct call *call)
{
    increment(call, -1);
}

void incrby_command(struct call *call)
{
    int64_t step;
    if (call_integer(call, call->args[1], &step))
        increment(call, step);
}

void decrby_command(struct call *call)
{
    int64_t step;
    if (!call_integer(call, call->args[1], &step))
        return;
    if (step == INT64_MIN)
        call_refuse(call, "decrement would overflow");
    else
        increment(call, -step);
}

void incrbyfloat_command(struct call *call)
{
    struct transaction *transaction = call->transaction;
    struct value string;
    enum status status = transaction_read(transaction, call->args[0], VALUE_STRING, &string);
    if (!call_check(call, status))
        return;
    long double old = 0, step;
    bool is_number = status == STATUS_NOT_FOUND ||
                     (string_size(&string) < LONG_DOUBLE_TEXT_SIZE &&
                      long_double_parse(string_bytes(&string, &transaction->arena, NULL), &old));
    if (!is_number || !long_double_parse(call->args[1], &step)) {
        call_refuse(call, "value is not a valid float");
        return;
    }
    if (!isfinite(old + step)) {
        call_refuse(call, "increment would produce NaN or Infinity");
        return;
    }
    uint8_t room[LONG_DOUBLE_TEXT_SIZE];
    struct slice sum = long_double_format(old + step, room);
    if (!call_check(call, transaction_reserve(transaction, call->args[0].size + sizeof room, false)))
        return;
    engine_string_set(transaction, call->args[0], sum, KEEP_DEADLINE);
    reply_bulk(call->reply, sum);
}

static void write_at(struct call *call, size_t offset, struct slice bytes)
{
    if (call_defer(call, string_work(bytes.size)))
        return;
    size_t size;
    enum status status = engine_string_write(call->transaction, call->args[0], offset, bytes, &size);
    if (status == STATUS_TOO_BIG)
        call_refuse(call, "string exceeds maximum allowed size (proto-max-bulk-len)");
    else if (call_check(call, status))
        reply_count(call->reply, size);
}

void append_command(struct call *call)
{
    write_at(call, STRING_END, call->args[1]);
}

void setrange_command(struct call *call)
{
    int64_t offset;
    if (!call_integer(call, call->args[1], &offset))
        return;
    if (offset < 0)
        call_refuse(call, "offset is out of range");
    else
        write_at(call, (size_t)offset, call->args[2]);
}

bool string_clamp_range(int64_t *first, int64_t *last, int64_t size)
{
    if (*first < 0)
        *first = MAX(*first + size, 0);
    if (*last < 0)
        *last = MAX(*last + size, 0);
    *last = MIN(*last, size - 1);
    return *first <= *last;
}

void getrange_command(struct call *call)
{
    int64_t first, last;
    struct value string;
    if (!call_integer(call, call->args[1], &first) || !call_integer(call, call->args[2], &last) ||
        !call_read(call, call->args[0], VALUE_STRING, &string))
        return;
    bool backwards = last < first && first < 0;
    if (backwards || !string_clamp_range(&first, &last, (int64_t)string_size(&string))) {
        reply_bulk(call->reply, SLICE(""));
        return;
    }
    size_t size = (size_t)(last - first + 1);
    if (!reply_lend_string(call, &string, (size_t)first, size) && !call_defer(call, string_work(size)))
        reply_string_range(call, &string, (size_t)first, size);
}

void strlen_command(struct call *call)
{
    struct value string;
    if (call_read(call, call->args[0], VALUE_STRING, &string))
        reply_count(call->reply, string_size(&string));
}
