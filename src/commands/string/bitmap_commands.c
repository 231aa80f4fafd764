/* The commands that treat a string as bits. */
#include "base/number.h"
#include "commands/key_work_internal.h"
#include "commands/string/string_edit_commands_internal.h"
#include "engine/changes/string_changes.h"

enum {
    FIELD_WORK = 10,
    VECTOR_SPEEDUP = 8, /* of a pass over a bitmap, against what string_work allows */
    COUNTING_SPEEDUP = 4,
};

/* With a `field_width`, "#N" means the Nth field of that width. */
static bool parse_offset(struct call *call, struct slice text, unsigned field_width, uint64_t *offset)
{
    bool counts_fields = field_width && text.size > 0 && text.data[0] == '#';
    int64_t number;
    if (!integer_parse(counts_fields ? slice_of(text.data + 1, text.size - 1) : text, &number) ||
        __builtin_mul_overflow(number, counts_fields ? field_width : 1, offset) || *offset >= BITMAP_MAX_BITS)
        return call_refuse(call, "bit offset is not an integer or out of range");
    return true;
}

static bool read_fields(struct call *call, struct bit_field *fields, size_t count)
{
    struct value string;
    if (!call_read(call, call->args[0], VALUE_STRING, &string))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct bit_patch unused;
        bitmap_run_field(&string, &fields[i], &unused);
        job_spend(call->job, FIELD_WORK);
    }
    return true;
}

static bool write_fields(struct call *call, struct bit_field *fields, size_t count)
{
    /* The zeros between the fields take no memory. */
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++)
        if (fields[i].action != BIT_FIELD_GET)
            end = MAX(end, fields[i].offset + fields[i].width);
    return call_afford(call, MIN(end / 8, count * STRING_PAGE_SPAN), 0) &&
           call_check(call, engine_bitmap_run_fields(call->transaction, call->args[0], fields, count));
}

static void get_bit(struct call *call)
{
    struct bit_field bit = {.action = BIT_FIELD_GET, .width = 1};
    if (parse_offset(call, call->args[1], 0, &bit.offset) && read_fields(call, &bit, 1))
        reply_integer(call->reply, bit.result);
}

static void set_bit(struct call *call)
{
    struct bit_field bit = {.action = BIT_FIELD_SET, .width = 1};
    if (parse_offset(call, call->args[1], 0, &bit.offset) &&
        call_integer_between(call, call->args[2], 0, 1, "bit is not an integer or out of range",
                             &bit.operand) &&
        write_fields(call, &bit, 1))
        reply_integer(call->reply, bit.result);
}

struct range {
    int64_t first, last;
    bool in_bits;
};

static bool parse_unit(struct call *call, struct slice word, struct range *range)
{
    range->in_bits = slice_is(word, "bit");
    if (range->in_bits || slice_is(word, "byte"))
        return true;
    return call_syntax_error(call);
}

/* Makes it a range of the string's bits. False if it is empty. */
static bool resolve_range(struct range *range, const struct value *string)
{
    int64_t size = (int64_t)string_size(string);
    if (!string_clamp_range(&range->first, &range->last, range->in_bits ? size * 8 : size))
        return false;
    if (!range->in_bits)
        *range = (struct range){range->first * 8, range->last * 8 + 7, true};
    return true;
}

static uint64_t range_work(struct range range)
{
    return string_work((size_t)(range.last - range.first) / 8);
}

/* False after a reply: an error, or `if_missing`. */
static bool read_existing(struct call *call, int64_t if_missing, struct value *string)
{
    enum status status = transaction_read(call->transaction, call->args[0], VALUE_STRING, string);
    if (call_check(call, status) && status == STATUS_NOT_FOUND)
        reply_integer(call->reply, if_missing);
    return status == STATUS_OK;
}

static void bitcount(struct call *call)
{
    if (call->count == 2 || call->count > 4) {
        call_syntax_error(call);
        return;
    }
    struct range range = {0, -1, false};
    if (call->count > 1 &&
        (!call_integer(call, call->args[1], &range.first) || !call_integer(call, call->args[2], &range.last)))
        return;
    struct value string;
    if ((call->count == 4 && !parse_unit(call, call->args[3], &range)) || !read_existing(call, 0, &string))
        return;
    bool backwards = range.last < range.first && range.first < 0;
    if (backwards || !resolve_range(&range, &string))
        reply_integer(call->reply, 0);
    else if (!call_defer(call, range_work(range) / COUNTING_SPEEDUP))
        reply_count(call->reply,
                    bitmap_count(&string, (uint64_t)range.first, (uint64_t)range.last, call->job));
}

static void bitpos(struct call *call)
{
    int64_t bit;
    if (!call_integer(call, call->args[1], &bit))
        return;
    if (bit != 0 && bit != 1) {
        call_refuse(call, "The bit argument must be 1 or 0.");
        return;
    }
    if (call->count > 5) {
        call_syntax_error(call);
        return;
    }
    struct range range = {0, -1, false};
    bool has_end = call->count > 3;
    if ((call->count > 2 && !call_integer(call, call->args[2], &range.first)) ||
        (call->count > 4 && !parse_unit(call, call->args[4], &range)) ||
        (has_end && !call_integer(call, call->args[3], &range.last)))
        return;
    struct value string;
    if (!read_existing(call, bit ? -1 : 0, &string))
        return;
    if (!resolve_range(&range, &string)) {
        reply_integer(call->reply, -1);
    } else if (!call_defer(call, range_work(range))) {
        /* Without an end, the zeros that follow the string count. */
        uint64_t last = (uint64_t)range.last + !has_end;
        reply_integer(call->reply, bitmap_find(&string, bit, (uint64_t)range.first, last, call->job));
    }
}

/* False if the command was deferred or refused. */
static bool may_combine(struct call *call, const struct slice *keys, size_t count)
{
    if (call_defer(call, count * KEY_WORK))
        return false;
    uint64_t longest = 0;
    for (size_t i = 0; i < count; i++, job_spend(call->job, KEY_WORK)) {
        struct value string;
        if (transaction_read(call->transaction, keys[i], VALUE_STRING, &string) == STATUS_OK)
            longest = MAX(longest, string_size(&string));
    }
    return !call_defer(call, (count + 1) * string_work(longest) / VECTOR_SPEEDUP) &&
           call_afford(call, longest, 0);
}

static void bitop(struct call *call)
{
    enum bitmap_operator how = BITMAP_AND;
    while (how < BITMAP_OPERATOR_LIMIT && !slice_is(call->args[0], bitmap_operator_name(how)))
        how++;
    const struct slice *sources = call->args + 2;
    size_t count = call->count - 2, size;
    if (how == BITMAP_OPERATOR_LIMIT)
        call_syntax_error(call);
    else if (how == BITMAP_NOT && count != 1)
        call_refuse(call, "BITOP NOT must be called with a single source key.");
    else if (how >= BITMAP_DIFF && how != BITMAP_ONE && count < 2)
        call_refuse(call, "BITOP %s must be called with at least two source keys.",
                    bitmap_operator_name(how));
    else if (may_combine(call, sources, count) &&
             call_check(call,
                        engine_bitmap_combine(call->transaction, call->args[1], how, sources, count, &size)))
        reply_count(call->reply, size);
}

static bool parse_overflow(struct call *call, struct slice word, enum bit_overflow *overflow)
{
    if (slice_is(word, "wrap")) {
        *overflow = BIT_OVERFLOW_WRAP;
    } else if (slice_is(word, "sat")) {
        *overflow = BIT_OVERFLOW_SATURATE;
    } else if (slice_is(word, "fail")) {
        *overflow = BIT_OVERFLOW_FAIL;
    } else {
        return call_refuse(call, "Invalid OVERFLOW type specified");
    }
    return true;
}

static bool parse_field_type(struct call *call, struct slice text, struct bit_field *field)
{
    int64_t width;
    field->is_signed = text.size > 0 && text.data[0] == 'i';
    if (text.size == 0 || (!field->is_signed && text.data[0] != 'u') ||
        !integer_parse(slice_of(text.data + 1, text.size - 1), &width) || width < 1 ||
        width > (field->is_signed ? 64 : 63))
        return call_refuse(call, "Invalid bitfield type. Use something like i16 u8. "
                                 "Note that u64 is not supported but i64 is.");
    field->width = (unsigned)width;
    return true;
}

/* Parses the GET, SET or INCRBY at `*at`, and moves past it. */
static bool parse_field(struct call *call, size_t *at, struct bit_field *field)
{
    const struct slice *args = call->args + *at;
    bool gets = slice_is(args[0], "get"), sets = slice_is(args[0], "set");
    *at += gets ? 3 : 4;
    if (*at > call->count || (!gets && !sets && !slice_is(args[0], "incrby")))
        return call_syntax_error(call);
    if (!parse_field_type(call, args[1], field) || !parse_offset(call, args[2], field->width, &field->offset))
        return false;
    if (gets)
        return true;
    field->action = sets ? BIT_FIELD_SET : BIT_FIELD_INCREMENT;
    if (field->offset + field->width > BITMAP_MAX_BITS)
        return call_refuse(call, "bit offset is not an integer or out of range");
    return call_integer(call, args[3], &field->operand);
}

static void bitfield(struct call *call)
{
    if (call_defer(call, call->count * FIELD_WORK))
        return;
    struct bit_field *fields =
        arena_allocate(&call->transaction->arena, (call->count / 3 + 1) * sizeof *fields);
    enum bit_overflow overflow = BIT_OVERFLOW_WRAP;
    size_t count = 0;
    bool writes = false;
    for (size_t at = 1; at < call->count; job_spend(call->job, FIELD_WORK)) {
        if (slice_is(call->args[at], "overflow") && at + 1 < call->count) {
            if (!parse_overflow(call, call->args[at + 1], &overflow))
                return;
            at += 2;
            continue;
        }
        fields[count] = (struct bit_field){.action = BIT_FIELD_GET, .overflow = overflow};
        if (!parse_field(call, &at, &fields[count]))
            return;
        writes |= fields[count++].action != BIT_FIELD_GET;
    }
    if (writes && !(call->command->flags & WRITES)) {
        call_refuse(call, "BITFIELD_RO only supports the GET subcommand");
        return;
    }
    if (!(writes ? write_fields : read_fields)(call, fields, count))
        return;
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++, job_spend(call->job, 1))
        if (fields[i].failed)
            reply_null(call->reply);
        else
            reply_integer(call->reply, fields[i].result);
}

static const struct command commands[] = {
    {"getbit", "key offset", "Returns one bit of a string.", EXACTLY(2), FAST, ONE_KEY, .run = get_bit},
    {"setbit", "key offset value", "Sets one bit of a string and returns the old one.", EXACTLY(3), WRITES,
     ONE_KEY, .run = set_bit},
    {"bitcount", "key [start end [BYTE|BIT]]", "Counts the bits that are set.", AT_LEAST(1), 0, ONE_KEY,
     .run = bitcount},
    {"bitpos", "key bit [start [end [BYTE|BIT]]]", "Finds the first bit that is set, or clear.", AT_LEAST(2),
     0, ONE_KEY, .run = bitpos},
    {"bitop", "AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destkey key [key ...]",
     "Combines strings bit by bit and stores the result.", AT_LEAST(3), WRITES | STORES_FIRST,
     KEY_RANGE(1, -1, 1), .run = bitop},
    {"bitfield",
     "key [GET encoding offset|SET encoding offset value|INCRBY encoding offset increment|"
     "OVERFLOW behavior ...]",
     "Reads, sets and increments integers of any width within a string.", AT_LEAST(1), WRITES, ONE_KEY,
     .run = bitfield},
    {"bitfield_ro", "key [GET encoding offset ...]", "Reads integers of any width within a string.",
     AT_LEAST(1), FAST, ONE_KEY, .run = bitfield},
    {0},
};

const struct command_family bitmap_commands = {"bitmap", commands};
