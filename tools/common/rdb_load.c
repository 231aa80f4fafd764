#include "tools/common/rdb_load.h"

#include "engine/key_changes.h"
#include "engine/member_deadlines.h"
#include "engine/value_changes.h"
#include "rdb/rdb.h"
#include "tools/common/cli.h"
#include "types/elements.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
    NAMED_BEFORE_REFUSING = 20,
    KEYS_PER_PROGRESS = 64,
};

struct import {
    struct transaction *transaction;
    struct slice key;
    bool skip_foreign;
    struct progress *progress;
    struct rdb_tally *tally;
};

static void set_field_deadline(void *context, const struct element *field)
{
    const struct import *import = context;
    engine_set_member_deadlines(import->transaction, import->key, MAX((int64_t)field->score, 1),
                                &field->bytes, 1);
}

static enum status add_key(struct import *import, struct rdb_item *item, struct error *error)
{
    struct transaction *transaction = import->transaction;
    struct key_view view;
    if (transaction_find(transaction, item->key, &view))
        return error_set(error, STATUS_DAMAGED, "at offset %" PRIu64 ": the key %s is there twice",
                         item->offset, cli_quote(item->key).text);
    enum status status = engine_install(transaction, item->key, &item->contents.value, 0);
    if (status != STATUS_OK)
        return error_set(error, status, "the key %s is too large", cli_quote(item->key).text);
    import->key = item->key;
    elements_visit(&item->contents.field_deadlines, set_field_deadline, import, NULL);
    if (item->deadline_ms != NO_DEADLINE)
        engine_set_deadline(transaction, item->key, MAX(item->deadline_ms, 1));
    import->tally->keys++;
    return STATUS_OK;
}

static void pass_over(const struct import *import, const struct rdb_item *item)
{
    if (++import->tally->skipped > NAMED_BEFORE_REFUSING && !import->skip_foreign)
        return;
    const char *verdict = import->skip_foreign ? "skipped" : "cannot hold";
    progress_clear(import->progress);
    if (item->kind == RDB_FOREIGN_DATA)
        cli_note("%s: %s, at offset %" PRIu64, verdict, item->foreign_type, item->offset);
    else
        cli_note("%s: key %s of database %" PRIu64 " (%s)", verdict, cli_quote(item->key).text,
                 item->database, item->kind == RDB_KEY ? "Venn has databases 0 to 15" : item->foreign_type);
}

static enum status take_item(struct import *import, struct rdb_item *item, struct error *error)
{
    enum status status = STATUS_OK;
    if (item->kind == RDB_KEY && item->database < DATABASE_COUNT) {
        transaction_begin(import->transaction, (unsigned)item->database, 0);
        status = add_key(import, item, error);
        transaction_commit(import->transaction);
    } else {
        pass_over(import, item);
    }
    if (item->kind == RDB_KEY)
        rdb_value_destroy(&item->contents, NULL);
    return status;
}

enum status rdb_load(FILE *file, struct engine *engine, bool skip_foreign, struct progress *progress,
                     struct rdb_tally *tally, struct error *error)
{
    *tally = (struct rdb_tally){0};
    struct import import = {transaction_create(engine), .skip_foreign = skip_foreign, progress, tally};
    struct rdb_reader *reader = rdb_reader_create(file, import.transaction->space);
    struct stat facts;
    uint64_t size = fstat(fileno(file), &facts) == 0 ? (uint64_t)facts.st_size : 0;
    struct rdb_item item;
    enum status status;
    while ((status = rdb_reader_next(reader, &item, error)) == STATUS_OK && item.kind != RDB_END) {
        if (tally->keys % KEYS_PER_PROGRESS == 0 || item.contents.value.object)
            progress_report(progress, "reading the RDB file", item.offset, size);
        if ((status = take_item(&import, &item, error)) != STATUS_OK)
            break;
    }
    rdb_reader_destroy(reader);
    transaction_destroy(import.transaction);
    if (status == STATUS_OK && tally->skipped && !skip_foreign)
        return error_set(error, STATUS_INVALID,
                         "Venn cannot hold %" PRIu64 " of its items. --skip-unsupported leaves them out",
                         tally->skipped);
    return status;
}
