#include "rdb/parser_internal.h"

#include "base/time_units.h"
#include "rdb/foreign_internal.h"
#include "rdb/format_internal.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    SHOWN_KEY_SIZE = 200
};

void rdb_parser_free(struct rdb_parser *parser)
{
    rdb_input_free(&parser->input);
    buffer_free(&parser->key);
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

static void read_header(struct rdb_parser *parser)
{
    struct rdb_input *input = &parser->input;
    uint8_t header[RDB_HEADER_SIZE];
    rdb_input_bytes(input, header, sizeof header);
    parser->version = version_after(SLICE(RDB_VALKEY_MAGIC), header);
    input->valkey = parser->version != 0;
    if (!input->valkey)
        parser->version = version_after(SLICE(RDB_REDIS_MAGIC), header);
    unsigned newest = input->valkey ? RDB_VERSION_VALKEY : RDB_VERSION_NEWEST;
    if (parser->version == 0)
        rdb_input_fail(input, STATUS_DAMAGED, "this is not an RDB file");
    else if (parser->version > newest)
        rdb_input_fail(input, STATUS_TOO_NEW,
                       "%s's RDB version %u is newer than %u, the last that can be read",
                       input->valkey ? "Valkey" : "Redis", parser->version, newest);
}

static void read_trailer(struct rdb_parser *parser)
{
    if (parser->version < RDB_VERSION_CHECKSUMS)
        return;
    uint64_t computed = rdb_input_checksum(&parser->input);
    uint64_t stored = rdb_input_fixed(&parser->input, sizeof stored);
    if (stored != 0 && stored != computed)
        rdb_input_fail(&parser->input, STATUS_DAMAGED, "the checksum does not match what comes before it");
}

enum status rdb_blame_key(struct slice key, enum status status, struct error *error)
{
    struct buffer shown = {0};
    buffer_append_escaped(&shown, slice_of(key.data, MIN(key.size, SHOWN_KEY_SIZE)));
    status = error_wrap(error, status, "key '%s'", (const char *)shown.data);
    buffer_free(&shown);
    return status;
}

/* What follows may be anything, so its being no key must not hide the number. */
static void refuse_unknown(struct rdb_parser *parser, unsigned type, uint64_t offset)
{
    struct rdb_input *input = &parser->input;
    struct slice key = type < RDB_OP_LEAST ? rdb_input_string(input, &parser->key) : SLICE("");
    bool is_new = !input->valkey && parser->version > RDB_VERSION_ALL_TYPES_KNOWN;
    input->status = error_set(&input->error, is_new ? STATUS_TOO_NEW : STATUS_DAMAGED,
                              "at offset %" PRIu64 ": type or opcode %u is unknown, so nothing after it can "
                              "be read (RDB version %u)",
                              offset, type, parser->version);
    if (key.size > 0)
        input->status = rdb_blame_key(key, input->status, &input->error);
}

/* False if there turned out to be nothing to hand on. */
static bool read_key(struct rdb_parser *parser, unsigned type, struct rdb_parsed_item *parsed)
{
    struct rdb_item *item = &parsed->item;
    struct rdb_input *input = &parser->input;
    if (!rdb_can_decode(type, input->valkey) && !rdb_foreign_type_name(type, input->valkey)) {
        refuse_unknown(parser, type, item->offset);
        return false;
    }
    item->database = parser->database;
    struct slice key = rdb_input_string(input, &parser->key), string = SLICE("");
    if (!rdb_input_ok(input))
        return false;
    item->key.size = key.size;
    parsed->start = input->elements.size;
    buffer_append(&input->elements, key);
    item->kind = rdb_decode(input, type, &parsed->parts, &string) ? RDB_KEY : RDB_FOREIGN_KEY;
    buffer_append(&input->elements, string);
    if (item->kind == RDB_FOREIGN_KEY)
        rdb_skip_foreign_value(input, type, item->foreign_type, sizeof item->foreign_type);
    if (!rdb_input_ok(input))
        input->status = rdb_blame_key(key, input->status, &input->error);
    if (item->kind == RDB_FOREIGN_KEY || !rdb_is_empty_collection(parsed->parts))
        return true;
    input->elements.size = parsed->start;
    *parsed = (struct rdb_parsed_item){0};
    return false;
}

/* To Redis -1 is no deadline; any other before the epoch has simply passed. */
static int64_t deadline_of(int64_t stored_ms)
{
    return stored_ms == -1 ? 0 : MAX(stored_ms, 1);
}

static void read_property(struct rdb_parser *parser)
{
    struct slice name = rdb_input_string(&parser->input, &parser->key);
    enum rdb_role role = slice_is(name, "aof-base")       ? RDB_AOF_BASE
                         : slice_is(name, "aof-preamble") ? RDB_AOF_PREAMBLE
                                                          : RDB_SNAPSHOT;
    if (!slice_is(rdb_input_string(&parser->input, &parser->key), "0") && role != RDB_SNAPSHOT)
        parser->role = role;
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
static bool read_step(struct rdb_parser *parser, struct rdb_parsed_item *parsed)
{
    struct rdb_item *item = &parsed->item;
    struct rdb_input *input = &parser->input;
    item->offset = input->offset;
    unsigned opcode = (unsigned)rdb_input_fixed(input, 1);
    switch (opcode) {
    case RDB_OP_PROPERTY:
        read_property(parser);
        return false;
    case RDB_OP_DATABASE:
        parser->database = rdb_input_length(input);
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
        read_trailer(parser);
        return true;
    default:
        return !skip_hint(input, opcode) && read_key(parser, opcode, parsed);
    }
}

bool rdb_parser_next(struct rdb_parser *parser, struct rdb_parsed_item *parsed)
{
    struct rdb_input *input = &parser->input;
    if (parser->version == 0)
        read_header(parser);
    *parsed = (struct rdb_parsed_item){0};
    for (bool complete = false; !complete && rdb_input_ok(input);)
        complete = read_step(parser, parsed);
    parsed->end_offset = input->offset;
    return rdb_input_ok(input);
}
