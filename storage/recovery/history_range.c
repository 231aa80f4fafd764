#include "storage/recovery/history_range.h"

#include "base/memory.h"

#include <inttypes.h>

enum {
    RECORDS_PER_PROGRESS = 1024
};

struct span span_of_source(const struct source *source, int64_t complete_us)
{
    return (struct span){.source = source,
                         .identity = source->control.identity,
                         .generations = &source->generations,
                         .last = {source->log.durable_lsn, complete_us}};
}

struct span span_of_point(const struct backup *backup, const struct backup_point *point)
{
    return (struct span){.backup = backup,
                         .point = point,
                         .identity = point->identity,
                         .generations = &point->generations,
                         .last = {point->last_lsn, point->time_us}};
}

struct moment span_first(const struct span *span)
{
    return (struct moment){span->generations->items[0].lsn, span->generations->items[0].time_us};
}

/* A point that was decoded has each chunk of its generations. */
static enum status read_from_point(const void *context, struct blob_key key, struct buffer *bytes,
                                   struct blob *blob, struct error *error)
{
    const struct span *span = context;
    return backup_read_blob(span->backup, packed_blobs_find(&span->point->chunks, key.id), bytes, blob,
                            error);
}

static enum status blame_point(const void *context, struct blob_key key, enum status status,
                               struct error *error)
{
    const struct span *span = context;
    if (key.kind != BLOB_CHUNK)
        return error_wrap(error, status, "%s/%s: generation %" PRIu64, span->backup->folder.path,
                          name_of_point(span->point->number).text, key.id);
    const struct packed_blob *packed = packed_blobs_find(&span->point->chunks, key.id);
    return backup_blame(span->backup, packed->pack, packed->offset, status, error);
}

static uint64_t measure_in_point(const void *context, struct blob_key key)
{
    const struct span *span = context;
    return packed_blobs_find(&span->point->chunks, key.id)->size;
}

struct blob_shelf span_shelf(const struct span *span)
{
    return span->source ? snapshot_shelf(&span->source->survey)
                        : (struct blob_shelf){span, read_from_point, blame_point, measure_in_point};
}

enum status span_reader_open(struct span_reader *reader, const struct span *span,
                             const struct generation *after, struct error *error)
{
    *reader = (struct span_reader){.span = span};
    if (span->source)
        return source_read_log(span->source, after, &reader->log, error);
    reader->point = point_reader_of(span->backup, span->point, after->lsn);
    return STATUS_OK;
}

void span_reader_close(struct span_reader *reader)
{
    log_reader_close(&reader->log);
    point_reader_close(&reader->point);
}

enum status span_reader_next_batch(struct span_reader *reader, struct batch *batch, struct error *error)
{
    return reader->span->source ? log_reader_next_batch(&reader->log, batch, error)
                                : point_reader_next_batch(&reader->point, batch, error);
}

enum status span_reader_next(struct span_reader *reader, struct log_record *record, struct error *error)
{
    return reader->span->source ? log_reader_next(&reader->log, record, error)
                                : point_reader_next(&reader->point, record, error);
}

enum status span_load(const struct span *span, const struct generation *generation,
                      const struct store_consumer *consumer, struct error *error)
{
    struct chunk_fact *facts = memory_zeroed(generation->chunk_count + 1, sizeof *facts);
    enum status status =
        snapshot_load(span_shelf(span), generation, consumer, STORE_WORKER_LIMIT, facts, error);
    memory_free(facts);
    return status;
}

static enum status deliver_log(const struct span *span, struct moment until,
                               const struct store_consumer *consumer, struct replay *replay,
                               struct error *error)
{
    uint64_t first_lsn = replay->generation->lsn;
    replay->reached = (struct moment){first_lsn, replay->generation->time_us};
    struct span_reader reader;
    enum status status = span_reader_open(&reader, span, replay->generation, error);
    while (status == STATUS_OK && replay->reached.lsn < until.lsn) {
        struct log_record record;
        status = span_reader_next(&reader, &record, error);
        if (status != STATUS_OK || moment_excludes(until, record.lsn, record.time_us))
            break;
        if (consumer->progress && record.lsn % RECORDS_PER_PROGRESS == 0)
            consumer->progress(consumer->context, "reading the log", record.lsn - first_lsn,
                               MAX(span->last.lsn, record.lsn) - first_lsn);
        status = consumer->record(consumer->context, &record, error);
        if (status != STATUS_OK && span->backup)
            status = backup_blame(span->backup, record.place.segment, record.place.offset, status, error);
        replay->reached = (struct moment){record.lsn, record.time_us};
    }
    span_reader_close(&reader);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

enum status span_replay(const struct span *span, struct moment until, const struct store_consumer *consumer,
                        struct replay *replay, struct error *error)
{
    if (span->source)
        return source_replay(span->source, until, consumer, STORE_WORKER_LIMIT, replay, error);
    *replay = (struct replay){.generation = generation_at(span->generations, until)};
    enum status status = span_load(span, replay->generation, consumer, error);
    while (status == STATUS_DAMAGED && replay->generation > span->generations->items) {
        replay->healed = true;
        replay->damage = *error;
        status = span_load(span, --replay->generation, consumer, error);
    }
    return status == STATUS_OK ? deliver_log(span, until, consumer, replay, error) : status;
}

static enum status ignore_begin(void *context, const struct generation *generation, unsigned workers,
                                struct error *error)
{
    (void)context, (void)generation, (void)workers, (void)error;
    return STATUS_OK;
}

static enum status ignore_chunk(void *context, unsigned worker, size_t index, struct chunk_use use,
                                struct slice bytes, struct error *error)
{
    (void)context, (void)worker, (void)index, (void)use, (void)bytes, (void)error;
    return STATUS_OK;
}

static enum status ignore_loaded(void *context, struct error *error)
{
    (void)context, (void)error;
    return STATUS_OK;
}

static enum status ignore_record(void *context, const struct log_record *record, struct error *error)
{
    (void)context, (void)record, (void)error;
    return STATUS_OK;
}

/* The generation less the chunks that the other point has in the same place. Free its list of chunks. */
static struct generation without_shared(const struct generation *generation, const struct backup_point *point,
                                        const struct backup_point *other)
{
    struct generation rest = *generation;
    rest.chunks = memory_zeroed(generation->chunk_count + 1, sizeof *rest.chunks);
    rest.chunk_count = 0;
    for (size_t i = 0; i < generation->chunk_count; i++) {
        uint64_t id = generation->chunks[i].id;
        const struct packed_blob *theirs = other ? packed_blobs_find(&other->chunks, id) : NULL;
        if (theirs && memcmp(theirs, packed_blobs_find(&point->chunks, id), sizeof *theirs) == 0)
            rest.digest -= theirs->checksum;
        else
            rest.chunks[rest.chunk_count++] = generation->chunks[i];
    }
    return rest;
}

enum status span_verify(const struct span *span, const struct backup_point *sound,
                        void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total),
                        void *context, struct error *error)
{
    struct store_consumer consumer = {context,       ignore_begin,  ignore_chunk,
                                      ignore_loaded, ignore_record, progress};
    enum status status = STATUS_OK;
    for (size_t i = 0; i < span->generations->count && status == STATUS_OK; i++) {
        struct generation unread = without_shared(&span->generations->items[i], span->point, sound);
        status = span_load(span, &unread, &consumer, error);
        memory_free(unread.chunks);
    }
    struct replay replay = {.generation = span->generations->items};
    return status == STATUS_OK ? deliver_log(span, MOMENT_LATEST, &consumer, &replay, error) : status;
}
