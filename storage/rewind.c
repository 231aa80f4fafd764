#include "storage/rewind.h"

#include "base/require.h"
#include "storage/log/tail_file.h"
#include "storage/recovery/data_directory.h"
#include "storage/recovery/rewind_finish.h"
#include "storage/recovery/source.h"
#include "storage/snapshot/snapshot_writer.h"

#include <inttypes.h>

struct rewinder {
    struct source source;
    uint64_t lsn;
    const struct snapshot *base; /* the newest that stays */
    struct log_reader log;
    struct codec codec;
    struct tail_writer tail;
    struct buffer segment; /* the one that follows the cut */
    struct log_end kept;   /* the log up to the cut */
};

/* The snapshots. */

/* Those that the newest snapshot shares have been read by the server, and the others perhaps never. */
static enum status verify_base(const struct rewinder *rewinder, struct error *error)
{
    const struct snapshot *base = rewinder->base;
    const struct snapshot *newest = snapshot_at(&rewinder->source.snapshots, MOMENT_LATEST);
    struct buffer bytes = {0};
    struct blob blob;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < base->chunk_count && status == STATUS_OK; i++)
        if (!snapshot_uses(newest, base->chunks[i].id))
            status =
                snapshot_read_blob(&rewinder->source.index, (struct blob_key){BLOB_CHUNK, base->chunks[i].id},
                                   &bytes, &blob, error);
    buffer_free(&bytes);
    return status;
}

static enum status choose_base(struct rewinder *rewinder, struct error *error)
{
    const struct source *source = &rewinder->source;
    if (source->index.damaged)
        return error_set(error, STATUS_DAMAGED, "%s", source->index.damage.text);
    rewinder->base = snapshot_at(&source->snapshots, (struct moment){rewinder->lsn, INT64_MAX});
    if (!rewinder->base)
        return error_set(error, STATUS_NOT_FOUND, "its history begins with LSN %" PRIu64,
                         source->snapshots.items[0].lsn);
    return verify_base(rewinder, error);
}

static enum status settle(const struct folder *folder, struct name name, uint64_t from, uint64_t to,
                          struct error *error)
{
    struct file file;
    enum status status = file_open(&file, folder, name.text, DISK_WRITE, error);
    if (status == STATUS_OK)
        status = file_settle(&file, from, to, error);
    file_close(&file);
    return status;
}

/* Their chunks are then garbage, which the server collects once no reader needs it. */
static enum status delete_manifests_after_base(const struct rewinder *rewinder, struct error *error)
{
    const struct source *source = &rewinder->source;
    const struct lmdb_index *index = &source->index;
    struct snapshot_writer writer;
    enum status status = snapshot_writer_open(
        &writer, &source->folder, name_of_snapshots(source->control.identity.file_set).text, error);
    for (size_t i = 0; i < index->blob_count && status == STATUS_OK; i++) {
        const struct stored_blob *blob = &index->blobs[i];
        if (blob->key.kind == BLOB_MANIFEST && blob->key.id > rewinder->base->number)
            status = snapshot_writer_delete(&writer, blob, error);
    }
    if (status == STATUS_OK)
        status = snapshot_writer_commit(&writer, error);
    snapshot_writer_close(&writer);
    return status;
}

/* The log stands in for them, so the store still opens with all its records. */
static enum status drop_later_snapshots(struct rewinder *rewinder, struct error *error)
{
    struct source *source = &rewinder->source;
    enum status status = STATUS_OK;
    if (source->index.file.disk)
        status = settle(&source->folder, name_of_snapshots(source->control.identity.file_set), 0,
                        LMDB_META_PAGES * source->index.page_size, error);
    source->control.snapshot = MIN(source->control.snapshot, rewinder->base->number);
    if (status != STATUS_OK || rewinder->base == snapshot_at(&source->snapshots, MOMENT_LATEST))
        return status;
    status = control_replace(&source->folder, &source->control, error);
    return status == STATUS_OK ? delete_manifests_after_base(rewinder, error) : status;
}

/* The log. */

static bool reaches_past(const struct batch *batch, uint64_t lsn)
{
    return MAX(batch->first_lsn, batch_next_lsn(batch) - 1) > lsn;
}

/* Takes the batch's records up to the last that stays, and notes that one in the tail's header. They are
 * appended to `kept` unless it is NULL. */
static enum status take_shared_records(struct rewinder *rewinder, const struct batch *batch,
                                       struct buffer *kept, struct error *error)
{
    struct unpacker *unpacker = &rewinder->log.unpacker;
    enum status status = segment_unpack(&rewinder->log.segment, batch, unpacker, error);
    for (struct log_record record; status == STATUS_OK && unpacker_next(unpacker, &record);) {
        if (kept)
            append_sized(kept, record.bytes);
        if (record.lsn == rewinder->lsn) {
            rewinder->tail.header.shared_time_us = record.time_us;
            rewinder->tail.header.shared_checksum = tail_record_checksum(&record);
            break;
        }
    }
    return status;
}

/* Reads on to the first batch that has something of a later record. STATUS_NOT_FOUND if there is none. */
static enum status find_cut(struct rewinder *rewinder, struct batch *batch, struct error *error)
{
    enum status status;
    while ((status = log_reader_next_batch(&rewinder->log, batch, error)) == STATUS_OK &&
           !reaches_past(batch, rewinder->lsn)) {
        if (reaches_past(batch, rewinder->lsn - 1))
            status = take_shared_records(rewinder, batch, NULL, error);
        if (status != STATUS_OK)
            break;
    }
    rewinder->kept = rewinder->log.end;
    if (status == STATUS_OK)
        rewinder->kept.offset = batch->place.offset;
    return status;
}

/* Fills in what the two files say of the cut, which is before this batch. */
static void begin_files(struct rewinder *rewinder, const struct batch *batch)
{
    const struct control *control = &rewinder->source.control;
    const struct log_end *end = &rewinder->log.end;
    uint64_t rewinds = control->rewinds + 1, mixed[] = {rewinds, rewinder->lsn};
    /* As random as the salt before, and the same in each run of a simulation. */
    uint64_t salt = checksum_of(slice_of(mixed, sizeof mixed), end->header.salt);
    struct segment_header header = {control->identity,
                                    end->header.number + 1,
                                    .salt = salt,
                                    .first_lsn = batch->first_lsn,
                                    .previous_salt = end->header.salt,
                                    .previous_end = batch->place.offset,
                                    .rewinds = rewinds};
    segment_encode_header(&header, &rewinder->segment);

    struct tail_header *tail = &rewinder->tail.header;
    tail->identity = control->identity;
    tail->rewinds = rewinds;
    tail->salt = salt;
    tail->note_size = control->note_size;
    slice_copy(tail->note, slice_of(control->note, control->note_size));
}

/* A batch like `whole` with only these records. It points into `stored`. */
static struct batch repack(struct rewinder *rewinder, struct batch whole, uint64_t first_lsn,
                           uint64_t end_lsn, struct slice raw, struct buffer *stored)
{
    uint8_t *bytes = buffer_reserve(stored, raw.size);
    whole.first_lsn = first_lsn;
    whole.record_count = (uint16_t)(end_lsn - first_lsn);
    whole.raw_size = (uint32_t)raw.size;
    whole.stored = slice_of(bytes, codec_pack(&rewinder->codec, raw, 1, bytes));
    return whole;
}

/* Its first records begin the new segment, and the others the tail. */
static enum status split_batch(struct rewinder *rewinder, const struct batch *batch, struct error *error)
{
    struct buffer kept = {0}, stored = {0};
    uint64_t next_lsn = rewinder->lsn + 1;
    enum status status = take_shared_records(rewinder, batch, &kept, error);
    if (status == STATUS_OK) {
        batch_append(&rewinder->segment,
                     repack(rewinder, *batch, batch->first_lsn, next_lsn, buffer_slice(&kept), &stored),
                     rewinder->tail.header.salt, SEGMENT_FIRST_OFFSET);
        struct batch rest = repack(rewinder, *batch, next_lsn, batch_next_lsn(batch),
                                   rewinder->log.unpacker.records.rest, &stored);
        status = tail_writer_add(&rewinder->tail, &rest, error);
    }
    buffer_free(&kept);
    buffer_free(&stored);
    return status;
}

/* Reads the log from the base to its end, and writes the tail if there is one. */
static enum status copy_tail(struct rewinder *rewinder, struct error *error)
{
    struct tail_writer *tail = &rewinder->tail;
    struct batch batch;
    tail->header.shared_lsn = rewinder->lsn;
    tail->header.shared_time_us = rewinder->base->time_us;
    enum status status = source_read_log(&rewinder->source, rewinder->base, &rewinder->log, error);
    if (status == STATUS_OK)
        status = find_cut(rewinder, &batch, error);
    if (status == STATUS_OK) {
        begin_files(rewinder, &batch);
        status = tail_writer_open(tail, &rewinder->source.folder, NAME_NEW_TAIL, error);
    }
    if (status == STATUS_OK)
        status = batch.first_lsn <= rewinder->lsn ? split_batch(rewinder, &batch, error)
                                                  : tail_writer_add(tail, &batch, error);
    while (status == STATUS_OK &&
           (status = log_reader_next_batch(&rewinder->log, &batch, error)) == STATUS_OK)
        status = tail_writer_add(tail, &batch, error);
    if (status != STATUS_NOT_FOUND)
        return status;
    uint64_t last_lsn = rewinder->log.end.last_lsn;
    if (last_lsn < rewinder->lsn)
        return error_set(error, STATUS_NOT_FOUND, "its log ends with LSN %" PRIu64, last_lsn);
    return last_lsn > rewinder->lsn ? tail_writer_finish(tail, error) : STATUS_OK;
}

/* The steps. */

static bool has_tail(const struct rewinder *rewinder)
{
    return rewinder->log.end.last_lsn > rewinder->lsn;
}

/* It changes no file of the store. */
static enum status examine(struct rewinder *rewinder, const struct folder *folder, struct error *error)
{
    enum status status = source_open(&rewinder->source, folder->disk, folder->path, error);
    if (status == STATUS_OK)
        status = choose_base(rewinder, error);
    if (status == STATUS_OK)
        status = copy_tail(rewinder, error);
    if (status != STATUS_OK || !has_tail(rewinder))
        folder_remove(folder, NAME_NEW_TAIL);
    if (status == STATUS_NOT_FOUND || status == STATUS_DAMAGED)
        return error_wrap(error, STATUS_NOT_FOUND, "%s cannot be rewound to LSN %" PRIu64, folder->path,
                          rewinder->lsn);
    return status;
}

/* A process that died may have left bytes and names that are not durable yet, and the control file is about
 * to vouch for them. */
static enum status settle_log(const struct rewinder *rewinder, struct error *error)
{
    const struct folder *folder = &rewinder->source.folder;
    const struct log_end *kept = &rewinder->kept;
    enum status status = folder_sync(folder, error);
    if (status != STATUS_OK || kept->unvouched_offset >= kept->offset)
        return status;
    return settle(folder, name_of_segment(kept->header.identity.file_set, kept->header.number),
                  kept->unvouched_offset, kept->offset, error);
}

static enum status write_segment(struct rewinder *rewinder, struct error *error)
{
    struct buffer *segment = &rewinder->segment;
    size_t padding = howmany(segment->size, DISK_BLOCK_SIZE) * DISK_BLOCK_SIZE - segment->size;
    memset(buffer_extend(segment, padding), 0, padding);
    return folder_publish(&rewinder->source.folder, NAME_NEW_SEGMENT, NAME_REWOUND_SEGMENT,
                          buffer_slice(segment), error);
}

static enum status prepare(struct rewinder *rewinder, struct error *error)
{
    enum status status = settle_log(rewinder, error);
    if (status != STATUS_OK || !has_tail(rewinder))
        return status;
    status = write_segment(rewinder, error);
    return status == STATUS_OK ? drop_later_snapshots(rewinder, error) : status;
}

/* The one write that decides. */
static enum status commit(struct rewinder *rewinder, struct slice note, struct error *error)
{
    struct control *control = &rewinder->source.control;
    control->rewinds += has_tail(rewinder);
    control->durable_lsn = rewinder->lsn;
    control->note_size = note.size;
    slice_copy(control->note, note);
    return control_replace(&rewinder->source.folder, control, error);
}

static enum status finish(const struct folder *folder, struct name *aside, struct error *error)
{
    enum status status = rewind_finish_log(folder, error);
    return status == STATUS_OK ? rewind_finish_tail(folder, aside, error) : status;
}

static enum status rewind_claimed(struct rewind *rewind, const struct folder *folder, struct error *error)
{
    struct rewinder rewinder = {.lsn = rewind->lsn};
    enum status status = examine(&rewinder, folder, error);
    bool is_possible = status == STATUS_OK;
    rewind->last_lsn = rewinder.log.end.last_lsn;
    tail_writer_close(&rewinder.tail);
    log_reader_close(&rewinder.log);
    if (status == STATUS_OK)
        status = prepare(&rewinder, error);
    if (status == STATUS_OK)
        status = commit(&rewinder, rewind->note, error);
    if (status == STATUS_OK)
        status = finish(folder, &rewind->aside, error);
    buffer_free(&rewinder.segment);
    codec_free(&rewinder.codec);
    source_close(&rewinder.source);
    /* A file that has vanished meanwhile must not pass for "nothing was changed". */
    return is_possible && status == STATUS_NOT_FOUND ? STATUS_IO : status;
}

enum status store_rewind(struct rewind *rewind, struct error *error)
{
    REQUIRE(rewind->note.size <= CONTROL_NOTE_LIMIT);
    struct folder folder = folder_at(rewind->disk, rewind->directory);
    struct file lock = {0};
    struct name earlier;
    rewind->aside = (struct name){0};
    enum status status = data_directory_claim(&folder, &lock, error);
    if (status == STATUS_OK)
        status = finish(&folder, &earlier, error);
    if (status == STATUS_OK)
        status = rewind_claimed(rewind, &folder, error);
    file_close(&lock);
    return status;
}
