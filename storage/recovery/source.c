#include "storage/recovery/source.h"

#include "storage/common/names.h"
#include "storage/log/tail_file.h"
#include "storage/recovery/rewind_finish.h"

#include <inttypes.h>

static void note_if_ours(void *context, const char *name)
{
    *(bool *)context |= name_is_ours(name);
}

static enum status explain_missing_control(const struct folder *folder, struct error *error)
{
    bool has_files = false;
    enum status status = folder_list(folder, note_if_ours, &has_files, error);
    if (status != STATUS_OK)
        return status;
    if (has_files)
        return error_set(error, STATUS_DAMAGED, "%s/" NAME_CONTROL " is missing", folder->path);
    if (tail_is_at(folder))
        return error_set(
            error, STATUS_INVALID,
            "%s holds no store, but only the writes that a failover set aside. `venn-inspect log` "
            "shows them, and `venn-inspect reapply` brings them to the primary",
            folder->path);
    return error_set(error, STATUS_NOT_FOUND, "%s holds no Venn store", folder->path);
}

static enum status open_control(struct source *source, struct disk *disk, const char *directory,
                                struct error *error)
{
    *source = (struct source){.folder = folder_at(disk, directory)};
    enum status status = file_open(&source->control_file, &source->folder, NAME_CONTROL, DISK_READ, error);
    return status == STATUS_NOT_FOUND ? explain_missing_control(&source->folder, error) : status;
}

static enum status find_segments(struct source *source, struct error *error)
{
    struct log_files spares = {0};
    struct log_files *segments = &source->segments;
    enum status status =
        log_files_find(&source->folder, source->control.identity.file_set, segments, &spares, error);
    log_files_free(&spares);
    source->log = (struct log_extent){
        .folder = &source->folder,
        .identity = source->control.identity,
        .last_segment = segments->count > 0 ? segments->items[segments->count - 1].number : 0,
        .durable_lsn = source->control.durable_lsn,
        .rewinds = source->control.rewinds,
    };
    return status;
}

static void match_snapshots_with_log(struct source *source)
{
    struct snapshot_list *snapshots = &source->snapshots;
    source->log.durable_lsn = MAX(source->log.durable_lsn, snapshots->items[snapshots->count - 1].lsn);
    uint64_t first = log_files_first_unbroken(&source->segments);
    while (snapshots->count > 1 && (first == 0 || snapshots->items[0].place.segment < first))
        snapshot_list_drop(snapshots, 0);
}

/* A running server moves on meanwhile. In this order, each part covers all that the ones before name. */
enum status source_open(struct source *source, struct disk *disk, const char *directory, struct error *error)
{
    enum status status = open_control(source, disk, directory, error);
    if (status == STATUS_OK)
        status = file_lock(&source->control_file, DISK_LOCK_SHARED, error);
    if (status == STATUS_OK)
        status = control_read(&source->control_file, &source->control, error);
    if (status == STATUS_OK && rewind_is_unfinished(&source->folder, &source->control))
        status = error_set(
            error, STATUS_BUSY,
            "%s is in the middle of a rewind. Try again, and first start its server if that is stopped",
            directory);
    if (status == STATUS_OK)
        status = lmdb_index_open(&source->index, &source->folder,
                                 name_of_snapshots(source->control.identity.file_set).text, error);
    if (status == STATUS_OK)
        status = snapshot_read_list(&source->index, &source->control, &source->snapshots, error);
    if (status == STATUS_OK)
        status = find_segments(source, error);
    if (status == STATUS_OK)
        match_snapshots_with_log(source);
    return status;
}

enum status source_open_log(struct source *source, struct disk *disk, const char *directory,
                            struct error *error)
{
    enum status status = open_control(source, disk, directory, error);
    if (status == STATUS_OK)
        status = control_read(&source->control_file, &source->control, error);
    return status == STATUS_OK ? find_segments(source, error) : status;
}

void source_close(struct source *source)
{
    snapshot_list_free(&source->snapshots);
    log_files_free(&source->segments);
    lmdb_index_close(&source->index);
    file_close(&source->control_file);
}

enum status source_judge(const struct source *source, enum status status, struct error *error)
{
    struct control now;
    struct error ignored;
    if (status != STATUS_DAMAGED || control_read(&source->control_file, &now, &ignored) != STATUS_OK ||
        now.rewinds == source->control.rewinds)
        return status;
    return error_set(error, STATUS_BUSY, "the log of %s was rewound while it was being read. Try again",
                     source->folder.path);
}

int64_t source_last_time_us(const struct source *source)
{
    const struct snapshot *newest = snapshot_at(&source->snapshots, MOMENT_LATEST);
    struct batch batch = {0};
    int64_t time_us = 0;
    for (uint64_t number = source->log.last_segment; number >= newest->place.segment && !time_us; number--) {
        struct segment_reader segment;
        struct error ignored;
        enum status status = segment_open(&segment, &source->folder, &source->log.identity, number, &ignored);
        for (uint64_t offset = SEGMENT_FIRST_OFFSET;
             status == STATUS_OK && (status = segment_read(&segment, offset, &batch, &ignored)) == STATUS_OK;
             offset += BATCH_HEADER_SIZE + batch.stored.size)
            time_us = batch.flags & BATCH_UNFINISHED ? time_us : batch.time_us;
        segment_close(&segment);
    }
    return time_us ? time_us : newest->time_us;
}

enum status source_read_log(const struct source *source, const struct snapshot *after,
                            struct log_reader *reader, struct error *error)
{
    return log_reader_open(reader, &source->log, after->place, after->lsn, error);
}

enum status source_read_whole_log(const struct source *source, const struct snapshot *after,
                                  struct log_reader *reader, struct error *error)
{
    struct log_extent extent = source->log;
    extent.takes_erased = true;
    return log_reader_open(reader, &extent, after->place, after->lsn, error);
}

/* The control file knows of a snapshot that the snapshot file does not. */
static void note_lost_snapshot(const struct source *source, struct replay *replay)
{
    const struct snapshot_list *snapshots = &source->snapshots;
    if (snapshots->items[snapshots->count - 1].number >= source->control.snapshot)
        return;
    const char *path = source->folder.path;
    struct name name = name_of_snapshots(source->control.identity.file_set);
    enum status status;
    if (source->index.damaged)
        status = error_set(&replay->damage, STATUS_DAMAGED, "%s", source->index.damage.text);
    else if (source->index.file.disk)
        status = error_set(&replay->damage, STATUS_DAMAGED,
                           "%s/%s lacks snapshot %" PRIu64 ", so it is an older copy or has lost a commit",
                           path, name.text, source->control.snapshot);
    else
        status = error_set(&replay->damage, STATUS_DAMAGED, "%s/%s is missing", path, name.text);
    replay->healed = status != STATUS_OK;
}

static enum status next_record(void *reader, struct log_record *record, struct error *error)
{
    return log_reader_next(reader, record, error);
}

static enum status blame_record(void *reader, const struct log_record *record, enum status status,
                                struct error *error)
{
    const struct log_extent *log = &((const struct log_reader *)reader)->extent;
    return error_wrap(error, status, "%s/%s at offset %" PRIu64 ": the record with LSN %" PRIu64,
                      log->folder->path, name_of_segment(log->identity.file_set, record->place.segment).text,
                      record->place.offset, record->lsn);
}

static enum status replay_log(const struct source *source, struct moment until,
                              const struct store_consumer *consumer, struct replay *replay,
                              struct error *error)
{
    struct log_reader reader;
    struct record_source records = {&reader, next_record, blame_record, "replaying the log",
                                    source->log.durable_lsn};
    bool is_whole = !moment_excludes(until, MOMENT_LATEST.lsn, MOMENT_LATEST.time_us);
    enum status status =
        (is_whole ? source_read_whole_log : source_read_log)(source, replay->snapshot, &reader, error);
    if (status == STATUS_OK)
        status = replay_records(replay, records, until, consumer, error);
    replay->end = reader.end;
    log_reader_close(&reader);
    return status;
}

enum status source_replay(const struct source *source, struct moment until,
                          const struct store_consumer *consumer, unsigned thread_limit, struct replay *replay,
                          struct error *error)
{
    *replay = (struct replay){.snapshot = snapshot_at(&source->snapshots, until)};
    if (!replay->snapshot)
        return error_set(error, STATUS_NOT_FOUND, "the history of %s begins with LSN %" PRIu64,
                         source->folder.path, source->snapshots.items[0].lsn);
    note_lost_snapshot(source, replay);
    enum status status = replay_snapshot(replay, &source->snapshots, snapshot_blob_source(&source->index),
                                         consumer, thread_limit, error);
    if (status == STATUS_OK)
        status = source_judge(source, replay_log(source, until, consumer, replay, error), error);
    if (status == STATUS_DAMAGED && replay->healed && strcmp(replay->damage.text, error->text) != 0)
        return error_wrap(error, status, "%s; history cannot stand in for it", replay->damage.text);
    return status;
}
