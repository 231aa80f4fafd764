#include "storage/recovery/history_range.h"

#include "base/memory.h"

#include <inttypes.h>

enum {
    RECORDS_PER_PROGRESS = 1024
};

struct history_range history_range_of_source(const struct source *source, int64_t complete_us)
{
    return (struct history_range){.source = source,
                                  .identity = source->control.identity,
                                  .generations = &source->generations,
                                  .last = {source->log.durable_lsn, complete_us}};
}

struct history_range history_range_of_point(const struct backup *backup, const struct backup_point *point)
{
    return (struct history_range){.backup = backup,
                                  .point = point,
                                  .identity = point->identity,
                                  .generations = &point->generations,
                                  .last = {point->last_lsn, point->time_us}};
}

struct moment history_range_first(const struct history_range *range)
{
    return (struct moment){range->generations->items[0].lsn, range->generations->items[0].time_us};
}

/* A point that was decoded has each chunk of its generations. */
static enum status read_from_point(const void *context, struct blob_key key, struct buffer *bytes,
                                   struct blob *blob, struct error *error)
{
    const struct history_range *range = context;
    return backup_read_blob(range->backup, packed_blobs_find(&range->point->chunks, key.id), bytes, blob,
                            error);
}

static enum status blame_point(const void *context, struct blob_key key, enum status status,
                               struct error *error)
{
    const struct history_range *range = context;
    if (key.kind != BLOB_CHUNK)
        return error_wrap(error, status, "%s/%s: generation %" PRIu64, range->backup->folder.path,
                          name_of_point(range->point->number).text, key.id);
    const struct packed_blob *packed = packed_blobs_find(&range->point->chunks, key.id);
    return backup_blame(range->backup, packed->pack, packed->offset, status, error);
}

static uint64_t measure_in_point(const void *context, struct blob_key key)
{
    const struct history_range *range = context;
    return packed_blobs_find(&range->point->chunks, key.id)->size;
}

struct blob_source history_range_shelf(const struct history_range *range)
{
    return range->source ? snapshot_shelf(&range->source->lmdb_index)
                         : (struct blob_source){range, read_from_point, blame_point, measure_in_point};
}

enum status history_range_reader_open(struct history_range_reader *reader, const struct history_range *range,
                                      const struct generation *after, struct error *error)
{
    *reader = (struct history_range_reader){.range = range};
    if (range->source)
        return source_read_log(range->source, after, &reader->log, error);
    reader->point = point_reader_of(range->backup, range->point, after->lsn);
    return STATUS_OK;
}

void history_range_reader_close(struct history_range_reader *reader)
{
    log_reader_close(&reader->log);
    point_reader_close(&reader->point);
}

enum status history_range_reader_next_batch(struct history_range_reader *reader, struct batch *batch,
                                            struct error *error)
{
    return reader->range->source ? log_reader_next_batch(&reader->log, batch, error)
                                 : point_reader_next_batch(&reader->point, batch, error);
}

enum status history_range_reader_next(struct history_range_reader *reader, struct log_record *record,
                                      struct error *error)
{
    return reader->range->source ? log_reader_next(&reader->log, record, error)
                                 : point_reader_next(&reader->point, record, error);
}

enum status history_range_load(const struct history_range *range, const struct generation *generation,
                               const struct store_consumer *consumer, struct error *error)
{
    struct chunk_fact *facts = memory_zeroed(generation->chunk_count + 1, sizeof *facts);
    enum status status =
        snapshot_load(history_range_shelf(range), generation, consumer, STORE_WORKER_LIMIT, facts, error);
    memory_free(facts);
    return status;
}

static enum status deliver_log(const struct history_range *range, struct moment until,
                               const struct store_consumer *consumer, struct replay *replay,
                               struct error *error)
{
    uint64_t first_lsn = replay->generation->lsn;
    replay->reached = (struct moment){first_lsn, replay->generation->time_us};
    struct history_range_reader reader;
    enum status status = history_range_reader_open(&reader, range, replay->generation, error);
    while (status == STATUS_OK && replay->reached.lsn < until.lsn) {
        struct log_record record;
        status = history_range_reader_next(&reader, &record, error);
        if (status != STATUS_OK || moment_excludes(until, record.lsn, record.time_us))
            break;
        if (consumer->progress && record.lsn % RECORDS_PER_PROGRESS == 0)
            consumer->progress(consumer->context, "reading the log", record.lsn - first_lsn,
                               MAX(range->last.lsn, record.lsn) - first_lsn);
        status = consumer->record(consumer->context, &record, error);
        if (status != STATUS_OK && range->backup)
            status = backup_blame(range->backup, record.place.segment, record.place.offset, status, error);
        replay->reached = (struct moment){record.lsn, record.time_us};
    }
    history_range_reader_close(&reader);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

enum status history_range_replay(const struct history_range *range, struct moment until,
                                 const struct store_consumer *consumer, struct replay *replay,
                                 struct error *error)
{
    if (range->source)
        return source_replay(range->source, until, consumer, STORE_WORKER_LIMIT, replay, error);
    *replay = (struct replay){.generation = generation_at(range->generations, until)};
    enum status status = history_range_load(range, replay->generation, consumer, error);
    while (status == STATUS_DAMAGED && replay->generation > range->generations->items) {
        replay->healed = true;
        replay->damage = *error;
        status = history_range_load(range, --replay->generation, consumer, error);
    }
    return status == STATUS_OK ? deliver_log(range, until, consumer, replay, error) : status;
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

enum status history_range_verify(const struct history_range *range, const struct backup_point *sound,
                                 void (*progress)(void *context, const char *stage, uint64_t done,
                                                  uint64_t total),
                                 void *context, struct error *error)
{
    struct store_consumer consumer = {context,       ignore_begin,  ignore_chunk,
                                      ignore_loaded, ignore_record, progress};
    enum status status = STATUS_OK;
    for (size_t i = 0; i < range->generations->count && status == STATUS_OK; i++) {
        struct generation unread = without_shared(&range->generations->items[i], range->point, sound);
        status = history_range_load(range, &unread, &consumer, error);
        memory_free(unread.chunks);
    }
    struct replay replay = {.generation = range->generations->items};
    return status == STATUS_OK ? deliver_log(range, MOMENT_LATEST, &consumer, &replay, error) : status;
}
