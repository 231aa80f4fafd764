#include "storage/recovery/log_eraser.h"

#include "base/features.h"
#include "base/memory.h"
#include "storage/common/names.h"
#include "storage/recovery/data_directory.h"

#include <stdlib.h>

/* For a new file's name and its last, partly used block. */
#define FILE_OVERHEAD (64 * KIB)

struct eraser {
    const struct source *source;
    const struct snapshot *snapshot;
    const struct erasure *erasures;
    size_t erasure_count;
    uint64_t wanted;

    bool rehearsing; /* it only counts */
    uint64_t available;
    bool *is_done; /* for each segment from the snapshot's on */
    bool has_gained;

    /* A pass over the log. */
    size_t next_erasure;
    uint64_t piece_offset; /* in a large record */
    struct segment_header header;
    uint64_t old_size;
    struct buffer segment;
    struct batch batch; /* small batches are joined */
    struct buffer raw;
    struct buffer unpacked;
    struct codec codec;
};

void erasures_add(struct erasures *list, const struct log_record *record, struct slice bytes)
{
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] =
        (struct erasure){record->lsn, (uint32_t)(bytes.data - record->bytes.data), (uint32_t)bytes.size};
}

static int compare_places(const void *left, const void *right)
{
    const struct erasure *a = left, *b = right;
    if (a->lsn != b->lsn)
        return a->lsn < b->lsn ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* `bytes` are those of the record from `offset` on. */
static void erase(struct eraser *eraser, uint64_t lsn, uint64_t offset, uint8_t *bytes, size_t size)
{
    const struct erasure *erasures = eraser->erasures;
    while (eraser->next_erasure < eraser->erasure_count && erasures[eraser->next_erasure].lsn < lsn)
        eraser->next_erasure++;
    for (size_t i = eraser->next_erasure;
         i < eraser->erasure_count && erasures[i].lsn == lsn && erasures[i].offset < offset + size; i++) {
        uint64_t from = MAX(erasures[i].offset, offset);
        uint64_t to = MIN((uint64_t)erasures[i].offset + erasures[i].size, offset + size);
        if (from < to)
            memset(bytes + (from - offset), 0, to - from);
    }
}

static void end_batch(struct eraser *eraser)
{
    struct batch *batch = &eraser->batch;
    if (batch->first_lsn == 0)
        return;
    uint8_t *envelope = buffer_reserve(&eraser->segment, BATCH_HEADER_SIZE + eraser->raw.size);
    uint8_t *payload = envelope + BATCH_HEADER_SIZE;
    batch->stored = slice_of(payload, codec_pack(&eraser->codec, buffer_slice(&eraser->raw), 1, payload));
    batch->raw_size = (uint32_t)eraser->raw.size;
    batch->place = (struct log_place){eraser->header.number, eraser->segment.size};
    batch_seal(batch, eraser->header.salt, envelope);
    eraser->segment.size += BATCH_HEADER_SIZE + batch->stored.size;
    eraser->raw.size = 0;
    *batch = (struct batch){0};
}

/* The log was replayed before, so its batches are well formed. */
static bool add_batch(struct eraser *eraser, const struct batch *batch)
{
    struct slice raw;
    if (!codec_unpack(&eraser->codec, batch->stored, batch->raw_size, &eraser->unpacked, &raw))
        return false;
    struct batch *open = &eraser->batch;
    if (open->record_count > 0 && batch->record_count > 0 && eraser->raw.size + raw.size <= BATCH_RAW_LIMIT &&
        open->record_count + batch->record_count <= BATCH_RECORD_LIMIT) {
        open->record_count = (uint16_t)(open->record_count + batch->record_count);
    } else {
        end_batch(eraser);
        *open = *batch;
    }
    uint8_t *copy = buffer_extend(&eraser->raw, raw.size);
    slice_copy(copy, raw);
    if (batch->record_count == 0)
        erase(eraser, batch->first_lsn, eraser->piece_offset, copy, raw.size);
    struct reader records = reader_of(raw);
    for (unsigned i = 0; i < batch->record_count; i++) {
        struct slice record = read_sized(&records);
        if (records.failed)
            return false;
        erase(eraser, batch->first_lsn + i, 0, copy + (record.data - raw.data), record.size);
    }
    return true;
}

/* A snapshot names a place in the first segment, and the last one is still written to. */
static bool is_to_do(const struct eraser *eraser)
{
    uint64_t number = eraser->header.number, first = eraser->snapshot->place.segment;
    return number > first && number < eraser->source->log.last_segment && !eraser->header.erased_end &&
           !eraser->is_done[number - first];
}

static enum status end_segment(struct eraser *eraser, struct error *error)
{
    end_batch(eraser);
    uint64_t new_size = eraser->segment.size + FILE_OVERHEAD;
    if (!is_to_do(eraser) || new_size > eraser->available || new_size >= eraser->old_size)
        return STATUS_OK;
    eraser->is_done[eraser->header.number - eraser->snapshot->place.segment] = true;
    eraser->has_gained = true;
    eraser->available += eraser->old_size - new_size;
    if (eraser->rehearsing)
        return STATUS_OK;
    struct buffer block = {0};
    eraser->header.erased_end = eraser->segment.size;
    segment_encode_header(&eraser->header, &block);
    slice_copy(eraser->segment.data, buffer_slice(&block));
    buffer_free(&block);
    struct name name = name_of_segment(eraser->header.identity.file_set, eraser->header.number);
    return folder_publish(&eraser->source->folder, NAME_NEW_SEGMENT, name.text,
                          buffer_slice(&eraser->segment), error);
}

static void begin_segment(struct eraser *eraser, const struct segment_reader *segment)
{
    eraser->header = segment->header;
    eraser->old_size = segment->size;
    eraser->segment.size = 0;
    buffer_extend(&eraser->segment, SEGMENT_FIRST_OFFSET);
}

/* The reader has closed a segment by the time that it is replaced, so its space is free at once. */
static enum status make_pass(struct eraser *eraser, struct error *error)
{
    struct log_reader reader;
    struct batch batch;
    eraser->next_erasure = 0;
    eraser->header = (struct segment_header){0};
    eraser->has_gained = false;
    enum status status = source_read_whole_log(eraser->source, eraser->snapshot, &reader, error);
    while (status == STATUS_OK && eraser->available < eraser->wanted &&
           (status = log_reader_next_batch(&reader, &batch, error)) == STATUS_OK) {
        if (batch.place.segment != eraser->header.number) {
            status = end_segment(eraser, error);
            begin_segment(eraser, &reader.segment);
        }
        if (!(batch.flags & BATCH_RESUMES))
            eraser->piece_offset = 0;
        if (status == STATUS_OK && is_to_do(eraser) && !add_batch(eraser, &batch))
            status = file_damaged(&reader.segment.file, batch.place.offset, error, "the batch is malformed");
        eraser->piece_offset += batch.raw_size;
    }
    log_reader_close(&reader);
    if (status == STATUS_NOT_FOUND)
        return end_segment(eraser, error);
    end_batch(eraser);
    return status;
}

/* A segment whose new form does not fit yet may fit after others have made room. */
static enum status make_passes(struct eraser *eraser, uint64_t available, struct error *error)
{
    uint64_t segments = eraser->source->log.last_segment - eraser->snapshot->place.segment + 1;
    eraser->is_done = memory_zeroed(segments, sizeof *eraser->is_done);
    eraser->available = available;
    enum status status;
    do
        status = make_pass(eraser, error);
    while (status == STATUS_OK && eraser->has_gained && eraser->available < eraser->wanted);
    memory_free(eraser->is_done);
    if (status == STATUS_OK && eraser->available < eraser->wanted)
        return error_set(error, STATUS_NO_SPACE, "too little of the log was overwritten later");
    return status;
}

/* Venn 0.1.0 would take an erased segment for damage. */
static enum status mark_control(const struct source *source, struct error *error)
{
    struct control control = source->control;
    if (control.features)
        return STATUS_OK;
    control.features = FEATURE_FORMAT_2;
    return control_replace(&source->folder, &control, error);
}

enum status log_erase(const struct source *source, struct erasures *erasures, uint64_t wanted,
                      struct error *error)
{
    if (erasures->count > 0)
        qsort(erasures->items, erasures->count, sizeof *erasures->items, compare_places);
    struct eraser eraser = {source, snapshot_at(&source->snapshots, MOMENT_LATEST), erasures->items,
                            erasures->count, .wanted = wanted};
    uint64_t available = 0;
    enum status status = folder_space(&source->folder, &available, error);
    for (int round = 0; round < 2 && status == STATUS_OK; round++) {
        eraser.rehearsing = round == 0;
        uint64_t freed = data_directory_free_placeholders(&source->folder, eraser.rehearsing);
        status = eraser.rehearsing ? STATUS_OK : mark_control(source, error);
        if (status == STATUS_OK)
            status = make_passes(&eraser, available + freed, error);
    }
    buffer_free(&eraser.segment);
    buffer_free(&eraser.raw);
    buffer_free(&eraser.unpacked);
    codec_free(&eraser.codec);
    return status;
}
