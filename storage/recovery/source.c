#include "storage/recovery/source.h"

#include "base/memory.h"
#include "storage/io/names.h"

#include <inttypes.h>

enum {
    RECORDS_PER_PROGRESS = 1024
};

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
    return error_set(error, STATUS_NOT_FOUND, "%s holds no Venn store", folder->path);
}

static enum status open_control(struct source *source, struct disk *disk, const char *directory,
                                struct error *error)
{
    *source = (struct source){.system_disk = disk_of_system()};
    source->folder = (struct folder){disk ? disk : &source->system_disk, directory};
    enum status status = file_open(&source->control_file, &source->folder, NAME_CONTROL, DISK_READ, error);
    return status == STATUS_NOT_FOUND ? explain_missing_control(&source->folder, error) : status;
}

static enum status find_segments(struct source *source, struct error *error)
{
    struct log_files spares = {0};
    struct log_files *segments = &source->segments;
    enum status status =
        log_files_find(&source->folder, source->control.identity.edition, segments, &spares, error);
    log_files_free(&spares);
    source->log = (struct log_extent){
        .folder = &source->folder,
        .identity = source->control.identity,
        .last_segment = segments->count > 0 ? segments->items[segments->count - 1].number : 0,
        .durable_lsn = source->control.durable_lsn,
    };
    return status;
}

static void match_generations_with_log(struct source *source)
{
    struct generations *generations = &source->generations;
    source->log.durable_lsn = MAX(source->log.durable_lsn, generations->items[generations->count - 1].lsn);
    uint64_t first = log_files_first_unbroken(&source->segments);
    while (generations->count > 1 && (first == 0 || generations->items[0].place.segment < first))
        generations_drop(generations, 0);
}

/* A running server moves on meanwhile. In this order, each part covers all that the ones before name. */
enum status source_open(struct source *source, struct disk *disk, const char *directory, struct error *error)
{
    enum status status = open_control(source, disk, directory, error);
    if (status == STATUS_OK)
        status = file_lock(&source->control_file, DISK_LOCK_SHARED, error);
    if (status == STATUS_OK)
        status = control_read(&source->control_file, &source->control, error);
    if (status == STATUS_OK)
        status = lmdb_index_open(&source->lmdb_index, &source->folder,
                                 name_of_snapshots(source->control.identity.edition).text, error);
    if (status == STATUS_OK)
        status =
            snapshot_read_generations(&source->lmdb_index, &source->control, &source->generations, error);
    if (status == STATUS_OK)
        status = find_segments(source, error);
    if (status == STATUS_OK)
        match_generations_with_log(source);
    return status;
}

enum status source_open_log(struct source *source, const char *directory, struct error *error)
{
    enum status status = open_control(source, NULL, directory, error);
    if (status == STATUS_OK)
        status = control_read(&source->control_file, &source->control, error);
    return status == STATUS_OK ? find_segments(source, error) : status;
}

void source_close(struct source *source)
{
    generations_free(&source->generations);
    log_files_free(&source->segments);
    lmdb_index_close(&source->lmdb_index);
    file_close(&source->control_file);
}

int64_t source_last_time_us(const struct source *source)
{
    const struct generation *newest = generation_at(&source->generations, MOMENT_LATEST);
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

bool moment_excludes(struct moment moment, uint64_t lsn, int64_t time_us)
{
    return lsn > moment.lsn || time_us > moment.time_us;
}

const struct generation *generation_at(const struct generations *list, struct moment moment)
{
    for (size_t i = list->count; i-- > 0;) {
        const struct generation *generation = &list->items[i];
        if (!moment_excludes(moment, generation->lsn, generation->time_us))
            return generation;
    }
    return NULL;
}

enum status source_read_log(const struct source *source, const struct generation *after,
                            struct log_reader *reader, struct error *error)
{
    return log_reader_open(reader, &source->log, after->place, after->lsn, error);
}

enum status source_read_whole_log(const struct source *source, const struct generation *after,
                                  struct log_reader *reader, struct error *error)
{
    struct log_extent extent = source->log;
    extent.takes_erased = true;
    return log_reader_open(reader, &extent, after->place, after->lsn, error);
}

/* The control file knows of a generation that the snapshot file does not. */
static void note_lost_generation(const struct source *source, struct replay *replay)
{
    const struct generations *generations = &source->generations;
    if (generations->items[generations->count - 1].number >= source->control.generation)
        return;
    const char *path = source->folder.path;
    struct name name = name_of_snapshots(source->control.identity.edition);
    enum status status;
    if (source->lmdb_index.damaged)
        status = error_set(&replay->damage, STATUS_DAMAGED, "%s", source->lmdb_index.damage.text);
    else if (source->lmdb_index.file.disk)
        status = error_set(&replay->damage, STATUS_DAMAGED,
                           "%s/%s lacks generation %" PRIu64 ", so it is an older copy or has lost a commit",
                           path, name.text, source->control.generation);
    else
        status = error_set(&replay->damage, STATUS_DAMAGED, "%s/%s is missing", path, name.text);
    replay->healed = status != STATUS_OK;
}

/* Tries `generation`, and then each one before it. */
static enum status load_newest_sound(const struct source *source, const struct generation *generation,
                                     const struct store_consumer *consumer, unsigned thread_limit,
                                     struct replay *replay, struct error *error)
{
    for (;; generation--) {
        memory_free(replay->facts);
        replay->facts = memory_zeroed(generation->chunk_count + 1, sizeof *replay->facts);
        replay->generation = generation;
        enum status status = snapshot_load(snapshot_shelf(&source->lmdb_index), generation, consumer,
                                           thread_limit, replay->facts, error);
        if (status != STATUS_DAMAGED || generation == source->generations.items)
            return status;
        if (!replay->healed)
            replay->damage = *error;
        replay->healed = true;
    }
}

static enum status deliver_record(const struct source *source, const struct store_consumer *consumer,
                                  const struct log_record *record, uint64_t first_lsn, struct error *error)
{
    if (consumer->progress && record->lsn % RECORDS_PER_PROGRESS == 0)
        consumer->progress(consumer->context, "replaying the log", record->lsn - first_lsn,
                           MAX(source->log.durable_lsn, record->lsn) - first_lsn);
    enum status status = consumer->record(consumer->context, record, error);
    if (status == STATUS_OK)
        return status;
    return error_wrap(error, status, "%s/%s at offset %" PRIu64 ": the record with LSN %" PRIu64,
                      source->folder.path,
                      name_of_segment(source->log.identity.edition, record->place.segment).text,
                      record->place.offset, record->lsn);
}

static enum status replay_log(const struct source *source, struct moment until,
                              const struct store_consumer *consumer, struct replay *replay,
                              struct error *error)
{
    const struct generation *generation = replay->generation;
    replay->reached = (struct moment){generation->lsn, generation->time_us};
    struct log_reader reader;
    bool is_whole = !moment_excludes(until, MOMENT_LATEST.lsn, MOMENT_LATEST.time_us);
    enum status status =
        (is_whole ? source_read_whole_log : source_read_log)(source, generation, &reader, error);
    while (status == STATUS_OK && replay->reached.lsn < until.lsn) {
        struct log_record record;
        status = log_reader_next(&reader, &record, error);
        if (status == STATUS_NOT_FOUND ||
            (status == STATUS_OK && moment_excludes(until, record.lsn, record.time_us))) {
            status = STATUS_OK;
            break;
        }
        if (status == STATUS_OK)
            status = deliver_record(source, consumer, &record, generation->lsn, error);
        if (status == STATUS_OK)
            replay->reached = (struct moment){record.lsn, record.time_us};
    }
    replay->end = reader.end;
    log_reader_close(&reader);
    return status;
}

enum status source_replay(const struct source *source, struct moment until,
                          const struct store_consumer *consumer, unsigned thread_limit, struct replay *replay,
                          struct error *error)
{
    *replay = (struct replay){0};
    const struct generation *generation = generation_at(&source->generations, until);
    if (!generation)
        return error_set(error, STATUS_NOT_FOUND, "the history of %s begins with LSN %" PRIu64,
                         source->folder.path, source->generations.items[0].lsn);
    note_lost_generation(source, replay);
    enum status status = load_newest_sound(source, generation, consumer, thread_limit, replay, error);
    if (status == STATUS_OK)
        status = replay_log(source, until, consumer, replay, error);
    if (status == STATUS_DAMAGED && replay->healed && strcmp(replay->damage.text, error->text) != 0)
        return error_wrap(error, status, "%s; history cannot stand in for it", replay->damage.text);
    return status;
}
