#include "tools/common/source/rdb_load_internal.h"

#include "engine/changes/key_changes.h"
#include "engine/changes/member_deadline_changes.h"
#include "engine/changes/value_changes.h"
#include "tools/common/cli.h"
#include "types/elements.h"

#include <inttypes.h>

enum {
    KEYS_PER_PROGRESS = 64,
};

struct import {
    struct transaction *transaction;
    struct slice key;
    struct unsupported *unsupported;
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
    struct key_info info;
    if (transaction_find(transaction, item->key, &info))
        return error_set(error, STATUS_DAMAGED, "at offset %" PRIu64 ": the key %s is there twice",
                         item->offset, cli_quote(item->key).text);
    if (item->kind == RDB_FOREIGN_KEY) {
        unsupported_place(import->unsupported, transaction, item->key, "(%s)", item->foreign_type);
        return STATUS_OK;
    }
    enum status status = engine_install(transaction, item->key, &item->contents.value, 0);
    if (status != STATUS_OK)
        return error_set(error, status, "the key %s is too large", cli_quote(item->key).text);
    import->key = item->key;
    elements_visit(&item->contents.field_deadlines, set_field_deadline, import, NULL);
    if (item->deadline_ms != NO_DEADLINE)
        engine_set_deadline(transaction, item->key, MAX(item->deadline_ms, 1));
    return STATUS_OK;
}

static enum status take_item(struct import *import, struct rdb_item *item, struct error *error)
{
    enum status status = STATUS_OK;
    if (item->kind == RDB_FOREIGN_DATA) {
        unsupported_note(import->unsupported, "%s, at offset %" PRIu64, item->foreign_type, item->offset);
    } else if (item->database >= DATABASE_COUNT) {
        unsupported_note(import->unsupported, "key %s of database %" PRIu64 " (Venn has databases 0 to 15)",
                         cli_quote(item->key).text, item->database);
    } else {
        transaction_begin(import->transaction, (unsigned)item->database, 0);
        status = add_key(import, item, error);
        transaction_commit(import->transaction);
    }
    if (item->kind == RDB_KEY)
        rdb_value_destroy(&item->contents, NULL);
    return status;
}

enum status rdb_load(struct rdb_reader *reader, uint64_t size, struct transaction *transaction,
                     struct unsupported *unsupported, struct error *error)
{
    struct import import = {transaction, .unsupported = unsupported};
    struct rdb_item item;
    enum status status;
    for (uint64_t items = 0;
         (status = rdb_reader_next(reader, &item, error)) == STATUS_OK && item.kind != RDB_END; items++) {
        if (items % KEYS_PER_PROGRESS == 0 || item.contents.value.object)
            progress_report(unsupported->progress, "reading the RDB file", item.offset, size);
        if ((status = take_item(&import, &item, error)) != STATUS_OK)
            break;
    }
    return status;
}
