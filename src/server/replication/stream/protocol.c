#include "server/replication/stream/protocol.h"

#include "base/features.h"
#include "storage/log/segment.h"
#include "storage/snapshot/blob.h"

#include <inttypes.h>

enum {
    AT_KIND = 4,
    AT_CHECKSUM = 8,
    /* Of a frame's body, this much is under its checksum. Only blobs and batches reach further. */
    CHECKED_SIZE = 4096,
    RUN_HEADER_SIZE = 3 * sizeof(uint64_t),
    FLAG_CAUGHT_UP = 1,
    FLAG_STRICT = 2,
    FLAG_TAKES_OVER = 4,
    FLAG_SERVES = 1,
    FLAG_FENCES = 2,
    FLAG_HELD = 4,
};

static uint64_t frame_checksum(const uint8_t *header)
{
    return checksum_of(slice_of(header + FRAME_HEADER_SIZE, MIN(load_u32(header), CHECKED_SIZE)),
                       load_u64(header));
}

static void append_greeting(struct buffer *out, const struct greeting *greeting)
{
    append_u64(out, greeting->features);
    store_id_append(out, &greeting->log.store);
    append_u64(out, greeting->log.last_lsn);
    timeline_history_append(out, &greeting->log.timeline_history);
    append_u64(out, greeting->member_id);
    buffer_append_byte(out, (greeting->serves ? FLAG_SERVES : 0) | (greeting->fences ? FLAG_FENCES : 0) |
                                (greeting->is_held ? FLAG_HELD : 0));
    append_u32(out, greeting->promise.timeline);
    append_u64(out, greeting->promise.candidate_id);
    endpoint_append(out, &greeting->primary);
    group_append(out, &greeting->group);
}

static void append_standing(struct buffer *out, const struct standing *standing)
{
    append_u64(out, standing->confirmed_lsn);
    buffer_append_byte(out, (standing->caught_up ? FLAG_CAUGHT_UP : 0) |
                                (standing->strict ? FLAG_STRICT : 0) |
                                (standing->takes_over ? FLAG_TAKES_OVER : 0));
    if (standing->taken_id)
        append_u64(out, standing->taken_id);
}

static void append_progress(struct buffer *out, const struct progress *progress)
{
    append_u64(out, progress->durable_lsn);
    append_u64(out, progress->applied_lsn);
    append_u64(out, progress->member_id);
    append_u64(out, progress->group_id);
    append_u32(out, progress->group_version);
    buffer_append_byte(out, (uint8_t)(progress->wants_vote | progress->wants_handover << 1));
}

static void append_body(struct buffer *out, const struct stream_frame *frame)
{
    switch (frame->kind) {
    case FRAME_GREETING:
        append_greeting(out, frame->greeting);
        break;
    case FRAME_BLOB:
        buffer_append(out, frame->bytes);
        break;
    case FRAME_LOG:
        append_u64(out, frame->run.salt);
        append_u64(out, frame->run.place.segment);
        append_u64(out, frame->run.place.offset);
        buffer_append(out, frame->run.bytes);
        break;
    case FRAME_STANDING:
        append_standing(out, &frame->standing);
        break;
    case FRAME_RESUME:
        append_u64(out, frame->resume_lsn);
        break;
    case FRAME_PROGRESS:
        append_progress(out, &frame->progress);
        break;
    case FRAME_COPY_WITHIN:
        append_u64(out, frame->capacity.disk_size);
        append_u64(out, frame->capacity.memory_size);
        break;
    default:
        break;
    }
}

void frame_append(struct buffer *out, const struct stream_frame *frame)
{
    size_t start = out->size;
    buffer_extend(out, FRAME_HEADER_SIZE);
    append_body(out, frame);
    uint8_t *header = out->data + start;
    store_u32(header, (uint32_t)(out->size - start - FRAME_HEADER_SIZE));
    store_u32(header + AT_KIND, frame->kind);
    store_u64(header + AT_CHECKSUM, frame_checksum(header));
}

static struct standing read_standing(struct reader *body)
{
    uint64_t confirmed_lsn = read_u64(body);
    uint8_t flags = read_u8(body);
    return (struct standing){confirmed_lsn, flags & FLAG_CAUGHT_UP, flags & FLAG_STRICT,
                             flags & FLAG_TAKES_OVER, body->rest.size ? read_u64(body) : 0};
}

static struct progress read_progress(struct reader *body)
{
    struct progress progress = {.durable_lsn = read_u64(body)};
    progress.applied_lsn = read_u64(body);
    progress.member_id = read_u64(body);
    progress.group_id = read_u64(body);
    progress.group_version = read_u32(body);
    uint8_t flags = read_u8(body);
    progress.wants_vote = flags & 1;
    progress.wants_handover = flags >> 1 & 1;
    return progress;
}

static bool read_body(struct reader body, struct stream_frame *frame)
{
    switch (frame->kind) {
    case FRAME_GREETING:
    case FRAME_BLOB:
        frame->bytes = read_bytes(&body, body.rest.size);
        break;
    case FRAME_LOG:
        frame->run.salt = read_u64(&body);
        frame->run.place.segment = read_u64(&body);
        frame->run.place.offset = read_u64(&body);
        frame->run.bytes = read_bytes(&body, body.rest.size);
        break;
    case FRAME_STANDING:
        frame->standing = read_standing(&body);
        break;
    case FRAME_RESUME:
        frame->resume_lsn = read_u64(&body);
        break;
    case FRAME_PROGRESS:
        frame->progress = read_progress(&body);
        break;
    case FRAME_COPY_WITHIN:
        frame->capacity.disk_size = read_u64(&body);
        frame->capacity.memory_size = read_u64(&body);
        break;
    default:
        break;
    }
    return reader_finished(&body);
}

static size_t size_limit(uint32_t kind)
{
    if (kind == FRAME_BLOB)
        return BLOB_HEADER_SIZE + STORE_CHUNK_LIMIT;
    return kind == FRAME_LOG ? RUN_HEADER_SIZE + SEGMENT_WRITE_LIMIT : CHECKED_SIZE;
}

enum status frame_take(struct slice *input, bool from_primary, struct stream_frame *frame,
                       struct error *error)
{
    const uint8_t *header = input->data;
    if (input->size < FRAME_HEADER_SIZE)
        return STATUS_BUSY;
    size_t size = load_u32(header), available = input->size - FRAME_HEADER_SIZE;
    uint32_t kind = load_u32(header + AT_KIND);
    if (kind == 0 || kind >= FRAME_KIND_LIMIT || (kind < FRAME_RESUME) != from_primary ||
        size > size_limit(kind))
        return error_set(error, STATUS_DAMAGED, "the stream has a frame of kind %" PRIu32 " and %zu bytes",
                         kind, size);
    if (available >= MIN(size, CHECKED_SIZE) && frame_checksum(header) != load_u64(header + AT_CHECKSUM))
        return error_set(error, STATUS_DAMAGED, "a frame of the stream fails its checksum");
    if (available < size)
        return STATUS_BUSY;
    *frame = (struct stream_frame){.kind = kind};
    if (!read_body(reader_of(slice_of(header + FRAME_HEADER_SIZE, size)), frame))
        return error_set(error, STATUS_DAMAGED, "a frame of kind %" PRIu32 " is malformed", kind);
    *input = slice_of(header + FRAME_HEADER_SIZE + size, available - size);
    return STATUS_OK;
}

static bool read_group_of_greeting(struct reader *body, struct greeting *greeting)
{
    greeting->member_id = read_u64(body);
    uint8_t flags = read_u8(body);
    greeting->serves = flags & FLAG_SERVES;
    greeting->fences = flags & FLAG_FENCES;
    greeting->is_held = flags & FLAG_HELD;
    greeting->promise.timeline = read_u32(body);
    greeting->promise.candidate_id = read_u64(body);
    return endpoint_read(body, &greeting->primary) && group_read(body, &greeting->group);
}

enum status frame_read_greeting(const struct stream_frame *frame, struct greeting *greeting,
                                struct error *error)
{
    struct reader body = reader_of(frame->bytes);
    *greeting = (struct greeting){.features = read_u64(&body)};
    enum status status = features_check(greeting->features, error);
    if (status != STATUS_OK)
        return status;
    greeting->log.store = store_id_read(&body);
    greeting->log.last_lsn = read_u64(&body);
    if (!timeline_history_read(&body, &greeting->log.timeline_history) ||
        !read_group_of_greeting(&body, greeting) || !reader_finished(&body))
        return error_set(error, STATUS_DAMAGED, "its greeting is malformed");
    return STATUS_OK;
}

static enum status take_batch(struct unpacker *unpacker, struct log_run *run, struct error *error)
{
    struct batch batch;
    if (!batch_parse(run->bytes, run->salt, run->place, &batch) || !unpacker_feed(unpacker, &batch))
        return error_set(error, STATUS_DAMAGED,
                         "the batch from segment %" PRIu64 " at offset %" PRIu64
                         " fails its checksum or is malformed",
                         run->place.segment, run->place.offset);
    size_t size = BATCH_HEADER_SIZE + batch.stored.size;
    run->place.offset += size;
    run->bytes = slice_of(run->bytes.data + size, run->bytes.size - size);
    return STATUS_OK;
}

enum status stream_next_record(struct unpacker *unpacker, struct log_run *run, uint64_t lsn,
                               struct log_record *record, struct error *error)
{
    for (struct log_record next;;) {
        if (!unpacker_next(unpacker, &next)) {
            enum status status = run->bytes.size ? take_batch(unpacker, run, error) : STATUS_NOT_FOUND;
            if (status != STATUS_OK)
                return status;
        } else if (next.lsn > lsn) {
            *record = next;
            return next.lsn == lsn + 1
                       ? STATUS_OK
                       : error_set(error, STATUS_DAMAGED, "the stream jumps from LSN %" PRIu64 " to %" PRIu64,
                                   lsn, next.lsn);
        }
    }
}
