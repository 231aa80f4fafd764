/* Reads the input as an RDB file and as a DUMP payload. Whatever is accepted must be sound, and must
 * survive being dumped and restored. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/heap_round_trip.h"

#include "base/bytes.h"
#include "base/require.h"
#include "rdb/format_internal.h"
#include "rdb/rdb.h"

static void append_to(void *buffer, struct slice bytes)
{
    buffer_append(buffer, bytes);
}

static void check_and_destroy(struct rdb_value *contents)
{
    struct value *value = &contents->value;
    REQUIRE(value_class_of(value->type)->check(value) == NULL);
    struct buffer payload = {0};
    rdb_dump(contents, append_to, &payload, NULL);
    REQUIRE(payload.size == rdb_dump_size(contents, NULL) &&
            rdb_payload_intact(buffer_slice(&payload), NULL));
    struct rdb_value twin;
    struct buffer elements = {0};
    REQUIRE(rdb_restore(buffer_slice(&payload), RDB_PAYLOAD_LIMIT, value->space, &twin, &elements, NULL) ==
            STATUS_OK);
    buffer_free(&elements);
    REQUIRE(value_count(&twin.value) == value_count(value));
    REQUIRE(value_count(&twin.field_deadlines) == value_count(&contents->field_deadlines));
    rdb_value_destroy(&twin, NULL);
    rdb_value_destroy(contents, NULL);
    buffer_free(&payload);
}

static void read_as_file(struct value_space *space, struct slice input)
{
    FILE *file = fmemopen((void *)input.data, input.size, "r");
    REQUIRE(file);
    struct rdb_reader *reader = rdb_reader_create(file, space);
    struct rdb_item item;
    struct error error;
    while (rdb_reader_next(reader, &item, &error) == STATUS_OK && item.kind != RDB_END)
        if (item.kind == RDB_KEY)
            check_and_destroy(&item.contents);
    rdb_reader_destroy(reader);
    fclose(file);
}

static void read_as_payload(struct value_space *space, struct slice input)
{
    struct buffer payload = {0};
    buffer_append(&payload, input);
    append_u16(&payload, RDB_VERSION_NEWEST);
    append_u64(&payload, rdb_checksum(0, buffer_slice(&payload)));
    struct rdb_value contents;
    struct buffer elements = {0};
    if (rdb_restore(buffer_slice(&payload), RDB_PAYLOAD_LIMIT, space, &contents, &elements, NULL) ==
        STATUS_OK)
        check_and_destroy(&contents);
    buffer_free(&elements);
    buffer_free(&payload);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct value_space space = {NULL, DEFAULT_ENCODING_LIMITS, .random = random_seeded(1)};
    value_space_create(&space, heap_create((struct hash_key){{1, 2}}));
    if (size > 0)
        read_as_file(&space, slice_of(data, size));
    read_as_payload(&space, slice_of(data, size));
    REQUIRE(pages_in_use(&space) == 0);
    value_space_destroy(&space);
    return 0;
}
