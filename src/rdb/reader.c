#include "base/time_units.h"
#include "rdb/rdb.h"

#include "base/memory.h"
#include "rdb/decode_internal.h"
#include "rdb/foreign_internal.h"
#include "rdb/format_internal.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    SHOWN_KEY_SIZE = 200
};

struct rdb_reader {
    struct rdb_input input;
    struct value_space *space;
    unsigned version; /* 0 before the header */
    uint64_t database;
    struct buffer key;
    enum rdb_role role;
};

struct rdb_reader *rdb_reader_create(FILE *file, struct value_space *space)
{
    struct rdb_reader *reader = memory_zeroed(1, sizeof *reader);
    reader->input.file = file;
    reader->input.allowance = UINT64_MAX;
    reader->space = space;
    return reader;
}

void rdb_reader_destroy(struct rdb_reader *reader)
{
    rdb_input_free(&reader->input);
    buffer_free(&reader->key);
    memory_free(reader);
}

/* 0 unless the header has that magic. */
static unsigned version_after(struct slice magic, const uint8_t *header)
{
    if (!slice_equal(slice_of(header, magic.size), magic))
        return 0;
    unsigned version = 0;
    for (size_t i = magic.size; i < RDB_HEADER_SIZE; i++) {
        if (!isdigit(header[i]))
            return 0;
        version = version * 10 + (unsigned)(header[i] - '0');
    }
    return version;
}

static void read_header(struct rdb_reader *reader)
{
    struct rdb_input *input = &reader->input;
    uint8_t header[RDB_HEADER_SIZE];
    rdb_input_bytes(input, header, sizeof header);
    reader->version = version_after(SLICE(RDB_VALKEY_MAGIC), header);
    input->valkey = reader->version != 0;
    if (!input->valkey)
        reader->version = version_after(SLICE(RDB_REDIS_MAGIC), header);
    unsigned newest = input->valkey ? RDB_VERSION_VALKEY : RDB_VERSION_NEWEST;
    if (reader->version == 0)
        rdb_input_fail(input, STATUS_DAMAGED, "this is not an RDB file");
    else if (reader->version > newest)
        rdb_input_fail(input, STATUS_TOO_NEW,
                       "%s's RDB version %u is newer than %u, the last that can be read",
                       input->valkey ? "Valkey" : "Redis", reader->version, newest);
}

static void read_trailer(struct rdb_reader *reader)
{
    if (reader->version < RDB_VERSION_CHECKSUMS)
        return;
    uint64_t computed = rdb_input_checksum(&reader->input);
    uint64_t stored = rdb_input_fixed(&reader->input, sizeof stored);
    if (stored != 0 && stored != computed)
        rdb_input_fail(&reader->input, STATUS_DAMAGED, "the checksum does not match what comes before it");
}

static void name_key_in_error(struct rdb_input *input, struct slice key)
{
    struct buffer shown = {0};
    buffer_append_escaped(&shown, slice_of(key.data, MIN(key.size, SHOWN_KEY_SIZE)));
    input->status = error_wrap(&input->error, input->status, "key '%s'", (const char *)shown.data);
    buffer_free(&shown);
}

/* What follows may be anything, so its being no key must not hide the number. */
static void refuse_unknown(struct rdb_reader *reader, unsigned type, uint64_t offset)
{
    struct rdb_input *input = &reader->input;
    struct slice key = type < RDB_OP_LEAST ? rdb_input_string(input, &reader->key) : SLICE("");
    bool is_new = !input->valkey && reader->version > RDB_VERSION_ALL_TYPES_KNOWN;
    input->status = error_set(&input->error, is_new ? STATUS_TOO_NEW : STATUS_DAMAGED,
                              "at offset %" PRIu64 ": type or opcode %u is unknown, so nothing after it can "
                              "be read (RDB version %u)",
                              offset, type, reader->version);
    if (key.size > 0)
        name_key_in_error(input, key);
}

/* False if there turned out to be nothing to hand on. */
static bool read_key(struct rdb_reader *reader, unsigned type, struct rdb_item *item)
{
    struct rdb_input *input = &reader->input;
    if (!rdb_can_decode(type, input->valkey) && !rdb_foreign_type_name(type, input->valkey)) {
        refuse_unknown(reader, type, item->offset);
        return false;
    }
    item->database = reader->database;
    item->key = rdb_input_string(input, &reader->key);
    if (!rdb_input_ok(input))
        return false;
    item->kind = rdb_decode(input, type, reader->space, &item->contents) ? RDB_KEY : RDB_FOREIGN_KEY;
    if (item->kind == RDB_FOREIGN_KEY)
        rdb_skip_foreign_value(input, type, item->foreign_type, sizeof item->foreign_type);
    if (!rdb_input_ok(input))
        name_key_in_error(input, item->key);
    if (item->kind == RDB_FOREIGN_KEY || !rdb_is_empty_collection(&item->contents))
        return true;
    rdb_value_destroy(&item->contents, NULL);
    *item = (struct rdb_item){0};
    return false;
}

/* To Redis -1 is no deadline; any other before the epoch has simply passed. */
static int64_t deadline_of(int64_t stored_ms)
{
    return stored_ms == -1 ? 0 : MAX(stored_ms, 1);
}

static void read_property(struct rdb_reader *reader)
{
    struct slice name = rdb_input_string(&reader->input, &reader->key);
    enum rdb_role role = slice_is(name, "aof-base")       ? RDB_AOF_BASE
                         : slice_is(name, "aof-preamble") ? RDB_AOF_PREAMBLE
                                                          : RDB_SNAPSHOT;
    if (!slice_is(rdb_input_string(&reader->input, &reader->key), "0") && role != RDB_SNAPSHOT)
        reader->role = role;
}

/* False if it is no opcode of that kind. */
static bool skip_hint(struct rdb_input *input, unsigned opcode)
{
    if (opcode == RDB_OP_TABLE_SIZES) {
        rdb_input_skip(input, "ll");
    } else if (opcode == RDB_OP_SLOT_INFO) {
        rdb_input_skip(input, "lll");
    } else if (opcode == RDB_OP_IDLE_TIME) {
        rdb_input_skip(input, "l");
    } else if (opcode == RDB_OP_FREQUENCY) {
        rdb_input_bytes(input, NULL, 1);
    } else if (opcode == RDB_OP_VALKEY_SLOT_IMPORT && input->valkey) {
        rdb_input_skip(input, "s");
        rdb_input_skip_counted(input, "ll");
    } else {
        return false;
    }
    return true;
}

/* Returns whether the item is complete. */
static bool read_step(struct rdb_reader *reader, struct rdb_item *item)
{
    struct rdb_input *input = &reader->input;
    item->offset = input->offset;
    unsigned opcode = (unsigned)rdb_input_fixed(input, 1);
    switch (opcode) {
    case RDB_OP_PROPERTY:
        read_property(reader);
        return false;
    case RDB_OP_DATABASE:
        reader->database = rdb_input_length(input);
        return false;
    case RDB_OP_DEADLINE_SECONDS:
        item->deadline_ms =
            deadline_of((int64_t)(int32_t)rdb_input_fixed(input, sizeof(int32_t)) * MS_PER_SECOND);
        return false;
    case RDB_OP_DEADLINE_MS:
        item->deadline_ms = deadline_of((int64_t)rdb_input_fixed(input, sizeof(int64_t)));
        return false;
    case RDB_OP_FUNCTION:
        item->kind = RDB_FOREIGN_DATA;
        snprintf(item->foreign_type, sizeof item->foreign_type, "function library");
        rdb_input_skip(input, "s");
        return true;
    case RDB_OP_MODULE_DATA:
        item->kind = RDB_FOREIGN_DATA;
        rdb_skip_module(input, item->foreign_type, sizeof item->foreign_type);
        return true;
    case RDB_OP_END:
        item->kind = RDB_END;
        read_trailer(reader);
        return true;
    default:
        return !skip_hint(input, opcode) && read_key(reader, opcode, item);
    }
}

enum status rdb_reader_next(struct rdb_reader *reader, struct rdb_item *item, struct error *error)
{
    struct rdb_input *input = &reader->input;
    if (reader->version == 0)
        read_header(reader);
    *item = (struct rdb_item){0};
    for (bool complete = false; !complete && rdb_input_ok(input);)
        complete = read_step(reader, item);
    if (!rdb_input_ok(input))
        *error = input->error;
    return input->status;
}

struct rdb_end rdb_reader_end(const struct rdb_reader *reader)
{
    return (struct rdb_end){reader->role, reader->input.offset, reader->input.rest};
}
