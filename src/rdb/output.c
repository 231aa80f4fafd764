#include "rdb/output_internal.h"

#include "base/bytes.h"
#include "base/number.h"
#include "rdb/format_internal.h"
#include "types/elements.h"
#include "types/string/string.h"
#include "types/zset/zset.h"

#include <endian.h>

enum {
    FLUSH_WORK = 150,
    INT32_TEXT_SIZE = sizeof "-2147483648" - 1
};

static void flush(struct rdb_output *output)
{
    struct slice bytes = slice_of(output->gathered, output->held);
    output->checksum = rdb_checksum(output->checksum, bytes);
    output->sink(output->context, bytes);
    output->held = 0;
    job_spend(output->job, FLUSH_WORK);
}

NOT_INLINED static void gather_in_pieces(struct rdb_output *output, struct slice bytes)
{
    for (size_t done = 0; output->sink && done < bytes.size;) {
        size_t piece = MIN(bytes.size - done, RDB_GATHERED_SIZE - output->held);
        memcpy(output->gathered + output->held, bytes.data + done, piece);
        output->held += piece;
        done += piece;
        if (output->held == RDB_GATHERED_SIZE)
            flush(output);
    }
}

void rdb_output_bytes(struct rdb_output *output, struct slice bytes)
{
    output->size += bytes.size;
    if (!output->sink || output->held + bytes.size >= RDB_GATHERED_SIZE) {
        gather_in_pieces(output, bytes);
        return;
    }
    uint8_t *at = output->gathered + output->held;
    output->held += bytes.size;
    short_copy(at, bytes);
}

void rdb_output_fixed(struct rdb_output *output, uint64_t number, size_t size)
{
    output->size += size;
    if (!output->sink || output->held + sizeof number >= RDB_GATHERED_SIZE) {
        gather_in_pieces(output, slice_of(&number, size));
        return;
    }
    output->held += size;
    store_u64(output->gathered + output->held - size, number);
}

void rdb_output_length(struct rdb_output *output, uint64_t length)
{
    if (length < RDB_LENGTH_14_BITS) {
        rdb_output_fixed(output, length, 1);
    } else if (length < 1 << 14) {
        rdb_output_fixed(output, htobe16((uint16_t)(RDB_LENGTH_14_BITS << 8 | length)), sizeof(uint16_t));
    } else if (length <= UINT32_MAX) {
        rdb_output_fixed(output, RDB_LENGTH_32_BITS, 1);
        rdb_output_fixed(output, htobe32((uint32_t)length), sizeof(uint32_t));
    } else {
        rdb_output_fixed(output, RDB_LENGTH_64_BITS, 1);
        rdb_output_fixed(output, htobe64(length), sizeof(uint64_t));
    }
}

static void output_string(struct rdb_output *output, struct slice bytes)
{
    int64_t number;
    if (bytes.size <= INT32_TEXT_SIZE && integer_parse(bytes, &number) && number >= INT32_MIN &&
        number <= INT32_MAX) {
        unsigned width = number == (int8_t)number ? 0 : number == (int16_t)number ? 1 : 2;
        rdb_output_fixed(output, RDB_STRING_INT8 + width, 1);
        rdb_output_fixed(output, (uint64_t)number, 1U << width);
    } else {
        rdb_output_length(output, bytes.size);
        rdb_output_bytes(output, bytes);
    }
}

bool rdb_has_member_deadlines(const struct rdb_value *contents)
{
    return contents->field_deadlines.type == VALUE_ZSET && zset_count(&contents->field_deadlines) > 0;
}

struct encoder {
    struct rdb_output *output;
    const struct rdb_value *contents;
    enum element_payload payload;
    uint64_t least_deadline_ms;
};

static void write_element(void *context, const struct element *element)
{
    struct encoder *encoder = context;
    enum value_type type = encoder->contents->value.type;
    if (type == VALUE_STRING)
        rdb_output_bytes(encoder->output, element->bytes);
    else
        output_string(encoder->output, element->bytes);
    if (encoder->payload == PAYLOAD_VALUE)
        output_string(encoder->output, element->value);
    else if (encoder->payload == PAYLOAD_SCORE)
        rdb_output_fixed(encoder->output, load_u64(&element->score), sizeof element->score);
}

static void write_timed_field(void *context, const struct element *element)
{
    struct encoder *encoder = context;
    struct rdb_output *output = encoder->output;
    double deadline_ms;
    bool timed = zset_score(&encoder->contents->field_deadlines, element->bytes, &deadline_ms);
    if (output->target == RDB_FOR_REDIS_7_4)
        rdb_output_length(output, timed ? (uint64_t)deadline_ms - encoder->least_deadline_ms + 1 : 0);
    write_element(encoder, element);
    if (output->target == RDB_FOR_VALKEY_9)
        rdb_output_fixed(output, timed ? (uint64_t)deadline_ms : UINT64_MAX, sizeof(uint64_t));
}

void rdb_output_value(struct rdb_output *output, const struct slice *key, const struct rdb_value *contents)
{
    static const uint8_t plain_types[] = {[VALUE_STRING] = RDB_TYPE_STRING,
                                          [VALUE_LIST] = RDB_TYPE_LIST,
                                          [VALUE_SET] = RDB_TYPE_SET,
                                          [VALUE_ZSET] = RDB_TYPE_ZSET,
                                          [VALUE_HASH] = RDB_TYPE_HASH};
    const struct value *value = &contents->value;
    bool timed =
        value->type == VALUE_HASH && output->target != RDB_FOR_ANY && rdb_has_member_deadlines(contents);
    uint8_t timed_type =
        output->target == RDB_FOR_VALKEY_9 ? RDB_TYPE_VALKEY_TIMED_HASH : RDB_TYPE_TIMED_HASH;
    rdb_output_fixed(output, timed ? timed_type : plain_types[value->type], 1);
    if (key)
        output_string(output, *key);
    if (value->type == VALUE_STRING && !value->object) {
        output_string(output, value->flat);
        return;
    }
    struct encoder encoder = {
        .output = output, .contents = contents, .payload = elements_payload(value->type)};
    if (timed && output->target == RDB_FOR_REDIS_7_4) {
        encoder.least_deadline_ms = (uint64_t)zset_score_at(&contents->field_deadlines, 0);
        rdb_output_fixed(output, encoder.least_deadline_ms, sizeof(uint64_t));
    }
    rdb_output_length(output, value_count(value));
    elements_visit(value, timed ? write_timed_field : write_element, &encoder, output->job);
}

void rdb_output_finish(struct rdb_output *output)
{
    output->size += sizeof output->checksum;
    if (!output->sink)
        return;
    flush(output);
    output->sink(output->context, slice_of(&output->checksum, sizeof output->checksum));
}
