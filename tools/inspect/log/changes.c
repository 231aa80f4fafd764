#include "tools/inspect/log/changes.h"

#include "engine/changes/record.h"
#include <inttypes.h>

struct visit {
    const char *path;
    change_visitor *visit;
    void *context;
};

enum status record_visit_changes(const char *path, const struct log_record *record, change_visitor *visit,
                                 void *context, struct error *error)
{
    enum status status = STATUS_OK;
    for (struct reader reader = reader_of(record->bytes); reader.rest.size && status == STATUS_OK;) {
        struct logged_change logged = {.record = record};
        if (!change_next(&reader, &logged.change))
            return error_set(error, STATUS_DAMAGED,
                             "%s: the record with LSN %" PRIu64 " is malformed, or comes from a newer Venn",
                             path, record->lsn);

        status = visit(context, &logged, error);
    }
    return status;
}

static enum status visit_record(void *context, const struct log_record *record, struct error *error)
{
    const struct visit *visit = context;
    return record_visit_changes(visit->path, record, visit->visit, visit->context, error);
}

enum status changes_visit(struct tool_source *source, struct source_choice choice, change_visitor *visit,
                          void *context, struct error *error)
{
    return tool_source_visit_log(source, choice, visit_record, &(struct visit){source->path, visit, context},
                                 error);
}

enum status change_apply(struct engine *engine, const struct logged_change *logged, const char *path,
                         struct error *error)
{
    struct log_record record = *logged->record;
    struct store_consumer consumer = engine_consumer(engine);
    record.bytes = logged->change.bytes;
    enum status status = consumer.record(consumer.context, &record, error);
    return status == STATUS_OK ? status : error_wrap(error, status, "%s", path);
}

bool filter_admits_change(const struct filter *filter, const struct change *change)
{
    struct fields fields = fields_of(change);
    struct field field;
    if (change->kind->keyless)
        return !filter->one_database || change_databases(change) >> filter->database & 1;
    bool in_database = filter_admits_database(filter, change->database);
    if (in_database && filter_admits_name(filter, change->key))
        return true;
    unsigned database;
    struct slice source;
    if (change_source(change, &database, &source))
        return filter_admits_key(filter, database, source);
    bool names_keys = strchr(change->kind->head, 'k') || strchr(change->kind->repeated, 'k');
    while (in_database && names_keys && fields_next(&fields, &field))
        if (field.letter == 'k' && filter_admits_name(filter, field.bytes))
            return true;
    return false;
}
