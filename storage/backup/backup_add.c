#include "storage/backup/backup_add.h"

#include "base/memory.h"
#include "base/require.h"
#include "storage/backup/pack_writer_internal.h"

#include <inttypes.h>
#include <stdlib.h>

#define RUN_SIZE MIB

enum {
    PACKS_A_POINT = 2
};

/* One try at making the point. */
struct copy {
    const struct backup_addition *addition;
    const struct backup_point *before; /* sound, so that its blobs may be shared; or NULL */
    struct backup_point point;
    /* The log is dropped long before most chunks are, and a pack of its own then goes without a rewrite. */
    struct pack_writer chunk_pack, log_pack;
    struct codec codec;
    struct buffer bytes;
    struct buffer run;
    uint64_t run_lsn;
};

static const struct snapshot *newest_of(const struct snapshot_list *list)
{
    return &list->items[list->count - 1];
}

static bool same_snapshot(const struct snapshot *a, const struct snapshot *b)
{
    return a->number == b->number && a->lsn == b->lsn && a->time_us == b->time_us && a->digest == b->digest &&
           slice_equal(a->root, b->root);
}

/* Never 0. The time, to the microsecond, sets apart equal writes on stores that have diverged. */
static uint64_t fingerprint_of(const struct batch *batch)
{
    return checksum_of(batch->stored, (uint64_t)batch->time_us + batch->first_lsn) | 1;
}

static bool log_has_end_of(const struct history_range *range, const struct snapshot *after,
                           const struct backup_point *point)
{
    struct history_range_reader reader;
    struct batch batch = {.flags = BATCH_UNFINISHED};
    struct error ignored;
    enum status status = history_range_reader_open(&reader, range, after, &ignored);
    while (status == STATUS_OK && batch_next_lsn(&batch) <= point->last_lsn)
        status = history_range_reader_next_batch(&reader, &batch, &ignored);
    bool found = status == STATUS_OK && batch_next_lsn(&batch) == point->last_lsn + 1 &&
                 fingerprint_of(&batch) == point->fingerprint;
    history_range_reader_close(&reader);
    return found;
}

/* A snapshot from which the range's log runs through the very end of the point; NULL if there is
 * none. Ids and LSNs prove nothing: a copy of a directory, or a replica, may give the same LSN to another
 * write. */
static const struct snapshot *find_junction(const struct history_range *range,
                                            const struct backup_point *point)
{
    const struct snapshot *newest = newest_of(&point->snapshots);
    if (!store_id_equal(range->identity.id, point->identity.id))
        return NULL;
    for (size_t i = 0; i < range->snapshots->count && newest->lsn == point->last_lsn; i++)
        if (same_snapshot(&range->snapshots->items[i], newest))
            return &range->snapshots->items[i];
    if (point->fingerprint == 0)
        return NULL;
    const struct snapshot *older =
        snapshot_at(range->snapshots, (struct moment){point->last_lsn - 1, INT64_MAX});
    return older && log_has_end_of(range, older, point) ? older : NULL;
}

static enum status check_blobs(const struct backup *backup, const struct packed_blobs *list,
                               const struct backup_addition *addition, struct error *error)
{
    struct buffer bytes = {0};
    struct blob blob;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < list->count && status == STATUS_OK; i++) {
        addition->progress(addition->context, "checking the point before", i, list->count);
        status = backup_read_blob(backup, &list->items[i], &bytes, &blob, error);
    }
    buffer_free(&bytes);
    return status;
}

/* Sharing a blob that has rotted would spoil the new point too. */
static bool is_sound(const struct backup *backup, const struct backup_point *point,
                     const struct backup_addition *addition)
{
    struct error error;
    enum status status = check_blobs(backup, &point->chunks, addition, &error);
    if (status == STATUS_OK)
        status = check_blobs(backup, &point->log, addition, &error);
    if (status == STATUS_OK)
        return true;
    if (error_wrap(&error, status, "point %" PRIu64 " is damaged, so this one shares nothing with it",
                   point->number))
        addition->warn(addition->context, error.text);
    return false;
}

/* `held` are the chunks of the point's earlier snapshot. */
static enum status copy_chunk(struct copy *copy, const struct packed_blobs *held, const struct blob *blob,
                              struct error *error)
{
    const struct packed_blob *same = packed_blobs_find(held, blob->key.id);
    if (same && same->checksum != blob->checksum)
        return error_set(error, STATUS_DAMAGED, "two snapshots differ on chunk %" PRIu64, blob->key.id);
    if (same)
        return STATUS_OK;
    struct packed_blob packed;
    enum status status = STATUS_OK;
    same = copy->before ? packed_blobs_find(&copy->before->chunks, blob->key.id) : NULL;
    if (same && same->checksum == blob->checksum)
        packed = *same;
    else
        status = pack_writer_add(&copy->chunk_pack, blob, &packed, error);
    packed_blobs_add(&copy->point.chunks, packed);
    return status;
}

static enum status copy_snapshot(struct copy *copy, const struct snapshot *snapshot, struct error *error)
{
    const struct backup_addition *addition = copy->addition;
    struct blob_source blobs = history_range_blob_source(addition->range);
    struct packed_blobs *chunks = &copy->point.chunks;
    size_t held_count = chunks->count;
    uint64_t digest = 0;
    for (size_t i = 0; i < snapshot->chunk_count; i++) {
        addition->progress(addition->context, "copying a snapshot", i, snapshot->chunk_count);
        struct blob blob;
        enum status status = blobs.read(blobs.context, (struct blob_key){BLOB_CHUNK, snapshot->chunks[i].id},
                                        &copy->bytes, &blob, error);
        if (status == STATUS_OK)
            status = copy_chunk(copy, &(struct packed_blobs){chunks->items, held_count, 0}, &blob, error);
        if (status != STATUS_OK)
            return status;
        digest += blob.checksum;
    }
    if (digest != snapshot->digest)
        return blobs.blame(
            blobs.context, (struct blob_key){BLOB_MANIFEST, snapshot->number},
            error_set(error, STATUS_DAMAGED, "its chunks are not the ones that it was made of"), error);
    if (chunks->count > 0)
        qsort(chunks->items, chunks->count, sizeof *chunks->items, chunk_id_compare);
    backup_point_add_snapshot(&copy->point, snapshot);
    copy->point.time_us = MAX(copy->point.time_us, snapshot->time_us);
    return STATUS_OK;
}

static enum status end_run(struct copy *copy, struct error *error)
{
    if (copy->run.size == 0)
        return STATUS_OK;
    struct blob blob = blob_pack(&copy->codec, (struct blob_key){BLOB_LOG_RUN, copy->run_lsn},
                                 buffer_slice(&copy->run), &copy->bytes);
    struct packed_blob packed;
    enum status status = pack_writer_add(&copy->log_pack, &blob, &packed, error);
    packed_blobs_add(&copy->point.log, packed);
    copy->run.size = 0;
    return status;
}

static enum status copy_batch(struct copy *copy, const struct batch *batch, struct error *error)
{
    struct backup_point *point = &copy->point;
    if (copy->run.size == 0)
        copy->run_lsn = batch->first_lsn;
    log_run_append(&copy->run, batch);
    if (!(batch->flags & BATCH_UNFINISHED)) {
        point->last_lsn = batch_next_lsn(batch) - 1;
        point->time_us = MAX(point->time_us, batch->time_us);
        point->fingerprint = fingerprint_of(batch);
    }
    if (copy->run.size < RUN_SIZE)
        return STATUS_OK;
    const struct backup_addition *addition = copy->addition;
    uint64_t first_lsn = point->snapshots.items[0].lsn;
    addition->progress(addition->context, "copying the log", point->last_lsn - first_lsn,
                       MAX(addition->range->last.lsn, point->last_lsn) - first_lsn);
    return end_run(copy, error);
}

/* Whatever the point does not have yet. */
static enum status copy_log(struct copy *copy, const struct snapshot *after, struct error *error)
{
    struct history_range_reader reader;
    struct batch batch;
    enum status status = history_range_reader_open(&reader, copy->addition->range, after, error);
    while (status == STATUS_OK &&
           (status = history_range_reader_next_batch(&reader, &batch, error)) == STATUS_OK)
        if (batch.first_lsn > copy->point.last_lsn)
            status = copy_batch(copy, &batch, error);
    history_range_reader_close(&reader);
    return status == STATUS_NOT_FOUND ? end_run(copy, error) : status;
}

/* Starts the point as the newest snapshot of the one before, and the log since. */
static void inherit(struct copy *copy)
{
    const struct backup_point *before = copy->before;
    REQUIRE(before);
    struct backup_point *point = &copy->point;
    backup_point_add_snapshot(point, newest_of(&before->snapshots));
    for (size_t i = 0; i < before->chunks.count; i++)
        packed_blobs_add(&point->chunks, before->chunks.items[i]);
    for (size_t i = 0; i < before->log.count; i++)
        packed_blobs_add(&point->log, before->log.items[i]);
    point->last_lsn = before->last_lsn;
    point->fingerprint = before->fingerprint;
    backup_point_narrow(point, 0);
    point->continues = true;
}

struct plan {
    bool continues;
    const struct snapshot *first; /* the log is read from here */
    const struct snapshot *last;  /* kept as well, so that a restore need not replay all of that */
};

static enum status follow_plan(struct copy *copy, struct plan plan, struct error *error)
{
    REQUIRE(plan.first && plan.last);
    enum status status = STATUS_OK;
    uint64_t first_lsn = plan.first->lsn;
    if (plan.continues) {
        inherit(copy);
        first_lsn = newest_of(&copy->before->snapshots)->lsn;
    } else {
        copy->point.last_lsn = first_lsn;
        status = copy_snapshot(copy, plan.first, error);
    }
    if (status == STATUS_OK && plan.last->lsn > first_lsn)
        status = copy_snapshot(copy, plan.last, error);
    if (status == STATUS_OK)
        status = copy_log(copy, plan.first, error);
    status = pack_writer_finish(&copy->log_pack, status, error);
    status = pack_writer_finish(&copy->chunk_pack, status, error);
    if (status != STATUS_OK)
        pack_writer_withdraw(&copy->log_pack);
    codec_free(&copy->codec);
    buffer_free(&copy->bytes);
    buffer_free(&copy->run);
    return status;
}

/* From the most history to the least, and then from each older snapshot alone: a store whose damage a
 * server would get past can be backed up too. */
static size_t list_plans(const struct backup_addition *addition, const struct backup_point *before,
                         const struct snapshot *junction, struct plan *plans)
{
    const struct snapshot_list *snapshots = addition->range->snapshots;
    const struct snapshot *newest = newest_of(snapshots);
    size_t count = 0;
    if (before && junction &&
        (addition->with_history || same_snapshot(newest, newest_of(&before->snapshots))))
        plans[count++] = (struct plan){true, junction, newest};
    if (addition->with_history && snapshots->count > 1)
        plans[count++] = (struct plan){false, snapshots->items, newest};
    for (size_t i = snapshots->count; i-- > 0;)
        plans[count++] = (struct plan){false, &snapshots->items[i], &snapshots->items[i]};
    return count;
}

/* Where the range begins after the last point, no LSN is in both, and the timeline and the count of rewinds
 * have to tell. */
static uint64_t choose_line(const struct backup *backup, const struct history_range *range, bool joined)
{
    if (backup->point_count == 0)
        return 1;
    const struct backup_point *last = &backup->points[backup->point_count - 1];
    bool follows = store_id_equal(last->identity.id, range->identity.id) &&
                   last->identity.timeline == range->identity.timeline && last->rewinds == range->rewinds &&
                   history_range_first(range).lsn >= last->last_lsn;
    return last->line + !(joined || follows);
}

/* Takes over the point. */
static enum status publish(struct backup *backup, struct backup_point *point, struct error *error)
{
    backup_append_point(backup, *point);
    backup->catalog.next_point++;
    backup->catalog.next_pack += PACKS_A_POINT;
    enum status status = backup_write_point(backup, point, error);
    return status == STATUS_OK ? backup_write_catalog(backup, error) : status;
}

enum status backup_add(struct backup *backup, const struct backup_addition *addition, uint64_t *added,
                       struct error *error)
{
    const struct history_range *range = addition->range;
    const struct backup_point *before = backup_newest(backup);
    const struct snapshot *junction = before ? find_junction(range, before) : NULL;
    struct copy blank = {
        .addition = addition,
        .before = before && is_sound(backup, before, addition) ? before : NULL,
        .point = {backup->catalog.next_point, choose_line(backup, range, junction), range->identity,
                  range->rewinds, .time_us = range->last.time_us},
        .chunk_pack = {.backup = backup, .number = backup->catalog.next_pack},
        .log_pack = {.backup = backup, .number = backup->catalog.next_pack + 1},
    };
    struct plan *plans = memory_zeroed(range->snapshots->count + 2, sizeof *plans);
    size_t plan_count = list_plans(addition, blank.before, junction, plans), tried = 0;
    struct copy copy = blank;
    struct error damage;
    enum status status;
    while ((status = follow_plan(&copy, plans[tried++], error)) == STATUS_DAMAGED && tried < plan_count) {
        damage = *error;
        backup_point_free(&copy.point);
        copy = blank;
    }
    memory_free(plans);
    if (status != STATUS_OK) {
        backup_point_free(&copy.point);
        return status;
    }
    if (tried > 1 &&
        error_wrap(&damage, STATUS_DAMAGED, "the point has all the data, but may have less history"))
        addition->warn(addition->context, damage.text);
    *added = copy.chunk_pack.size + copy.log_pack.size;
    backup->catalog.features |= range->features;
    return publish(backup, &copy.point, error);
}
