#include "storage/backup/salvage_source.h"

#include "base/memory.h"
#include "storage/backup/salvage_scan_internal.h"

#include <stdlib.h>

enum {
    AT_SALT = 56, /* in a segment's header */
    DECIMAL = 10,
};

/* The control file may be lost, or be another store's, so the files vote on which store this is. */
struct election {
    const struct folder *folder;
    struct identity *votes;
    size_t count;
    size_t capacity;
};

static void vote(struct election *election, struct identity identity)
{
    election->votes = memory_grow(election->votes, &election->capacity, election->count + 1, sizeof identity);
    election->votes[election->count++] = identity;
}

/* A header that is valid is filled in, although it is not the one that was asked for. */
static struct salvage_source_segment probe_segment(const struct folder *folder, uint64_t file_set,
                                                   uint64_t number)
{
    struct segment_reader reader;
    struct error ignored;
    enum status status =
        segment_open(&reader, folder, &(struct identity){.file_set = file_set}, number, &ignored);
    struct salvage_source_segment segment = {number, status == STATUS_OK || reader.header.number != 0,
                                             reader.header};
    uint64_t salt;
    if (!segment.has_header && reader.file.disk &&
        file_read(&reader.file, AT_SALT, &salt, sizeof salt, &ignored) == STATUS_OK)
        segment.header = (struct segment_header){.number = number, .salt = salt};
    segment_close(&reader);
    return segment;
}

static void vote_by_manifest(struct election *election, const char *name, uint64_t file_set)
{
    struct lmdb_index index;
    struct codec codec = {0};
    struct buffer bytes = {0}, scratch = {0};
    struct error ignored;
    bool open = lmdb_index_open(&index, election->folder, name, &ignored) == STATUS_OK;
    for (size_t i = 0; open && i < index.blob_count && index.blobs[i].key.kind == BLOB_MANIFEST; i++) {
        struct blob blob;
        struct slice raw;
        if (snapshot_read_blob(&index, index.blobs[i].key, &bytes, &blob, &ignored) != STATUS_OK ||
            blob_unpack(&codec, &blob, &scratch, &raw, &ignored) != STATUS_OK)
            continue;
        struct reader fields = reader_of(raw);
        vote(election, (struct identity){.id = store_id_read(&fields), .file_set = file_set});
        break;
    }
    buffer_free(&bytes);
    buffer_free(&scratch);
    codec_free(&codec);
    lmdb_index_close(&index);
}

static void vote_by_file(void *context, const char *name)
{
    struct election *election = context;
    const char *dash = strchr(name, '-');
    uint64_t file_set = dash ? strtoull(dash + 1, NULL, DECIMAL) : 0;
    uint64_t number = name_parse_segment(name, file_set);
    if (number) {
        struct salvage_source_segment segment = probe_segment(election->folder, file_set, number);
        if (segment.has_header)
            vote(election, segment.header.identity);
    } else if (strcmp(name, name_of_snapshots(file_set).text) == 0) {
        vote_by_manifest(election, name, file_set);
    }
}

/* The earliest vote wins a tie. */
static struct identity count_votes(const struct election *election)
{
    struct identity winner = {.file_set = 1};
    size_t most = 0;
    for (size_t i = 0; i < election->count; i++) {
        size_t count = 0;
        for (size_t j = i; j < election->count; j++)
            count += store_id_equal(election->votes[i].id, election->votes[j].id);
        if (count > most)
            winner = election->votes[i];
        most = MAX(most, count);
    }
    return winner;
}

static enum status identify(struct salvage_source *salvage, struct error *error)
{
    struct source *source = &salvage->directory;
    struct election election = {.folder = &source->folder};
    enum status status = file_open(&source->control_file, &source->folder, NAME_CONTROL, DISK_READ, error);
    if (status == STATUS_OK)
        status = control_read(&source->control_file, &source->control, error);
    if (status == STATUS_TOO_NEW)
        return status;
    bool has_control = status == STATUS_OK;
    if (has_control)
        vote(&election, source->control.identity);
    status = folder_list(&source->folder, vote_by_file, &election, error);
    struct identity identity = count_votes(&election);
    salvage->end_is_known = has_control && store_id_equal(identity.id, source->control.identity.id);
    if (!salvage->end_is_known)
        source->control = (struct control){.identity = identity};
    memory_free(election.votes);
    return status;
}

static int compare_segments(const void *left, const void *right)
{
    const struct salvage_source_segment *a = left, *b = right;
    return chunk_id_compare(&a->header.number, &b->header.number);
}

/* In the order of their headers, whatever their names say. */
static enum status find_segments(struct salvage_source *salvage, struct error *error)
{
    struct source *source = &salvage->directory;
    const struct identity *identity = &source->control.identity;
    struct log_files spares = {0};
    enum status status =
        log_files_find(&source->folder, identity->file_set, &source->segments, &spares, error);
    log_files_free(&spares);
    salvage->segments = memory_zeroed(source->segments.count + 1, sizeof *salvage->segments);
    for (size_t i = 0; i < source->segments.count; i++) {
        struct salvage_source_segment segment =
            probe_segment(&source->folder, identity->file_set, source->segments.items[i].number);
        if (!segment.has_header || store_id_equal(segment.header.identity.id, identity->id))
            salvage->segments[salvage->segment_count++] = segment;
        salvage->was_erased |= segment.has_header && segment.header.erased_end;
    }
    qsort(salvage->segments, salvage->segment_count, sizeof *salvage->segments, compare_segments);
    return status;
}

static enum status open_directory(struct salvage_source *salvage, struct disk *disk, const char *directory,
                                  struct error *error)
{
    struct source *source = &salvage->directory;
    source->folder = folder_at(disk, directory);
    enum status status = identify(salvage, error);
    if (status == STATUS_OK)
        status = lmdb_index_open(&source->index, &source->folder,
                                 name_of_snapshots(source->control.identity.file_set).text, error);
    if (status == STATUS_OK && source->index.damaged)
        salvage_scan(&source->index);
    if (status == STATUS_OK)
        status = snapshot_read_list(&source->index, &source->control, &source->snapshots, error);
    if (status == STATUS_OK)
        status = find_segments(salvage, error);
    source->log.durable_lsn = source->control.durable_lsn;
    salvage->range = history_range_of_source(source, 0);
    return status;
}

enum status salvage_source_open(struct salvage_source *salvage, struct disk *disk, const char *directory,
                                struct error *error)
{
    *salvage = (struct salvage_source){0};
    if (!backup_is_at(disk, directory))
        return open_directory(salvage, disk, directory, error);
    struct backup *backup = &salvage->backup;
    enum status status = backup_open(backup, disk, directory, BACKUP_SALVAGE, error);
    if (status != STATUS_OK)
        return status;
    if (backup->point_count == 0)
        return error_set(error, STATUS_DAMAGED, "no point can be read: %s", backup->damage.text);
    salvage->range = history_range_of_point(backup, &backup->points[backup->point_count - 1]);
    salvage->end_is_known = backup_newest(backup) != NULL;
    return STATUS_OK;
}

void salvage_source_close(struct salvage_source *salvage)
{
    memory_free(salvage->segments);
    source_close(&salvage->directory);
    backup_close(&salvage->backup);
}

struct gleaning {
    salvage_source_visitor *visit;
    void *context;
    struct unpacker unpacker;
    uint64_t given_lsn;
    uint64_t written_lsn;
};

static void glean_batch(struct gleaning *gleaning, const struct batch *batch)
{
    gleaning->written_lsn = MAX(gleaning->written_lsn, batch_next_lsn(batch) - 1);
    if (batch->first_lsn <= gleaning->given_lsn || !unpacker_feed(&gleaning->unpacker, batch))
        return;
    for (struct log_record record; unpacker_next(&gleaning->unpacker, &record);) {
        gleaning->given_lsn = record.lsn;
        gleaning->visit(gleaning->context, &record);
    }
}

/* Pieces of a record are not numbered, so it must not go on past one that may be missing. */
static void note_break(struct gleaning *gleaning)
{
    gleaning->unpacker.unfinished = false;
}

static void glean_segment(const struct salvage_source *salvage, size_t index, struct gleaning *gleaning)
{
    const struct salvage_source_segment *segment = &salvage->segments[index], *next = segment + 1;
    bool followed = index + 1 < salvage->segment_count && next->has_header &&
                    next->header.number == segment->header.number + 1;
    struct segment_reader reader = {.header = segment->header};
    struct error ignored;
    if (followed && !segment->has_header)
        reader.header.salt = next->header.previous_salt;
    if (segment->has_header)
        gleaning->written_lsn = MAX(gleaning->written_lsn, segment->header.first_lsn - 1);
    struct name name = name_of_segment(salvage->range.identity.file_set, segment->file_number);
    bool readable =
        file_open(&reader.file, &salvage->directory.folder, name.text, DISK_READ, &ignored) == STATUS_OK &&
        file_size(&reader.file, &reader.size, &ignored) == STATUS_OK;
    uint64_t offset = SEGMENT_FIRST_OFFSET;
    uint64_t end = followed && !segment->header.erased_end ? next->header.previous_end : reader.size;
    for (struct batch batch;
         readable && segment_search(&reader, offset, end, &batch, &ignored) == STATUS_OK;) {
        if (batch.place.offset != offset)
            note_break(gleaning);
        glean_batch(gleaning, &batch);
        offset = batch.place.offset + BATCH_HEADER_SIZE + batch.stored.size;
    }
    if (!followed || offset != end)
        note_break(gleaning);
    segment_close(&reader);
}

static void glean_run(const struct salvage_source *salvage, const struct packed_blob *packed,
                      struct gleaning *gleaning)
{
    struct buffer bytes = {0}, scratch = {0};
    struct blob blob;
    struct slice raw = {0};
    struct error ignored;
    if (backup_read_blob(&salvage->backup, packed, &bytes, &blob, &ignored) != STATUS_OK ||
        blob_unpack(&gleaning->unpacker.codec, &blob, &scratch, &raw, &ignored) != STATUS_OK)
        note_break(gleaning);
    struct batch batch;
    for (struct reader run = reader_of(raw); log_run_next(&run, &batch);)
        glean_batch(gleaning, &batch);
    buffer_free(&bytes);
    buffer_free(&scratch);
}

uint64_t salvage_source_visit_log(const struct salvage_source *salvage, salvage_source_visitor *visit,
                                  void *context)
{
    struct gleaning gleaning = {.visit = visit, .context = context, .written_lsn = salvage->range.last.lsn};
    for (size_t i = 0; i < salvage->segment_count; i++)
        glean_segment(salvage, i, &gleaning);
    for (size_t i = 0; salvage->range.point && i < salvage->range.point->log.count; i++)
        glean_run(salvage, &salvage->range.point->log.items[i], &gleaning);
    unpacker_free(&gleaning.unpacker);
    return gleaning.written_lsn;
}
