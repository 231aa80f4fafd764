/* restore and import, which differ only in name, and export. */
#include "tools/backup/selection.h"

#include "engine/keyspace/member_deadlines.h"
#include "rdb/rdb.h"
#include "tools/common/key_walk.h"

#include <unistd.h>

enum {
    KEYS_PER_PROGRESS = 64
};

enum exit_code run_restore(const struct cli_call *call)
{
    struct selection selection;
    if (!selection_parse(&selection, call))
        return EXIT_MISUSED;
    struct output output;
    struct error error;
    enum status status = output_open_directory(&output, call->operands[1], &error);
    if (status == STATUS_OK)
        status = selection_load(&selection, &error);
    if (status == STATUS_OK)
        status = engine_write_store(selection.loaded.engine, NULL, output.staging, 0, &error);
    if (status == STATUS_OK)
        status = output_commit_directory(&output, NAME_CONTROL, &error);
    progress_clear(&selection.source.progress);
    if (status == STATUS_OK)
        selection_report(&selection, call->operands[1]);
    selection_close(&selection);
    output_close(&output);
    return cli_finish(status, &error);
}

struct rdb_export {
    struct selection *selection;
    struct rdb_writer *writer;
    uint64_t keys;
};

static enum status export_key(void *context, struct transaction *transaction, struct slice key,
                              const struct key_info *info, struct error *error)
{
    struct rdb_export *output = context;
    if (output->keys++ % KEYS_PER_PROGRESS == 0 || info->value.object)
        progress_report(&output->selection->source.progress, "writing the RDB file", output->keys,
                        output->selection->keys);
    struct rdb_value contents = {info->value, info->has_member_deadlines
                                                  ? transaction_member_deadlines(transaction, key)
                                                  : value_empty(transaction->space, VALUE_ZSET)};
    enum status status =
        rdb_writer_add(output->writer, transaction->database, key, info->deadline_ms, &contents, error);
    if (status != STATUS_INVALID)
        return status;
    bool is_hash = info->value.type == VALUE_HASH;
    return error_set(error, status,
                     "the %s %s of database %u has %s with deadlines, which this RDB file cannot carry. %s"
                     "--drop-member-deadlines writes them without",
                     value_class_of(info->value.type)->name, cli_quote(key).text, transaction->database,
                     is_hash ? "fields" : "members",
                     is_hash ? "--for redis-7.4 or --for valkey-9 keeps them, and " : "");
}

static enum status write_rdb(struct selection *selection, FILE *file, enum rdb_target target,
                             struct error *error)
{
    struct rdb_export output = {selection, rdb_writer_create(file, target), 0};
    enum status status = key_walk(selection->loaded.engine, 0, export_key, &output, error);
    if (status == STATUS_OK)
        status = rdb_writer_finish(output.writer, error);
    rdb_writer_destroy(output.writer);
    return status;
}

enum exit_code run_export(const struct cli_call *call)
{
    static const char *const targets[] = {
        [RDB_FOR_ANY] = "any", [RDB_FOR_REDIS_7_4] = "redis-7.4", [RDB_FOR_VALKEY_9] = "valkey-9", NULL};
    unsigned target = RDB_FOR_ANY;
    struct selection selection;
    if (!cli_choice("--for", call->values[OPTION_FOR], targets, &target) ||
        !selection_parse(&selection, call))
        return EXIT_MISUSED;
    if (is_standard_stream(call->operands[1]) && isatty(STDOUT_FILENO))
        return cli_misuse("an RDB file holds raw bytes: pipe it to a program, or name a file");
    struct output output;
    struct error error;
    enum status status = output_open_file(&output, call->operands[1], &error);
    if (status == STATUS_OK)
        status = selection_load(&selection, &error);
    if (status == STATUS_OK)
        status = write_rdb(&selection, output.stream, (enum rdb_target)target, &error);
    if (status == STATUS_OK)
        status = output_commit_file(&output, &error);
    progress_clear(&selection.source.progress);
    if (status == STATUS_OK)
        selection_report(&selection, call->operands[1]);
    selection_close(&selection);
    output_close(&output);
    return cli_finish(status, &error);
}
