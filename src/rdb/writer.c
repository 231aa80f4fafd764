#include "rdb/rdb.h"

#include "base/memory.h"
#include "rdb/format_internal.h"
#include "rdb/output_internal.h"

#include <errno.h>

struct rdb_writer {
    struct rdb_output output;
    uint8_t gathered[RDB_GATHERED_SIZE];
    FILE *file;
    int failure; /* the first errno */
    unsigned database;
};

static void write_to_file(void *context, struct slice bytes)
{
    struct rdb_writer *writer = context;
    if (!writer->failure && fwrite(bytes.data, 1, bytes.size, writer->file) != bytes.size)
        writer->failure = errno;
}

static void select_database(struct rdb_writer *writer, unsigned database)
{
    rdb_output_fixed(&writer->output, RDB_OP_DATABASE, 1);
    rdb_output_length(&writer->output, database);
    writer->database = database;
}

struct rdb_writer *rdb_writer_create(FILE *file, enum rdb_target target)
{
    struct rdb_writer *writer = memory_allocate(sizeof *writer);
    *writer = (struct rdb_writer){.output = {write_to_file, writer, writer->gathered, .target = target},
                                  .file = file};
    char header[RDB_HEADER_SIZE + 1];
    if (target == RDB_FOR_VALKEY_9)
        snprintf(header, sizeof header, RDB_VALKEY_MAGIC "%03d", RDB_VERSION_VALKEY);
    else
        snprintf(header, sizeof header, RDB_REDIS_MAGIC "%04d",
                 target == RDB_FOR_ANY ? RDB_VERSION_PORTABLE : RDB_VERSION_FIELD_DEADLINES);
    rdb_output_bytes(&writer->output, slice_of_text(header));
    select_database(writer, 0);
    return writer;
}

void rdb_writer_destroy(struct rdb_writer *writer)
{
    memory_free(writer);
}

static enum status outcome(const struct rdb_writer *writer, struct error *error)
{
    return writer->failure ? error_system(error, writer->failure, "cannot write the RDB file") : STATUS_OK;
}

enum status rdb_writer_add(struct rdb_writer *writer, unsigned database, struct slice key,
                           int64_t deadline_ms, const struct rdb_value *contents, struct error *error)
{
    if (rdb_has_member_deadlines(contents)) {
        if (contents->value.type != VALUE_HASH)
            return error_set(error, STATUS_INVALID, "an RDB file cannot hold the deadlines of members");
        if (writer->output.target == RDB_FOR_ANY)
            return error_set(error, STATUS_INVALID,
                             "only a file for Redis 7.4 or for Valkey 9 can hold the deadlines of fields");
    }
    if (database != writer->database)
        select_database(writer, database);
    if (deadline_ms) {
        rdb_output_fixed(&writer->output, RDB_OP_DEADLINE_MS, 1);
        rdb_output_fixed(&writer->output, (uint64_t)deadline_ms, sizeof deadline_ms);
    }
    rdb_output_value(&writer->output, &key, contents);
    return outcome(writer, error);
}

enum status rdb_writer_finish(struct rdb_writer *writer, struct error *error)
{
    rdb_output_fixed(&writer->output, RDB_OP_END, 1);
    rdb_output_finish(&writer->output);
    if (!writer->failure && fflush(writer->file) != 0)
        writer->failure = errno;
    return outcome(writer, error);
}
