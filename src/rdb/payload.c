/* A payload is a type byte and a value as in a file, then the version in 2 bytes and a checksum. */
#include "rdb/rdb.h"

#include "base/bytes.h"
#include "rdb/decode_internal.h"
#include "rdb/foreign_internal.h"
#include "rdb/format_internal.h"
#include "rdb/output_internal.h"

enum {
    FOOTER_SIZE = sizeof(uint16_t) + sizeof(uint64_t),
    CHECKED_AT_ONCE = 16 * 1024,
    BYTES_PER_WORK = 32,
    ELEMENT_WORK = 30,
    PLAIN_BYTE_WORK = 3,   /* compression may make 88 of it */
    PACKED_BYTE_WORK = 20, /* a packed element may be one byte, and compression makes that many more */
};

static size_t dump_to(const struct rdb_value *contents, rdb_sink *sink, void *context, struct job *job)
{
    bool timed = contents->value.type == VALUE_HASH && rdb_has_member_deadlines(contents);
    uint8_t gathered[RDB_GATHERED_SIZE];
    struct rdb_output output = {sink, context, gathered, job,
                                .target = timed ? RDB_FOR_REDIS_7_4 : RDB_FOR_ANY};
    rdb_output_value(&output, NULL, contents);
    rdb_output_fixed(&output, timed ? RDB_VERSION_FIELD_DEADLINES : RDB_VERSION_PORTABLE, sizeof(uint16_t));
    rdb_output_finish(&output);
    return output.size;
}

void rdb_dump(const struct rdb_value *contents, rdb_sink *sink, void *context, struct job *job)
{
    dump_to(contents, sink, context, job);
}

size_t rdb_dump_size(const struct rdb_value *contents, struct job *job)
{
    return dump_to(contents, NULL, NULL, job);
}

static unsigned version_of(struct slice payload)
{
    return load_u16(payload.data + payload.size - FOOTER_SIZE);
}

bool rdb_payload_intact(struct slice payload, struct job *job)
{
    if (payload.size < FOOTER_SIZE ||
        (version_of(payload) > RDB_VERSION_NEWEST && version_of(payload) != RDB_VERSION_VALKEY))
        return false;
    uint64_t checksum = 0;
    size_t end = payload.size - sizeof checksum;
    for (size_t at = 0; at < end; at += CHECKED_AT_ONCE) {
        checksum = rdb_checksum(checksum, slice_of(payload.data + at, MIN(end - at, CHECKED_AT_ONCE)));
        job_spend(job, CHECKED_AT_ONCE / BYTES_PER_WORK);
    }
    return checksum == load_u64(payload.data + end);
}

const char *rdb_payload_foreign_type(struct slice payload)
{
    if (payload.size <= FOOTER_SIZE)
        return NULL;
    const char *name = rdb_foreign_type_name(payload.data[0], version_of(payload) == RDB_VERSION_VALKEY);
    return name && rdb_payload_intact(payload, NULL) ? name : NULL;
}

uint64_t rdb_restore_work(struct slice payload)
{
    if (payload.size <= FOOTER_SIZE || payload.data[0] == RDB_TYPE_STRING)
        return payload.size * PLAIN_BYTE_WORK;
    if (!rdb_is_counted(payload.data[0]))
        return payload.size * PACKED_BYTE_WORK;
    struct rdb_input input = {.rest = slice_of(payload.data + 1, payload.size - 1)};
    uint64_t count = rdb_input_length(&input);
    return payload.size * PLAIN_BYTE_WORK + MIN(count, payload.size) * ELEMENT_WORK;
}

enum status rdb_restore(struct slice payload, uint64_t limit, struct value_space *space,
                        struct rdb_value *contents, struct buffer *elements, struct job *job)
{
    struct rdb_input input = {.rest = slice_of(payload.data, payload.size - FOOTER_SIZE),
                              .elements = *elements,
                              .job = job,
                              .allowance = limit,
                              .valkey = version_of(payload) == RDB_VERSION_VALKEY};
    struct rdb_parts parts;
    struct slice string;
    input.elements.size = 0;
    bool known = rdb_decode(&input, (unsigned)rdb_input_fixed(&input, 1), &parts, &string);
    *elements = input.elements;
    input.elements = (struct buffer){0};
    enum status status = known ? input.status : STATUS_DAMAGED;
    if (status == STATUS_OK &&
        (input.rest.size > 0 || rdb_is_empty_collection(parts) ||
         !rdb_build(parts, parts.type == VALUE_STRING ? string.data : elements->data, space, contents, job)))
        status = STATUS_DAMAGED;
    if (status == STATUS_OK)
        elements->size -= parts.deadlines_size;
    rdb_input_free(&input);
    return status;
}
