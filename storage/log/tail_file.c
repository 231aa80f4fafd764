#include "storage/log/tail_file.h"

#include "storage/common/names.h"

#include <inttypes.h>

#define HEADER_MAGIC "VENNTAIL"
#define WRITE_STEP MIB

enum {
    HEADER_SIZE = SEGMENT_FIRST_OFFSET
};

static bool has_file(const struct folder *folder, const char *name)
{
    struct file file;
    struct error ignored;
    bool is_there = file_open(&file, folder, name, DISK_READ, &ignored) == STATUS_OK;
    file_close(&file);
    return is_there;
}

bool tail_is_at(const struct folder *folder)
{
    return has_file(folder, NAME_TAIL) && !has_file(folder, NAME_CONTROL);
}

uint64_t tail_record_checksum(const struct log_record *record)
{
    return checksum_of(record->bytes, record->lsn) | 1;
}

static void encode_header(const struct tail_header *header, struct buffer *block)
{
    seal_begin(block, HEADER_MAGIC, 0);
    identity_append(block, &header->identity);
    append_u64(block, header->rewinds);
    append_u64(block, header->salt);
    append_u64(block, header->shared_lsn);
    append_i64(block, header->shared_time_us);
    append_u64(block, header->shared_checksum);
    append_u64(block, header->last_lsn);
    append_sized(block, slice_of(header->note, header->note_size));
    seal_end(block, HEADER_SIZE);
}

static enum status decode_header(struct slice block, struct tail_header *header, struct error *error)
{
    struct reader fields;
    enum status status = seal_open(block, HEADER_MAGIC, &fields, NULL, error);
    if (status != STATUS_OK)
        return status;
    header->identity = identity_read(&fields);
    header->rewinds = read_u64(&fields);
    header->salt = read_u64(&fields);
    header->shared_lsn = read_u64(&fields);
    header->shared_time_us = (int64_t)read_u64(&fields);
    header->shared_checksum = read_u64(&fields);
    header->last_lsn = read_u64(&fields);
    struct slice note = read_sized(&fields);
    if (fields.failed || note.size > CONTROL_NOTE_LIMIT || header->last_lsn <= header->shared_lsn)
        return error_set(error, STATUS_DAMAGED, "the header is malformed");
    slice_copy(header->note, note);
    header->note_size = note.size;
    return STATUS_OK;
}

enum status tail_writer_open(struct tail_writer *writer, const struct folder *folder, const char *name,
                             struct error *error)
{
    writer->offset = HEADER_SIZE;
    return file_open(&writer->file, folder, name, DISK_CREATE, error);
}

static enum status write_batches(struct tail_writer *writer, struct error *error)
{
    enum status status = file_write(&writer->file, writer->offset, buffer_slice(&writer->unwritten), error);
    writer->offset += writer->unwritten.size;
    writer->unwritten.size = 0;
    return status;
}

enum status tail_writer_add(struct tail_writer *writer, const struct batch *batch, struct error *error)
{
    batch_append(&writer->unwritten, *batch, writer->header.salt, writer->offset + writer->unwritten.size);
    writer->header.last_lsn = batch_next_lsn(batch) - 1;
    return writer->unwritten.size < WRITE_STEP ? STATUS_OK : write_batches(writer, error);
}

enum status tail_writer_finish(struct tail_writer *writer, struct error *error)
{
    struct buffer block = {0};
    encode_header(&writer->header, &block);
    enum status status = write_batches(writer, error);
    if (status == STATUS_OK)
        status = file_write(&writer->file, 0, buffer_slice(&block), error);
    buffer_free(&block);
    return status == STATUS_OK ? file_sync(&writer->file, error) : status;
}

void tail_writer_close(struct tail_writer *writer)
{
    file_close(&writer->file);
    buffer_free(&writer->unwritten);
}

enum status tail_reader_open(struct tail_reader *reader, const struct folder *folder, const char *name,
                             struct error *error)
{
    *reader = (struct tail_reader){.offset = HEADER_SIZE};
    struct file *file = &reader->batches.file;
    uint8_t block[HEADER_SIZE];
    enum status status = file_open(file, folder, name, DISK_READ, error);
    if (status == STATUS_OK)
        status = file_size(file, &reader->batches.size, error);
    if (status == STATUS_OK)
        status = file_read(file, 0, block, sizeof block, error);
    if (status != STATUS_OK)
        return status;
    status = decode_header(slice_of(block, sizeof block), &reader->header, error);
    reader->batches.header.salt = reader->header.salt;
    reader->lsn = reader->header.shared_lsn;
    return status == STATUS_OK ? status : file_blame(file, 0, status, error);
}

void tail_reader_close(struct tail_reader *reader)
{
    segment_close(&reader->batches);
    unpacker_free(&reader->unpacker);
}

enum status tail_read_header(const struct folder *folder, const char *name, struct tail_header *header,
                             struct error *error)
{
    struct tail_reader reader;
    enum status status = tail_reader_open(&reader, folder, name, error);
    *header = reader.header;
    tail_reader_close(&reader);
    return status;
}

enum status tail_reader_next_batch(struct tail_reader *reader, struct batch *batch, struct error *error)
{
    if (reader->lsn >= reader->header.last_lsn)
        return STATUS_NOT_FOUND;
    enum status status = segment_read(&reader->batches, reader->offset, batch, error);
    if (status == STATUS_NOT_FOUND || (status == STATUS_OK && batch->first_lsn != reader->lsn + 1))
        return file_damaged(&reader->batches.file, reader->offset, error,
                            "the batch with LSN %" PRIu64 " is missing or fails its checksum",
                            reader->lsn + 1);
    if (status != STATUS_OK)
        return status;
    reader->offset += BATCH_HEADER_SIZE + batch->stored.size;
    reader->lsn = batch_next_lsn(batch) - 1;
    return STATUS_OK;
}

enum status tail_reader_next(struct tail_reader *reader, struct log_record *record, struct error *error)
{
    while (!unpacker_next(&reader->unpacker, record)) {
        struct batch batch;
        enum status status = tail_reader_next_batch(reader, &batch, error);
        if (status == STATUS_OK)
            status = segment_unpack(&reader->batches, &batch, &reader->unpacker, error);
        if (status != STATUS_OK)
            return status;
    }
    return STATUS_OK;
}
