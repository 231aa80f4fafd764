#include "engine/persistence/stored_changes.h"

#include "engine/changes/record.h"
#include "storage/recovery/source.h"

static enum status visit_record(struct change_place place, stored_change_visitor *visit, void *context,
                                struct error *error)
{
    enum status status = STATUS_OK;
    for (struct reader reader = reader_of(place.record->bytes); reader.rest.size && status == STATUS_OK;) {
        struct change change;
        if (!change_next(&reader, &change))
            return error_set(error, STATUS_DAMAGED, "a change is malformed");
        place.bytes = change.bytes;
        status = visit(context, &change, place, error);
    }
    return status;
}

enum status change_visit_log(const struct source *source, stored_change_visitor *visit, void *context,
                             struct error *error)
{
    struct log_reader reader;
    struct log_record record;
    enum status status =
        source_read_whole_log(source, snapshot_at(&source->snapshots, MOMENT_LATEST), &reader, error);
    while (status == STATUS_OK && (status = log_reader_next(&reader, &record, error)) == STATUS_OK) {
        bool spans_segments = record.place.segment != reader.segment.header.number;
        status = visit_record((struct change_place){&record, .spans_segments = spans_segments}, visit,
                              context, error);
    }
    log_reader_close(&reader);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}
