#include "tools/common/source/log_stream_internal.h"

#include "base/memory.h"
#include "base/threads/side_task.h"

#include <inttypes.h>

#define LOT_SIZE MIB

enum {
    LOTS = 3,
    LOT_BATCHES = 1024,
};

/* The batches' bytes lie end to end in `stored`, and those that were compressed again in `raw`. */
struct lot {
    struct batch batches[LOT_BATCHES];
    size_t count;
    struct buffer stored;
    struct buffer raw;
    struct codec codec;
    struct side_task task;
};

struct log_stream {
    struct history_range_reader *reader;
    const char *path;
    enum status status; /* of the reader, after the last batch in the lots */
    struct error error;
    struct lot lots[LOTS];
    size_t in_hand;
    size_t taken; /* of that lot's batches */
    struct unpacker unpacker;
};

/* A batch that cannot be decompressed stays as it is, and the unpacker refuses it in its turn. */
static void *decompress(void *context)
{
    struct lot *lot = context;
    const uint8_t *stored = lot->stored.data;
    uint8_t *raw = lot->raw.data;
    for (struct batch *batch = lot->batches; batch < lot->batches + lot->count; batch++) {
        batch->stored.data = stored;
        stored += batch->stored.size;
        if (batch->stored.size != batch->raw_size &&
            codec_decompress(&lot->codec, batch->stored, raw, batch->raw_size)) {
            batch->stored = slice_of(raw, batch->raw_size);
            raw += batch->raw_size;
        }
    }
    return NULL;
}

static void refill(struct log_stream *stream, struct lot *lot)
{
    size_t raw_size = lot->count = lot->stored.size = 0;
    while (stream->status == STATUS_OK && lot->count < LOT_BATCHES && raw_size < LOT_SIZE) {
        struct batch *batch = &lot->batches[lot->count];
        stream->status = history_range_reader_next_batch(stream->reader, batch, &stream->error);
        if (stream->status != STATUS_OK)
            break;
        buffer_append(&lot->stored, batch->stored);
        raw_size += batch->raw_size;
        lot->count++;
    }
    buffer_reserve(&lot->raw, raw_size);
    if (lot->count > 0)
        side_task_start(&lot->task, decompress, lot);
}

struct log_stream *log_stream_create(struct history_range_reader *reader, const char *path)
{
    struct log_stream *stream = memory_zeroed(1, sizeof *stream);
    stream->reader = reader;
    stream->path = path;
    for (size_t i = 0; i < LOTS; i++)
        refill(stream, &stream->lots[i]);
    side_task_await(&stream->lots[0].task);
    return stream;
}

void log_stream_destroy(struct log_stream *stream)
{
    for (struct lot *lot = stream->lots; lot < stream->lots + LOTS; lot++) {
        side_task_await(&lot->task);
        buffer_free(&lot->stored);
        buffer_free(&lot->raw);
        codec_free(&lot->codec);
    }
    unpacker_free(&stream->unpacker);
    memory_free(stream);
}

/* NULL after the last. */
static const struct batch *next_batch(struct log_stream *stream)
{
    struct lot *lot = &stream->lots[stream->in_hand];
    if (stream->taken == lot->count) {
        refill(stream, lot);
        stream->in_hand = (stream->in_hand + 1) % LOTS;
        stream->taken = 0;
        lot = &stream->lots[stream->in_hand];
        side_task_await(&lot->task);
    }
    return lot->count > 0 ? &lot->batches[stream->taken++] : NULL;
}

enum status log_stream_next(struct log_stream *stream, struct log_record *record, struct error *error)
{
    while (!unpacker_next(&stream->unpacker, record)) {
        const struct batch *batch = next_batch(stream);
        if (!batch) {
            *error = stream->error;
            return stream->status;
        }
        if (!unpacker_feed(&stream->unpacker, batch))
            return error_set(error, STATUS_DAMAGED, "%s: the batch with LSN %" PRIu64 " is malformed",
                             stream->path, batch->first_lsn);
    }
    return STATUS_OK;
}
