#include "storage/log/segment.h"

#include "storage/common/names.h"

#include <inttypes.h>

#define HEADER_MAGIC "VENNWLOG"

enum {
    HEADER_SIZE = 128,
    READ_AHEAD = 512 * 1024,
    SCAN_STEP = 64 * 1024,
};

void segment_encode_header(const struct segment_header *header, struct buffer *block)
{
    seal_begin(block, HEADER_MAGIC, 0);
    identity_append(block, &header->identity);
    append_u64(block, header->number);
    append_u64(block, header->salt);
    append_u64(block, header->first_lsn);
    append_u64(block, header->previous_salt);
    append_u64(block, header->previous_end);
    append_u64(block, header->erased_end);
    append_u64(block, header->rewinds);
    seal_end(block, HEADER_SIZE);
    size_t padding = SEGMENT_FIRST_OFFSET - HEADER_SIZE;
    memset(buffer_extend(block, padding), 0, padding);
}

enum status segment_read_header(const struct file *file, struct segment_header *header, struct error *error)
{
    uint8_t block[HEADER_SIZE];
    enum status status = file_read(file, 0, block, sizeof block, error);
    if (status != STATUS_OK)
        return status;
    struct reader fields;
    status = seal_open(slice_of(block, sizeof block), HEADER_MAGIC, &fields, NULL, error);
    if (status != STATUS_OK)
        return file_blame(file, 0, status, error);
    header->identity = identity_read(&fields);
    header->number = read_u64(&fields);
    header->salt = read_u64(&fields);
    header->first_lsn = read_u64(&fields);
    header->previous_salt = read_u64(&fields);
    header->previous_end = read_u64(&fields);
    header->erased_end = read_u64(&fields);
    header->rewinds = read_u64(&fields);
    return STATUS_OK;
}

enum status segment_open(struct segment_reader *reader, const struct folder *folder,
                         const struct identity *identity, uint64_t number, struct error *error)
{
    *reader = (struct segment_reader){0};
    struct name name = name_of_segment(identity->file_set, number);
    enum status status = file_open(&reader->file, folder, name.text, DISK_READ, error);
    if (status == STATUS_NOT_FOUND)
        return error_set(error, STATUS_DAMAGED, "%s/%s is missing", folder->path, name.text);
    if (status == STATUS_OK)
        status = file_size(&reader->file, &reader->size, error);
    if (status == STATUS_OK)
        status = segment_read_header(&reader->file, &reader->header, error);
    if (status != STATUS_OK)
        return status;
    const struct segment_header *header = &reader->header;
    if (!store_id_equal(header->identity.id, identity->id) || header->identity.file_set != identity->file_set)
        return file_damaged(&reader->file, 0, error, "it belongs to another store than %s/" NAME_CONTROL,
                            folder->path);
    if (header->number != number)
        return file_damaged(&reader->file, 0, error, "it holds segment %" PRIu64, header->number);
    return STATUS_OK;
}

void segment_close(struct segment_reader *reader)
{
    file_close(&reader->file);
    buffer_free(&reader->window);
}

void segment_refresh(struct segment_reader *reader)
{
    reader->window.size = 0;
}

/* Gives fewer than `size` bytes only where the file ends. */
static enum status look(struct segment_reader *reader, uint64_t offset, size_t size, struct slice *bytes,
                        struct error *error)
{
    *bytes = (struct slice){0};
    if (offset >= reader->size)
        return STATUS_OK;
    struct buffer *window = &reader->window;
    size = MIN(size, reader->size - offset);
    if (offset < reader->window_offset || offset + size > reader->window_offset + window->size) {
        size_t wanted = MIN(READ_AHEAD, reader->size - offset);
        window->size = 0;
        enum status status = file_read(&reader->file, offset, buffer_reserve(window, wanted), wanted, error);
        if (status != STATUS_OK)
            return status;
        window->size = wanted;
        reader->window_offset = offset;
    }
    *bytes = slice_of(window->data + (offset - reader->window_offset), size);
    return STATUS_OK;
}

enum status segment_read(struct segment_reader *reader, uint64_t offset, struct batch *batch,
                         struct error *error)
{
    struct slice bytes;
    enum status status = look(reader, offset, BATCH_HEADER_SIZE, &bytes, error);
    if (status == STATUS_OK && bytes.size == BATCH_HEADER_SIZE)
        status = look(reader, offset, batch_measure(bytes.data, reader->header.salt), &bytes, error);
    if (status != STATUS_OK)
        return status;
    struct log_place place = {reader->header.number, offset};
    return batch_parse(bytes, reader->header.salt, place, batch) ? STATUS_OK : STATUS_NOT_FOUND;
}

enum status segment_unpack(const struct segment_reader *reader, const struct batch *batch,
                           struct unpacker *unpacker, struct error *error)
{
    if (unpacker_feed(unpacker, batch))
        return STATUS_OK;
    return file_damaged(&reader->file, batch->place.offset, error,
                        "the batch with LSN %" PRIu64 " is malformed", batch->first_lsn);
}

enum status segment_search(struct segment_reader *reader, uint64_t from, uint64_t to, struct batch *batch,
                           struct error *error)
{
    uint32_t tag = batch_tag(reader->header.salt);
    while (from < to) {
        struct slice bytes;
        enum status status = look(reader, from + BATCH_TAG_OFFSET, SCAN_STEP, &bytes, error);
        if (status != STATUS_OK)
            return status;
        if (bytes.size < sizeof tag)
            break;
        const uint8_t *found = memmem(bytes.data, bytes.size, &tag, sizeof tag);
        from += found ? (size_t)(found - bytes.data) : bytes.size - sizeof tag;
        if (found && from < to) {
            status = segment_read(reader, from, batch, error);
            if (status != STATUS_NOT_FOUND)
                return status;
        }
        from++;
    }
    return STATUS_NOT_FOUND;
}

static size_t without_trailing_zeros(struct slice bytes)
{
    size_t size = bytes.size;
    while (size >= sizeof(uint64_t) && load_u64(bytes.data + size - sizeof(uint64_t)) == 0)
        size -= sizeof(uint64_t);
    while (size > 0 && bytes.data[size - 1] == 0)
        size--;
    return size;
}

enum status segment_find_written_end(struct segment_reader *reader, uint64_t from, uint64_t *end,
                                     struct error *error)
{
    *end = from;
    for (uint64_t offset = from; offset < reader->size && offset <= *end + SEGMENT_WRITE_LIMIT;
         offset += SCAN_STEP) {
        struct slice bytes;
        enum status status = look(reader, offset, SCAN_STEP, &bytes, error);
        if (status != STATUS_OK)
            return status;
        size_t written = without_trailing_zeros(bytes);
        if (written > 0)
            *end = offset + written;
    }
    return STATUS_OK;
}
