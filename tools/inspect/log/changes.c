#include "tools/inspect/log/changes.h"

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
        struct logged_change logged = {record, .bytes = reader.rest};
        if (!change_next(&reader, &logged.change))
            return error_set(error, STATUS_DAMAGED,
                             "%s: the record with LSN %" PRIu64 " is malformed, or comes from a newer Venn",
                             path, record->lsn);
        logged.bytes.size -= reader.rest.size;
        status = visit(context, &logged, error);
    }
    return status;
}

static enum status visit_record(void *context, const struct log_record *record, struct error *error)
{
    const struct visit *visit = context;
    return record_visit_changes(visit->path, record, visit->visit, visit->context, error);
}

enum status changes_visit(struct tool_source *tool_source, struct tool_source_request request,
                          change_visitor *visit, void *context, struct error *error)
{
    return tool_source_visit_log(tool_source, request, visit_record,
                                 &(struct visit){tool_source->path, visit, context}, error);
}

enum status change_apply(struct engine *engine, const struct logged_change *logged, const char *path,
                         struct error *error)
{
    struct log_record record = *logged->record;
    struct store_consumer consumer = engine_consumer(engine);
    record.bytes = logged->bytes;
    enum status status = consumer.record(consumer.context, &record, error);
    return status == STATUS_OK ? status : error_wrap(error, status, "%s", path);
}

struct fields fields_of(const struct change *change)
{
    return (struct fields){*change, change->kind->head};
}

bool fields_next(struct fields *fields, struct field *field)
{
    if (!change_has_more(&fields->rest))
        return false;
    if (!*fields->letters)
        fields->letters = fields->rest.kind->repeated;
    *field = (struct field){.letter = *fields->letters++};
    if (field->letter == 'b' || field->letter == 'k')
        field->bytes = change_bytes(&fields->rest);
    else if (field->letter == 'd')
        field->score = change_double(&fields->rest);
    else
        field->integer = change_integer(&fields->rest);
    return true;
}

bool change_source(const struct change *change, unsigned *database, struct slice *key)
{
    if (!change_is(change, "rename") && !change_is(change, "copy"))
        return false;
    struct change rest = *change;
    int64_t index = change_integer(&rest);
    *database = (unsigned)index;
    *key = change_bytes(&rest);
    return index >= 0 && index < DATABASE_COUNT;
}

uint32_t change_databases(const struct change *change)
{
    uint32_t databases = 0;
    struct fields fields = fields_of(change);
    for (struct field field; fields_next(&fields, &field);)
        databases |= (uint64_t)field.integer < DATABASE_COUNT ? 1U << field.integer : 0;
    return *change->kind->head ? databases : 1U << change->database;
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
    while (in_database && fields_next(&fields, &field))
        if (field.letter == 'k' && filter_admits_name(filter, field.bytes))
            return true;
    return false;
}
