#include "storage/log/log_reader.h"

#include "storage/common/names.h"

#include <inttypes.h>

static enum status open_segment(const struct log_reader *reader, struct segment_reader *segment,
                                uint64_t number, struct error *error)
{
    const struct log_extent *extent = &reader->extent;
    enum status status = segment_open(segment, extent->folder, &extent->identity, number, error);
    if (status != STATUS_OK)
        return status;
    if (segment->header.rewinds > extent->rewinds)
        return file_damaged(&segment->file, 0, error,
                            "it follows a rewind that %s/" NAME_CONTROL
                            " does not know, so that is an older copy",
                            extent->folder->path);
    if (segment->header.rewinds < extent->rewinds && number >= extent->last_segment)
        return file_damaged(&segment->file, 0, error,
                            "the log was rewound since, so it is an older copy or %s is missing",
                            name_of_segment(extent->identity.file_set, number + 1).text);
    return STATUS_OK;
}

/* A segment's end is written in the header of the next, so that one is opened too. */
static enum status enter_segment(struct log_reader *reader, uint64_t offset, struct error *error)
{
    const struct segment_header *header = &reader->segment.header;
    if (header->erased_end && !reader->extent.takes_erased)
        return file_damaged(
            &reader->segment.file, 0, error,
            "values that were overwritten later were erased from it to make room on a full disk, "
            "so only the latest data can be read until the server has taken a snapshot");
    reader->end.header = *header;
    reader->end.offset = offset;
    reader->end.unvouched_offset = offset;
    if (header->number >= reader->extent.last_segment)
        return STATUS_OK;
    enum status status = open_segment(reader, &reader->successor, header->number + 1, error);
    if (status == STATUS_OK && reader->successor.header.previous_salt != header->salt)
        return file_damaged(&reader->successor.file, 0, error, "it does not follow %s",
                            reader->segment.file.path);
    return status;
}

enum status log_reader_open(struct log_reader *reader, const struct log_extent *extent,
                            struct log_place place, uint64_t lsn, struct error *error)
{
    *reader = (struct log_reader){.extent = *extent, .end.last_lsn = lsn};
    /* A store whose creation was cut short has no segment yet. */
    if (extent->last_segment == 0 && extent->durable_lsn == 0 && place.segment == 1)
        return STATUS_OK;
    enum status status = open_segment(reader, &reader->segment, place.segment, error);
    return status == STATUS_OK ? enter_segment(reader, place.offset, error) : status;
}

void log_reader_close(struct log_reader *reader)
{
    segment_close(&reader->segment);
    segment_close(&reader->successor);
    unpacker_free(&reader->unpacker);
}

/* Of a segment that is not the last. */
static uint64_t segment_end(const struct log_reader *reader)
{
    uint64_t erased_end = reader->segment.header.erased_end;
    return erased_end ? erased_end : reader->successor.header.previous_end;
}

static enum status enter_successor(struct log_reader *reader, struct error *error)
{
    const struct segment_header *next = &reader->successor.header;
    if (reader->end.offset != segment_end(reader) || next->first_lsn != reader->end.last_lsn + 1)
        return file_damaged(&reader->segment.file, reader->end.offset, error,
                            "it ends with LSN %" PRIu64 ", which is not where %s begins",
                            reader->end.last_lsn, reader->successor.file.path);
    segment_close(&reader->segment);
    reader->segment = reader->successor;
    reader->successor = (struct segment_reader){0};
    return enter_segment(reader, SEGMENT_FIRST_OFFSET, error);
}

/* The highest LSN that the control file, or any batch after the bad one, calls durable. */
static enum status find_vouched_lsn(struct log_reader *reader, uint64_t *vouched, struct error *error)
{
    struct log_end *end = &reader->end;
    *vouched = reader->extent.durable_lsn;
    enum status status = segment_find_written_end(&reader->segment, end->offset, &end->torn_end, error);
    for (uint64_t from = end->offset; status == STATUS_OK;) {
        struct batch later;
        status = segment_search(&reader->segment, from, end->torn_end, &later, error);
        if (status == STATUS_OK) {
            *vouched = MAX(*vouched, later.durable_lsn);
            from = later.place.offset + BATCH_HEADER_SIZE + later.stored.size;
        }
    }
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* There is no valid batch where the next should be. Returns STATUS_OK if one has come meanwhile. */
static enum status judge_gap(struct log_reader *reader, struct batch *batch, struct error *error)
{
    const struct log_end *end = &reader->end;
    const struct file *file = &reader->segment.file;
    if (reader->successor.file.disk)
        return file_damaged(file, end->offset, error,
                            "the batch with LSN %" PRIu64
                            " is missing or fails its checksum, and the log goes on "
                            "in a later segment",
                            end->last_lsn + 1);
    uint64_t vouched;
    enum status status = find_vouched_lsn(reader, &vouched, error);
    if (status != STATUS_OK)
        return status;
    if (vouched <= end->last_lsn)
        return STATUS_NOT_FOUND;
    /* A running server may have written it since we looked. */
    segment_refresh(&reader->segment);
    status = segment_read(&reader->segment, end->offset, batch, error);
    if (status != STATUS_NOT_FOUND)
        return status;
    return file_damaged(file, end->offset, error,
                        "the log was durable up to LSN %" PRIu64 ", but the batch with LSN %" PRIu64
                        " fails its checksum or is missing (it may have been in %s)",
                        vouched, end->last_lsn + 1,
                        name_of_segment(reader->extent.identity.file_set, end->header.number + 1).text);
}

enum status log_reader_next_batch(struct log_reader *reader, struct batch *batch, struct error *error)
{
    struct log_end *end = &reader->end;
    if (!reader->segment.file.disk)
        return STATUS_NOT_FOUND;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && reader->successor.file.disk && end->offset >= segment_end(reader))
        status = enter_successor(reader, error);
    if (status != STATUS_OK)
        return status;
    status = segment_read(&reader->segment, end->offset, batch, error);
    if (status == STATUS_NOT_FOUND)
        status = judge_gap(reader, batch, error);
    if (status != STATUS_OK)
        return status;
    if (batch->first_lsn != end->last_lsn + 1)
        return file_damaged(&reader->segment.file, end->offset, error,
                            "the batch has LSN %" PRIu64 " where %" PRIu64 " belongs", batch->first_lsn,
                            end->last_lsn + 1);
    end->offset += BATCH_HEADER_SIZE + batch->stored.size;
    end->last_lsn = batch_next_lsn(batch) - 1;
    if (MAX(batch->first_lsn, end->last_lsn) <= reader->extent.durable_lsn)
        end->unvouched_offset = end->offset;
    return STATUS_OK;
}

enum status log_reader_next(struct log_reader *reader, struct log_record *record, struct error *error)
{
    while (!unpacker_next(&reader->unpacker, record)) {
        struct batch batch;
        enum status status = log_reader_next_batch(reader, &batch, error);
        if (status == STATUS_OK)
            status = segment_unpack(&reader->segment, &batch, &reader->unpacker, error);
        if (status != STATUS_OK)
            return status;
    }
    return STATUS_OK;
}
