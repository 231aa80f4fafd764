#include "commands/call.h"

#include "base/number.h"
#include "base/require.h"
#include "base/score.h"
#include "base/time_units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

bool call_hand_over(struct call *call)
{
    struct reply *reply = call->reply;
    reply->overflowed = reply->overflowed || (reply->accept && !reply->accept(reply));
    return !reply->overflowed;
}

struct growth call_memory_left(const struct call *call)
{
    return call->memory_left ? call->memory_left(call) : (struct growth){UINT64_MAX, UINT64_MAX};
}

bool call_has_memory(struct call *call, uint64_t kept, uint64_t scratch)
{
    call->promised_memory = 0;
    call->scratch = scratch;
    if (kept + scratch <= SMALL_GROWTH)
        return true;
    struct growth left = call_memory_left(call);
    if (kept > left.kept || kept + scratch > left.total)
        return false;
    call->promised_memory = kept + scratch;
    return true;
}

static bool has_disk_room(struct call *call, uint64_t kept)
{
    return kept <= SMALL_GROWTH || transaction_has_room(call->transaction, kept);
}

bool call_can_afford(struct call *call, uint64_t kept, uint64_t scratch)
{
    return call_has_memory(call, kept, scratch) && has_disk_room(call, kept);
}

bool call_afford(struct call *call, uint64_t kept, uint64_t scratch)
{
    if (call_has_memory(call, kept, scratch))
        return has_disk_room(call, kept) || call_check(call, STATUS_NO_SPACE);
    reply_error(call->reply, OUT_OF_MEMORY);
    return false;
}

bool call_check(struct call *call, enum status status)
{
    switch (status) {
    case STATUS_OK:
    case STATUS_NOT_FOUND:
        return true;
    case STATUS_WRONG_TYPE:
        reply_error(call->reply, "WRONGTYPE Operation against a key holding the wrong kind of value");
        return false;
    case STATUS_NO_SPACE:
        reply_error(call->reply,
                    "MISCONF The disk is full, so the write was refused. Reads and deletes go on, "
                    "and writes resume when there is space.");
        return false;
    case STATUS_TOO_BIG:
        reply_error(call->reply, "ERR the change is too large for one command or transaction");
        return false;
    default:
        UNREACHABLE();
    }
}

bool call_refuse(struct call *call, const char *format, ...)
{
    struct error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    reply_error(call->reply, "ERR %s", message.text);
    return false;
}

bool call_syntax_error(struct call *call)
{
    return call_refuse(call, "syntax error");
}

bool call_arity_error(struct call *call)
{
    return call_refuse(call, "wrong number of arguments for '%s' command", call->command->name);
}

bool call_integer(struct call *call, struct slice text, int64_t *value)
{
    return integer_parse(text, value) || call_refuse(call, "value is not an integer or out of range");
}

bool call_integer_between(struct call *call, struct slice text, int64_t least, int64_t most,
                          const char *message, int64_t *value)
{
    if (integer_parse(text, value) && *value >= least && *value <= most)
        return true;
    if (message)
        return call_refuse(call, "%s", message);
    if (call_integer(call, text, value))
        reply_error(call->reply, "ERR value is out of range, value must between %" PRId64 " and %" PRId64,
                    least, most);
    return false;
}

bool call_count(struct call *call, struct slice text, int64_t *value)
{
    return call_integer_between(call, text, 0, INT64_MAX, "value is out of range, must be positive", value);
}

bool call_double(struct call *call, struct slice text, double *value)
{
    return score_parse(text, value) || call_refuse(call, "value is not a valid float");
}

bool call_timeout(struct call *call, struct slice text, int64_t *timeout_ms)
{
    double seconds;
    if (!score_parse(text, &seconds))
        return call_refuse(call, "timeout is not a float or out of range");
    double milliseconds = ceil(seconds * MS_PER_SECOND);
    if (milliseconds < 0)
        return call_refuse(call, "timeout is negative");
    if (milliseconds >= (double)(INT64_MAX - call->transaction->now_ms))
        return call_refuse(call, "timeout is out of range");
    *timeout_ms = (int64_t)milliseconds;
    return true;
}

bool call_sample_count(struct call *call, struct slice text, int64_t *count)
{
    if (!call_integer_between(call, text, -INT64_MAX, INT64_MAX, NULL, count))
        return false;
    if (*count >= -REPEATED_SAMPLE_LIMIT)
        return true;
    reply_error(call->reply, "ERR value is out of range: a sample with repeats has at most %d members",
                REPEATED_SAMPLE_LIMIT);
    return false;
}
