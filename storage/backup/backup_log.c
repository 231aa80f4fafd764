#include "storage/backup/backup_log.h"

#include <inttypes.h>

struct point_reader point_reader_of(const struct backup *backup, const struct backup_point *point,
                                    uint64_t lsn)
{
    return (struct point_reader){.backup = backup,
                                 .point = point,
                                 .after_lsn = lsn,
                                 .last_lsn = lsn,
                                 .next_run = backup_point_seek(point, lsn)};
}

void point_reader_close(struct point_reader *reader)
{
    buffer_free(&reader->stored);
    buffer_free(&reader->raw);
    unpacker_free(&reader->unpacker);
}

static enum status malformed(const struct point_reader *reader, struct error *error)
{
    enum status status =
        error_set(error, STATUS_DAMAGED, "the log is malformed after LSN %" PRIu64, reader->last_lsn);
    return backup_blame(reader->backup, reader->place.segment, reader->place.offset, status, error);
}

static enum status enter_next_run(struct point_reader *reader, struct error *error)
{
    const struct backup_point *point = reader->point;
    if (reader->next_run == point->log.count)
        return error_set(error, STATUS_DAMAGED, "%s/%s lacks the log after LSN %" PRIu64,
                         reader->backup->folder.path, name_of_point(point->number).text, reader->last_lsn);
    const struct packed_blob *packed = &point->log.items[reader->next_run++];
    reader->place = (struct log_place){packed->pack, packed->offset};
    struct blob blob;
    struct slice raw;
    enum status status = backup_read_blob(reader->backup, packed, &reader->stored, &blob, error);
    if (status != STATUS_OK)
        return status;
    if (blob_unpack(&reader->unpacker.codec, &blob, &reader->raw, &raw, error) != STATUS_OK)
        return malformed(reader, error);
    reader->run = reader_of(raw);
    return STATUS_OK;
}

enum status point_reader_next_batch(struct point_reader *reader, struct batch *batch, struct error *error)
{
    if (reader->last_lsn >= reader->point->last_lsn)
        return STATUS_NOT_FOUND;
    do {
        enum status status = reader->run.rest.size == 0 ? enter_next_run(reader, error) : STATUS_OK;
        if (status != STATUS_OK)
            return status;
        if (!log_run_next(&reader->run, batch))
            return malformed(reader, error);
    } while (batch->first_lsn <= reader->after_lsn);
    if (batch->first_lsn != reader->last_lsn + 1)
        return malformed(reader, error);
    batch->place = reader->place;
    reader->last_lsn = batch_next_lsn(batch) - 1;
    return STATUS_OK;
}

enum status point_reader_next(struct point_reader *reader, struct log_record *record, struct error *error)
{
    while (!unpacker_next(&reader->unpacker, record)) {
        struct batch batch;
        enum status status = point_reader_next_batch(reader, &batch, error);
        if (status != STATUS_OK)
            return status;
        if (!unpacker_feed(&reader->unpacker, &batch))
            return malformed(reader, error);
    }
    return STATUS_OK;
}
