#include "storage/log/batch.h"

enum {
    AT_FLAGS = 12,
    AT_RECORD_COUNT = 14,
    AT_STORED_SIZE = 16,
    AT_RAW_SIZE = 20,
    AT_FIRST_LSN = 24,
    AT_TIME = 32,
    AT_DURABLE_LSN = 40,
};

uint32_t batch_tag(uint64_t salt)
{
    return (uint32_t)salt | 1;
}

uint64_t batch_next_lsn(const struct batch *batch)
{
    if (batch->record_count > 0)
        return batch->first_lsn + batch->record_count;
    return batch->flags & BATCH_UNFINISHED ? batch->first_lsn : batch->first_lsn + 1;
}

static uint64_t envelope_checksum(const uint8_t *envelope, size_t size, uint64_t salt, struct log_place place)
{
    return checksum_of(slice_of(envelope + BATCH_TAG_OFFSET, size - BATCH_TAG_OFFSET), salt + place.offset);
}

void batch_seal(const struct batch *batch, uint64_t salt, uint8_t *envelope)
{
    store_u32(envelope + BATCH_TAG_OFFSET, batch_tag(salt));
    store_u16(envelope + AT_FLAGS, batch->flags);
    store_u16(envelope + AT_RECORD_COUNT, batch->record_count);
    store_u32(envelope + AT_STORED_SIZE, (uint32_t)batch->stored.size);
    store_u32(envelope + AT_RAW_SIZE, batch->raw_size);
    store_u64(envelope + AT_FIRST_LSN, batch->first_lsn);
    store_i64(envelope + AT_TIME, batch->time_us);
    store_u64(envelope + AT_DURABLE_LSN, batch->durable_lsn);
    store_u64(envelope,
              envelope_checksum(envelope, BATCH_HEADER_SIZE + batch->stored.size, salt, batch->place));
}

void batch_append(struct buffer *out, struct batch batch, uint64_t salt, uint64_t offset)
{
    uint8_t *envelope = buffer_extend(out, BATCH_HEADER_SIZE + batch.stored.size);
    slice_copy(envelope + BATCH_HEADER_SIZE, batch.stored);
    batch.place.offset = offset;
    batch_seal(&batch, salt, envelope);
}

size_t batch_measure(const uint8_t *header, uint64_t salt)
{
    uint32_t stored_size = load_u32(header + AT_STORED_SIZE);
    uint32_t raw_size = load_u32(header + AT_RAW_SIZE);
    if (load_u32(header + BATCH_TAG_OFFSET) != batch_tag(salt) || stored_size > raw_size ||
        raw_size > BATCH_RAW_LIMIT)
        return 0;
    return BATCH_HEADER_SIZE + (size_t)stored_size;
}

bool batch_parse(struct slice bytes, uint64_t salt, struct log_place place, struct batch *batch)
{
    const uint8_t *envelope = bytes.data;
    size_t size = bytes.size < BATCH_HEADER_SIZE ? 0 : batch_measure(envelope, salt);
    if (size == 0 || size > bytes.size ||
        load_u64(envelope) != envelope_checksum(envelope, size, salt, place))
        return false;
    *batch = (struct batch){
        .flags = load_u16(envelope + AT_FLAGS),
        .record_count = load_u16(envelope + AT_RECORD_COUNT),
        .raw_size = load_u32(envelope + AT_RAW_SIZE),
        .first_lsn = load_u64(envelope + AT_FIRST_LSN),
        .time_us = load_i64(envelope + AT_TIME),
        .durable_lsn = load_u64(envelope + AT_DURABLE_LSN),
        .stored = slice_of(envelope + BATCH_HEADER_SIZE, size - BATCH_HEADER_SIZE),
        .place = place,
    };
    return true;
}

void unpacker_free(struct unpacker *unpacker)
{
    codec_free(&unpacker->codec);
    buffer_free(&unpacker->raw);
    buffer_free(&unpacker->pieces);
}

static bool feed_piece(struct unpacker *unpacker, const struct batch *batch, struct slice raw)
{
    if (batch->flags & ~(BATCH_RESUMES | BATCH_UNFINISHED) ||
        unpacker->pieces.size + raw.size > STORE_RECORD_LIMIT)
        return false;
    buffer_append(&unpacker->pieces, raw);
    unpacker->unfinished = batch->flags & BATCH_UNFINISHED;
    unpacker->remaining = unpacker->unfinished ? 0 : 1;
    return true;
}

static bool feed_records(struct unpacker *unpacker, const struct batch *batch, struct slice raw)
{
    struct reader check = reader_of(raw);
    for (unsigned i = 0; i < batch->record_count; i++)
        read_sized(&check);
    if (batch->flags != 0 || !reader_finished(&check))
        return false;
    unpacker->records = reader_of(raw);
    unpacker->remaining = batch->record_count;
    return true;
}

bool unpacker_feed(struct unpacker *unpacker, const struct batch *batch)
{
    bool may_resume = unpacker->unfinished && unpacker->next.lsn == batch->first_lsn;
    unpacker->remaining = 0;
    unpacker->unfinished = false;
    if (!(batch->flags & BATCH_RESUMES)) {
        buffer_reset(&unpacker->pieces, BATCH_RAW_LIMIT);
        unpacker->next =
            (struct log_record){.lsn = batch->first_lsn, .time_us = batch->time_us, .place = batch->place};
    } else if (!may_resume) {
        return false;
    }
    struct slice raw;
    if (!codec_unpack(&unpacker->codec, batch->stored, batch->raw_size, &unpacker->raw, &raw))
        return false;
    unpacker->from_pieces = batch->record_count == 0;
    return unpacker->from_pieces ? feed_piece(unpacker, batch, raw) : feed_records(unpacker, batch, raw);
}

bool unpacker_next(struct unpacker *unpacker, struct log_record *record)
{
    if (unpacker->remaining == 0)
        return false;
    unpacker->remaining--;
    *record = unpacker->next;
    record->bytes = unpacker->from_pieces ? buffer_slice(&unpacker->pieces) : read_sized(&unpacker->records);
    unpacker->next.lsn++;
    return true;
}
