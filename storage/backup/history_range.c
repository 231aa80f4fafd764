#include "storage/backup/history_range.h"

#include "base/memory.h"

#include <inttypes.h>

struct history_range history_range_of_source(const struct source *source, int64_t complete_us)
{
    return (struct history_range){.source = source,
                                  .identity = source->control.identity,
                                  .rewinds = source->control.rewinds,
                                  .features = source->control.features,
                                  .snapshots = &source->snapshots,
                                  .last = {source->log.durable_lsn, complete_us}};
}

enum status tail_source_open(struct tail_source *tail, struct folder folder, struct error *error)
{
    *tail = (struct tail_source){.folder = folder, .snapshots = {&tail->start, 1, 1}};
    enum status status = tail_read_header(&folder, NAME_TAIL, &tail->header, error);
    tail->start = (struct snapshot){.lsn = tail->header.shared_lsn, .time_us = tail->header.shared_time_us};
    return status;
}

struct history_range history_range_of_tail(const struct tail_source *tail, int64_t complete_us)
{
    return (struct history_range){.tail = tail,
                                  .identity = tail->header.identity,
                                  .snapshots = &tail->snapshots,
                                  .last = {tail->header.last_lsn, complete_us}};
}

struct history_range history_range_of_point(const struct backup *backup, const struct backup_point *point)
{
    return (struct history_range){.backup = backup,
                                  .point = point,
                                  .identity = point->identity,
                                  .rewinds = point->rewinds,
                                  .features = backup->catalog.features,
                                  .snapshots = &point->snapshots,
                                  .last = {point->last_lsn, point->time_us}};
}

struct moment history_range_first(const struct history_range *range)
{
    return (struct moment){range->snapshots->items[0].lsn, range->snapshots->items[0].time_us};
}

/* A point that was decoded has each chunk of its snapshots. */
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
        return error_wrap(error, status, "%s/%s: snapshot %" PRIu64, range->backup->folder.path,
                          name_of_point(range->point->number).text, key.id);
    const struct packed_blob *packed = packed_blobs_find(&range->point->chunks, key.id);
    return backup_blame(range->backup, packed->pack, packed->offset, status, error);
}

static uint64_t measure_in_point(const void *context, struct blob_key key)
{
    const struct history_range *range = context;
    return packed_blobs_find(&range->point->chunks, key.id)->size;
}

struct blob_source history_range_blob_source(const struct history_range *range)
{
    return range->source ? snapshot_blob_source(&range->source->index)
                         : (struct blob_source){range, read_from_point, blame_point, measure_in_point};
}

enum status history_range_reader_open(struct history_range_reader *reader, const struct history_range *range,
                                      const struct snapshot *after, struct error *error)
{
    *reader = (struct history_range_reader){.range = range};
    if (range->source)
        return source_judge(range->source, source_read_log(range->source, after, &reader->log, error), error);
    if (range->tail)
        return tail_reader_open(&reader->tail, &range->tail->folder, NAME_TAIL, error);
    reader->point = point_reader_of(range->backup, range->point, after->lsn);
    return STATUS_OK;
}

void history_range_reader_close(struct history_range_reader *reader)
{
    log_reader_close(&reader->log);
    tail_reader_close(&reader->tail);
    point_reader_close(&reader->point);
}

enum status history_range_reader_next_batch(struct history_range_reader *reader, struct batch *batch,
                                            struct error *error)
{
    const struct history_range *range = reader->range;
    if (range->source)
        return source_judge(range->source, log_reader_next_batch(&reader->log, batch, error), error);
    return range->tail ? tail_reader_next_batch(&reader->tail, batch, error)
                       : point_reader_next_batch(&reader->point, batch, error);
}

enum status history_range_reader_next(struct history_range_reader *reader, struct log_record *record,
                                      struct error *error)
{
    const struct history_range *range = reader->range;
    if (range->source)
        return source_judge(range->source, log_reader_next(&reader->log, record, error), error);
    return range->tail ? tail_reader_next(&reader->tail, record, error)
                       : point_reader_next(&reader->point, record, error);
}

enum status history_range_load(const struct history_range *range, const struct snapshot *snapshot,
                               const struct store_consumer *consumer, struct error *error)
{
    struct chunk_fact *facts = memory_zeroed(snapshot->chunk_count + 1, sizeof *facts);
    enum status status = snapshot_load(history_range_blob_source(range), snapshot, consumer,
                                       STORE_LOAD_THREAD_LIMIT, facts, error);
    memory_free(facts);
    return status;
}

static enum status next_record(void *reader, struct log_record *record, struct error *error)
{
    return history_range_reader_next(reader, record, error);
}

static enum status blame_record(void *reader, const struct log_record *record, enum status status,
                                struct error *error)
{
    const struct backup *backup = ((const struct history_range_reader *)reader)->range->backup;
    return backup ? backup_blame(backup, record->place.segment, record->place.offset, status, error) : status;
}

enum status history_range_replay_log(const struct history_range *range, struct moment until,
                                     const struct store_consumer *consumer, struct replay *replay,
                                     struct error *error)
{
    struct history_range_reader reader;
    struct record_source records = {&reader, next_record, blame_record, "reading the log", range->last.lsn};
    enum status status = history_range_reader_open(&reader, range, replay->snapshot, error);
    if (status == STATUS_OK)
        status = replay_records(replay, records, until, consumer, error);
    history_range_reader_close(&reader);
    return status;
}

enum status history_range_replay(const struct history_range *range, struct moment until,
                                 const struct store_consumer *consumer, struct replay *replay,
                                 struct error *error)
{
    if (range->source)
        return source_replay(range->source, until, consumer, STORE_LOAD_THREAD_LIMIT, replay, error);
    *replay = (struct replay){.snapshot = snapshot_at(range->snapshots, until)};
    enum status status = replay_snapshot(replay, range->snapshots, history_range_blob_source(range), consumer,
                                         STORE_LOAD_THREAD_LIMIT, error);
    return status == STATUS_OK ? history_range_replay_log(range, until, consumer, replay, error) : status;
}

static enum status ignore_begin(void *context, const struct snapshot *snapshot, unsigned thread_count,
                                struct error *error)
{
    (void)context, (void)snapshot, (void)thread_count, (void)error;
    return STATUS_OK;
}

static enum status ignore_chunk(void *context, unsigned thread, size_t index, struct chunk_use use,
                                struct slice bytes, struct error *error)
{
    (void)context, (void)thread, (void)index, (void)use, (void)bytes, (void)error;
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

/* The snapshot less the chunks that the other point has in the same place. Free its list of chunks. */
static struct snapshot without_shared(const struct snapshot *snapshot, const struct backup_point *point,
                                      const struct backup_point *other)
{
    struct snapshot rest = *snapshot;
    rest.chunks = memory_zeroed(snapshot->chunk_count + 1, sizeof *rest.chunks);
    rest.chunk_count = 0;
    for (size_t i = 0; i < snapshot->chunk_count; i++) {
        uint64_t id = snapshot->chunks[i].id;
        const struct packed_blob *theirs = other ? packed_blobs_find(&other->chunks, id) : NULL;
        if (theirs && memcmp(theirs, packed_blobs_find(&point->chunks, id), sizeof *theirs) == 0)
            rest.digest -= theirs->checksum;
        else
            rest.chunks[rest.chunk_count++] = snapshot->chunks[i];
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
    for (size_t i = 0; i < range->snapshots->count && status == STATUS_OK; i++) {
        struct snapshot unread = without_shared(&range->snapshots->items[i], range->point, sound);
        status = history_range_load(range, &unread, &consumer, error);
        memory_free(unread.chunks);
    }
    struct replay replay = {.snapshot = range->snapshots->items};
    return status == STATUS_OK ? history_range_replay_log(range, MOMENT_LATEST, &consumer, &replay, error)
                               : status;
}
