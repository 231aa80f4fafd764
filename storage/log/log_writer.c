#include "storage/log/log_writer.h"

#include "base/memory.h"
#include "storage/common/names.h"

enum {
    SMALLEST_USEFUL_ROOM = 2 * BATCH_HEADER_SIZE,
    /* Records of this size come from bulk writes, which make most of a log's bytes. */
    BULK_RECORD_SIZE = 1024,
    /* Compressing a record of this size would cost more than all else that is done with it. */
    LONG_RECORD_SIZE = 32 * 1024,
    /* Skimming is worth its time if it saves one part in this many. */
    SKIMMED_SHARE = 8,
    LONGEST_SKIM_PAUSE = 15,
};

static uint64_t block_start(uint64_t offset)
{
    return offset - offset % DISK_BLOCK_SIZE;
}

static size_t staged_size(const struct log_writer *writer)
{
    return writer->offset - block_start(writer->synced_offset);
}

struct log_place log_writer_place(const struct log_writer *writer)
{
    return (struct log_place){writer->header.number, writer->offset};
}

uint64_t log_writer_unused(const struct log_writer *writer)
{
    return writer->capacity - MIN(writer->capacity, writer->offset);
}

enum status log_writer_sync(struct log_writer *writer, struct error *error)
{
    if (writer->offset == writer->synced_offset)
        return STATUS_OK;
    size_t size = staged_size(writer);
    size_t padded = block_start(size + DISK_BLOCK_SIZE - 1);
    memset(writer->stage + size, 0, padded - size);
    enum status status =
        file_write(&writer->file, block_start(writer->synced_offset), slice_of(writer->stage, padded), error);
    if (status == STATUS_OK)
        status = file_sync(&writer->file, error);
    if (status != STATUS_OK)
        return status;
    struct slice synced = slice_of(writer->stage + writer->synced_offset % DISK_BLOCK_SIZE,
                                   writer->offset - writer->synced_offset);
    log_tail_add(
        writer->tail,
        (struct log_run){{writer->header.number, writer->synced_offset}, writer->header.salt, synced},
        writer->last_lsn);
    memmove(writer->stage, writer->stage + block_start(size), size % DISK_BLOCK_SIZE);
    writer->written_bytes += writer->offset - writer->synced_offset;
    writer->synced_offset = writer->offset;
    writer->durable_lsn = writer->last_lsn;
    return STATUS_OK;
}

static enum status write_header(struct log_writer *writer, const char *name, struct error *error)
{
    struct buffer block = {0};
    segment_encode_header(&writer->header, &block);
    slice_copy(writer->stage, buffer_slice(&block));
    buffer_free(&block);
    enum status status = file_open(&writer->file, writer->space->folder, name, DISK_DIRECT, error);
    if (status == STATUS_OK)
        status = file_write(&writer->file, 0, slice_of(writer->stage, SEGMENT_FIRST_OFFSET), error);
    if (status == STATUS_OK)
        status = file_sync(&writer->file, error);
    file_close(&writer->file);
    return status;
}

/* A spare gets its name only once its header is durable, so a segment with a bad header is always damage. */
static enum status begin_segment(struct log_writer *writer, struct error *error)
{
    const struct folder *folder = writer->space->folder;
    struct log_file spare = {0};
    enum status status = log_writer_sync(writer, error);
    if (status == STATUS_OK)
        status = log_space_take(writer->space, writer->header.number + 1, &spare, error);
    if (status != STATUS_OK)
        return status;
    file_close(&writer->file);
    writer->header = (struct segment_header){
        .identity = writer->identity,
        .number = writer->header.number + 1,
        .salt = random_next(&writer->random),
        .first_lsn = writer->last_lsn + 1,
        .previous_salt = writer->header.salt,
        .previous_end = writer->offset,
        .rewinds = writer->header.rewinds,
    };
    writer->capacity = spare.size;
    writer->offset = writer->synced_offset = SEGMENT_FIRST_OFFSET;
    struct name spare_name = name_of_spare(spare.number);
    struct name name = name_of_segment(writer->identity.file_set, writer->header.number);
    status = write_header(writer, spare_name.text, error);
    if (status == STATUS_OK)
        status = folder_rename(folder, spare_name.text, name.text, error);
    if (status == STATUS_OK)
        status = folder_sync(folder, error);
    return status == STATUS_OK ? file_open(&writer->file, folder, name.text, DISK_DIRECT, error) : status;
}

static enum status resume_segment(struct log_writer *writer, const struct log_end *end, struct error *error)
{
    const struct folder *folder = writer->space->folder;
    struct name name = name_of_segment(writer->identity.file_set, end->header.number);
    struct file file;
    uint64_t size = 0;
    enum status status = file_open(&file, folder, name.text, DISK_WRITE, error);
    if (status == STATUS_OK)
        status = file_size(&file, &size, error);
    if (status == STATUS_OK)
        status = file_read(&file, block_start(end->offset), writer->stage, staged_size(writer), error);
    /* A copy of the file may be sparse. */
    struct error ignored;
    if (status == STATUS_OK && end->torn_end <= end->offset &&
        file_allocate(&file, size, &ignored) == STATUS_OK)
        writer->capacity = block_start(size);
    if (status == STATUS_OK && end->unvouched_offset < end->offset)
        status = file_settle(&file, end->unvouched_offset, end->offset, error);
    file_close(&file);
    return status == STATUS_OK ? file_open(&writer->file, folder, name.text, DISK_DIRECT, error) : status;
}

enum status log_writer_open(struct log_writer *writer, struct log_space *space,
                            const struct identity *identity, const struct log_end *end, uint64_t seed,
                            struct error *error)
{
    *writer = (struct log_writer){
        .space = space,
        .identity = *identity,
        .random = random_seeded(seed ^ end->header.salt),
        .header = end->header,
        .offset = end->offset,
        .synced_offset = end->offset,
        .stage = memory_aligned(DISK_BLOCK_SIZE, SEGMENT_WRITE_LIMIT),
        .last_lsn = end->last_lsn,
        .durable_lsn = end->last_lsn,
        .tail = memory_zeroed(1, sizeof *writer->tail),
    };
    enum status status = end->offset ? resume_segment(writer, end, error) : begin_segment(writer, error);
    log_tail_open(writer->tail, (struct log_cursor){log_writer_place(writer), writer->last_lsn});
    return status;
}

void log_writer_close(struct log_writer *writer)
{
    file_close(&writer->file);
    codec_free(&writer->codec);
    memory_free(writer->stage);
    writer->stage = NULL;
    if (writer->tail)
        log_tail_keep(writer->tail, false);
    memory_free(writer->tail);
    writer->tail = NULL;
}

void log_writer_shrink(struct log_writer *writer)
{
    codec_free(&writer->codec);
    uint8_t *stage = memory_aligned(DISK_BLOCK_SIZE, SEGMENT_WRITE_LIMIT);
    memcpy(stage, writer->stage, staged_size(writer));
    memory_free(writer->stage);
    writer->stage = stage;
}

/* Makes room for a batch, and tells how many raw bytes it may hold. */
static enum status make_room(struct log_writer *writer, size_t *room, struct error *error)
{
    enum status status = STATUS_OK;
    if (log_writer_unused(writer) < SMALLEST_USEFUL_ROOM)
        status = begin_segment(writer, error);
    else if (staged_size(writer) + BATCH_HEADER_SIZE + BATCH_RAW_LIMIT > SEGMENT_WRITE_LIMIT)
        status = log_writer_sync(writer, error);
    *room = MIN(log_writer_unused(writer) - BATCH_HEADER_SIZE, BATCH_RAW_LIMIT);
    return status;
}

/* Compression must pay for a header: what it saves near a segment's end is filled by one more batch. */
static size_t pack(struct log_writer *writer, enum codec_effort effort, struct slice raw, uint8_t *payload)
{
    writer->codec.effort = effort;
    return codec_pack(&writer->codec, raw, BATCH_HEADER_SIZE, payload);
}

/* Long records tend to be like the ones before, so each skimming in vain makes the next one rarer. */
static size_t skim(struct log_writer *writer, struct slice raw, uint8_t *payload)
{
    if (writer->unskimmed < writer->skim_pause) {
        writer->unskimmed++;
        slice_copy(payload, raw);
        return raw.size;
    }
    size_t size = pack(writer, CODEC_SKIMMING, raw, payload);
    bool has_paid = size <= raw.size - raw.size / SKIMMED_SHARE;
    writer->skim_pause = has_paid ? 0 : MIN(2 * writer->skim_pause + 1, LONGEST_SKIM_PAUSE);
    writer->unskimmed = 0;
    return size;
}

static void stage_batch(struct log_writer *writer, struct batch batch, struct slice raw)
{
    uint8_t *envelope = writer->stage + staged_size(writer);
    uint8_t *payload = envelope + BATCH_HEADER_SIZE;
    size_t record_size = raw.size / MAX(batch.record_count, 1);
    enum codec_effort effort = record_size < BULK_RECORD_SIZE ? CODEC_HURRIED : CODEC_THOROUGH;
    batch.stored = slice_of(payload, record_size < LONG_RECORD_SIZE ? pack(writer, effort, raw, payload)
                                                                    : skim(writer, raw, payload));
    batch.raw_size = (uint32_t)raw.size;
    batch.first_lsn = writer->last_lsn + 1;
    batch.durable_lsn = writer->durable_lsn;
    batch.place = log_writer_place(writer);
    batch_seal(&batch, writer->header.salt, envelope);
    writer->offset += BATCH_HEADER_SIZE + batch.stored.size;
    writer->last_lsn = batch_next_lsn(&batch) - 1;
}

enum status log_writer_add_record(struct log_writer *writer, struct slice record, int64_t time_us,
                                  struct error *error)
{
    size_t done = 0;
    do {
        size_t room;
        enum status status = make_room(writer, &room, error);
        if (status != STATUS_OK)
            return status;
        size_t size = MIN(room, record.size - done);
        unsigned flags = (done > 0 ? BATCH_RESUMES : 0) | (done + size < record.size ? BATCH_UNFINISHED : 0);
        stage_batch(writer, (struct batch){.flags = (uint16_t)flags, .time_us = time_us},
                    slice_of(record.data + done, size));
        done += size;
    } while (done < record.size);
    return STATUS_OK;
}

/* Takes the first record off a run that has one. */
static struct slice take_record(struct slice *records)
{
    uint64_t size;
    const uint8_t *bytes = load_varint(records->data, &size);
    *records = slice_of(bytes + size, records->size - size - (size_t)(bytes - records->data));
    return slice_of(bytes, size);
}

/* Takes as many whole records as fit in one batch of `room` bytes. */
static struct slice take_records(struct slice *records, size_t room, uint16_t *count)
{
    const uint8_t *start = records->data;
    size_t taken = 0;
    uint16_t number = 0;
    for (; taken < records->size && number < BATCH_RECORD_LIMIT; number++) {
        uint64_t size;
        size_t end = (size_t)(load_varint(start + taken, &size) - start) + size;
        if (end > room)
            break;
        taken = end;
    }
    *count = number;
    *records = slice_of(start + taken, records->size - taken);
    return slice_of(start, taken);
}

enum status log_writer_add_run(struct log_writer *writer, struct slice records, int64_t time_us,
                               struct error *error)
{
    enum status status = STATUS_OK;
    while (records.size > 0 && status == STATUS_OK) {
        size_t room;
        status = make_room(writer, &room, error);
        if (status != STATUS_OK)
            break;
        struct batch batch = {.time_us = time_us};
        struct slice raw = take_records(&records, room, &batch.record_count);
        if (batch.record_count > 0)
            stage_batch(writer, batch, raw);
        else
            status = log_writer_add_record(writer, take_record(&records), time_us, error);
    }
    return status;
}
