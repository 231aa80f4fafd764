#include "rdb/foreign_internal.h"

#include "rdb/format_internal.h"

enum module_item {
    MODULE_END,
    MODULE_SIGNED,
    MODULE_UNSIGNED,
    MODULE_FLOAT,
    MODULE_DOUBLE,
    MODULE_STRING,
};

enum array_item {
    ARRAY_STRING,
    ARRAY_INTEGER,
    ARRAY_DOUBLE,
    ARRAY_SHORT_STRING,
};

enum {
    MODULE_NAME_SIZE = 9
};

/* The id is the name, six bits a letter, and then a version. */
static void name_module(uint64_t id, char *name, size_t name_size)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    char letters[MODULE_NAME_SIZE + 1] = "";
    for (size_t i = 0; i < MODULE_NAME_SIZE; i++, id <<= 6)
        letters[i] = alphabet[id >> (64 - 6)];
    snprintf(name, name_size, "module %s", letters);
}

void rdb_skip_module(struct rdb_input *input, char *name, size_t name_size)
{
    name_module(rdb_input_length(input), name, name_size);
    for (uint64_t item; (item = rdb_input_length(input)) != MODULE_END;)
        if (item == MODULE_SIGNED || item == MODULE_UNSIGNED)
            rdb_input_skip(input, "l");
        else if (item == MODULE_FLOAT || item == MODULE_DOUBLE)
            rdb_input_bytes(input, NULL, item == MODULE_FLOAT ? sizeof(float) : sizeof(double));
        else if (item == MODULE_STRING)
            rdb_input_skip(input, "s");
        else
            rdb_input_fail(input, STATUS_DAMAGED, "a module's data is malformed");
}

static void skip_consumer_group(struct rdb_input *input, unsigned type)
{
    rdb_input_skip(input, type >= RDB_TYPE_STREAM_2 ? "slll" : "sll"); /* name, last id, entries read */
    rdb_input_skip_counted(input, "itl");                              /* pending entries */
    for (uint64_t left = rdb_input_length(input); left > 0 && rdb_input_ok(input); left--) {
        rdb_input_skip(input, type >= RDB_TYPE_STREAM_3 ? "stt" : "st"); /* a consumer's name and times */
        rdb_input_skip_counted(input, "i");
    }
    if (type >= RDB_TYPE_STREAM_5)
        rdb_input_skip_counted(input, "i"); /* entries that were given back */
}

static void skip_producers(struct rdb_input *input)
{
    rdb_input_skip(input, "ll"); /* how long and how many ids are remembered */
    for (uint64_t left = rdb_input_length(input); left > 0 && rdb_input_ok(input); left--) {
        rdb_input_skip(input, "s");
        rdb_input_skip_counted(input, "sll");
    }
    rdb_input_skip(input, "ll"); /* counters */
}

static void skip_stream(struct rdb_input *input, unsigned type)
{
    rdb_input_skip_counted(input, "ss"); /* nodes */
    rdb_input_skip(input, "lll");        /* length and last id */
    if (type >= RDB_TYPE_STREAM_2)
        rdb_input_skip(input, "lllll"); /* first id, last deleted id, entries ever added */
    for (uint64_t left = rdb_input_length(input); left > 0 && rdb_input_ok(input); left--)
        skip_consumer_group(input, type);
    if (type >= RDB_TYPE_STREAM_4)
        skip_producers(input);
}

static void skip_array(struct rdb_input *input)
{
    uint64_t left = rdb_input_length(input);
    bool has_insert_position = rdb_input_length(input);
    rdb_input_skip(input, has_insert_position ? "l" : "");
    for (; left > 0 && rdb_input_ok(input); left--) {
        rdb_input_skip(input, "l"); /* the index */
        uint64_t item = rdb_input_length(input);
        if (item == ARRAY_STRING || item == ARRAY_SHORT_STRING)
            rdb_input_skip(input, "s");
        else if (item == ARRAY_INTEGER || item == ARRAY_DOUBLE)
            rdb_input_bytes(input, NULL, sizeof(uint64_t));
        else
            rdb_input_fail(input, STATUS_DAMAGED, "an array is malformed");
    }
}

const char *rdb_foreign_type_name(unsigned type, bool valkey)
{
    if (type == RDB_TYPE_MODULE)
        return "module";
    if (type == RDB_TYPE_STREAM_1 || type == RDB_TYPE_STREAM_2 || type == RDB_TYPE_STREAM_3 ||
        (!valkey && (type == RDB_TYPE_STREAM_4 || type == RDB_TYPE_STREAM_5)))
        return "stream";
    return !valkey && type == RDB_TYPE_ARRAY ? "array" : NULL;
}

void rdb_skip_foreign_value(struct rdb_input *input, unsigned type, char *name, size_t name_size)
{
    snprintf(name, name_size, "%s", rdb_foreign_type_name(type, input->valkey));
    if (type == RDB_TYPE_MODULE)
        rdb_skip_module(input, name, name_size);
    else if (type == RDB_TYPE_ARRAY)
        skip_array(input);
    else
        skip_stream(input, type);
}
