#include "storage/replica_reader.h"

#include <inttypes.h>

void replica_reader_unpin(struct replica_reader *reader)
{
    source_close(&reader->source);
    buffer_free(&reader->blob);
}

static bool is_before(struct log_place a, struct log_place b)
{
    return a.segment != b.segment ? a.segment < b.segment : a.offset < b.offset;
}

/* Returns false to stop before the batch. */
typedef bool batch_visitor(void *context, const struct batch *batch, uint64_t salt);

/* Moves the cursor past the batches that the visitor takes. */
static enum status walk_log(struct replica_reader *reader, struct log_cursor end, batch_visitor *visit,
                            void *context, struct error *error)
{
    struct log_cursor *cursor = &reader->cursor;
    struct log_extent extent = reader->source.log;
    extent.last_segment = end.place.segment;
    extent.durable_lsn = end.lsn;
    struct log_reader log;
    enum status status = log_reader_open(&log, &extent, cursor->place, cursor->lsn, error);
    while (status == STATUS_OK && is_before(cursor->place, end.place)) {
        struct batch batch;
        status = log_reader_next_batch(&log, &batch, error);
        /* The end may be the start of a segment that was still empty. */
        if (status == STATUS_NOT_FOUND || (status == STATUS_OK && !is_before(batch.place, end.place))) {
            *cursor = end;
            status = STATUS_OK;
        } else if (status == STATUS_OK && visit(context, &batch, log.end.header.salt)) {
            *cursor = (struct log_cursor){{batch.place.segment, log.end.offset}, log.end.last_lsn};
        } else {
            break;
        }
    }
    log_reader_close(&log);
    return status;
}

static bool skip_known(void *lsn, const struct batch *batch, uint64_t salt)
{
    (void)salt;
    return MAX(batch->first_lsn, batch_next_lsn(batch) - 1) <= *(const uint64_t *)lsn;
}

/* Whether the record after `lsn` begins in this segment or a later one. */
static enum status begins_early_enough(struct segment_reader *segment, uint64_t lsn, struct error *error)
{
    if (segment->header.first_lsn != lsn + 1)
        return segment->header.first_lsn <= lsn ? STATUS_OK : STATUS_NOT_FOUND;
    struct batch first = {0};
    enum status status = segment_read(segment, SEGMENT_FIRST_OFFSET, &first, error);
    if (status != STATUS_OK && status != STATUS_NOT_FOUND)
        return status;
    return first.flags & BATCH_RESUMES ? STATUS_NOT_FOUND : STATUS_OK;
}

static enum status find_segment(struct replica_reader *reader, uint64_t lsn, uint64_t last,
                                struct error *error)
{
    const struct source *source = &reader->source;
    uint64_t first = MAX(log_files_first_unbroken(&source->segments), 1);
    enum status status = STATUS_NOT_FOUND;
    for (uint64_t number = last; number >= first && status == STATUS_NOT_FOUND; number--) {
        struct segment_reader segment;
        status = segment_open(&segment, &source->folder, &source->log.identity, number, error);
        if (status == STATUS_OK && segment.header.erased_end) {
            first = number;
            status = STATUS_NOT_FOUND;
        } else if (status == STATUS_OK) {
            status = begins_early_enough(&segment, lsn, error);
        }
        reader->cursor = (struct log_cursor){{number, SEGMENT_FIRST_OFFSET}, segment.header.first_lsn - 1};
        segment_close(&segment);
    }
    if (status == STATUS_NOT_FOUND)
        return error_set(error, status, "the log no longer reaches back to LSN %" PRIu64, lsn);
    return status;
}

enum status replica_reader_begin_after(struct replica_reader *reader, struct disk *disk,
                                       const char *directory, uint64_t lsn, struct log_cursor end,
                                       struct error *error)
{
    enum status status = source_open_log(&reader->source, disk, directory, error);
    if (status == STATUS_OK)
        status = find_segment(reader, lsn, end.place.segment, error);
    if (status == STATUS_OK)
        status = walk_log(reader, end, skip_known, &lsn, error);
    replica_reader_unpin(reader);
    return status;
}

static const struct snapshot *newest(const struct replica_reader *reader)
{
    return snapshot_at(&reader->source.snapshots, MOMENT_LATEST);
}

enum status replica_reader_begin_copy(struct replica_reader *reader, struct disk *disk, const char *directory,
                                      struct error *error)
{
    enum status status = source_open(&reader->source, disk, directory, error);
    if (status != STATUS_OK)
        return status;
    reader->cursor = (struct log_cursor){newest(reader)->place, newest(reader)->lsn};
    return STATUS_OK;
}

/* Snapshot 0 has none on the disk. */
static struct slice make_manifest(struct replica_reader *reader)
{
    const struct snapshot *snapshot = newest(reader);
    struct buffer raw = {0};
    struct codec codec = {0};
    manifest_encode(snapshot, &reader->source.control.identity, &raw);
    struct blob blob = blob_pack(&codec, (struct blob_key){BLOB_MANIFEST, snapshot->number},
                                 buffer_slice(&raw), &reader->blob);
    codec_free(&codec);
    buffer_free(&raw);
    return blob.whole;
}

enum status replica_reader_next_blob(struct replica_reader *reader, struct slice *blob, struct error *error)
{
    const struct snapshot *snapshot = newest(reader);
    size_t index = reader->blobs_read++;
    if (index == 0) {
        *blob = make_manifest(reader);
        return STATUS_OK;
    }
    if (index > snapshot->chunk_count)
        return STATUS_NOT_FOUND;
    struct blob chunk = {0};
    struct blob_key key = {BLOB_CHUNK, snapshot->chunks[index - 1].id};
    enum status status = snapshot_read_blob(&reader->source.index, key, &reader->blob, &chunk, error);
    *blob = chunk.whole;
    return status;
}

struct reading {
    size_t budget;
    log_run_visitor *visit;
    void *context;
};

static bool pass_on(void *context, const struct batch *batch, uint64_t salt)
{
    struct reading *reading = context;
    if (reading->budget == 0)
        return false;
    struct slice envelope =
        slice_of(batch->stored.data - BATCH_HEADER_SIZE, BATCH_HEADER_SIZE + batch->stored.size);
    reading->visit(reading->context, (struct log_run){batch->place, salt, envelope});
    reading->budget -= MIN(reading->budget, envelope.size);
    return true;
}

enum status replica_reader_read_log(struct replica_reader *reader, struct log_cursor end, size_t budget,
                                    log_run_visitor *visit, void *context, struct error *error)
{
    return walk_log(reader, end, pass_on, &(struct reading){budget, visit, context}, error);
}
