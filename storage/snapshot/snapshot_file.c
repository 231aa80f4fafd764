#include "storage/snapshot/snapshot_file.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "storage/io/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* Free pages are reused, so they go back to the file system only past both this size and a snapshot's, or
 * past a share of the disk's slack. */
#define TOLERATED_WASTE (16 * MIB)

enum {
    SLACK_PER_WASTE = 4
};

static struct name file_name(const struct archive *archive)
{
    return name_of_snapshots(archive->control.identity.edition);
}

static void note_damage(struct archive *archive, const struct error *damage)
{
    if (!archive->damaged)
        log_warning("%s; the next snapshot replaces the file", damage->text);
    archive->damaged = true;
}

/* LMDB overwrites the pages that its newest meta page calls free, so that one must be on the disk. */
static enum status settle(struct archive *archive, const struct survey *survey, struct error *error)
{
    if (!archive->unsettled || !survey->file.disk)
        return STATUS_OK;
    struct file file;
    uint64_t size = archive->damaged ? 0 : LMDB_META_PAGES * survey->page_size;
    enum status status = file_open(&file, archive->folder, file_name(archive).text, DISK_WRITE, error);
    if (status == STATUS_OK)
        status = file_settle(&file, 0, size, error);
    file_close(&file);
    if (status == STATUS_OK)
        status = folder_sync(archive->folder, error);
    archive->unsettled = status != STATUS_OK;
    return status;
}

static void note_newest(struct archive *archive, const struct generation *generation, size_t page_size)
{
    archive->newest = generation->number;
    archive->shared_fact_count = archive->fact_count;
    archive->figures.lsn = generation->lsn;
    archive->figures.time_us = generation->time_us;
    archive->figures.size = archive->figures.space = 0;
    for (size_t i = 0; i < archive->fact_count; i++) {
        archive->figures.size += archive->facts[i].size;
        archive->figures.space +=
            howmany(archive->facts[i].size, page_size - LMDB_PAGE_HEADER_SIZE) * page_size;
    }
    archive->measured = false;
    log_space_need(archive->space, generation->place.segment);
}

/* Chunks of a generation that was never published count too. */
static uint64_t first_unused_number(const struct source *source)
{
    uint64_t highest = source->control.generation;
    for (size_t i = 0; i < source->survey.blob_count && !source->survey.damaged; i++) {
        struct blob_key key = source->survey.blobs[i].key;
        highest = MAX(highest, key.kind == BLOB_CHUNK ? key.id >> CHUNK_ID_GENERATION_SHIFT : key.id);
    }
    return MAX(highest, source->generations.items[source->generations.count - 1].number) + 1;
}

enum status archive_open(struct archive *archive, const struct folder *folder, struct log_space *space,
                         const struct source *source, struct replay *replay, uint64_t *next_number,
                         struct error *error)
{
    const struct generation *oldest = source->generations.items;
    *archive = (struct archive){
        .folder = folder,
        .space = space,
        .control = source->control,
        .figures.history = {source->generations.count, oldest->lsn, oldest->time_us, 0, INT64_MAX},
        .told_reach_ms = -1,
        .unsettled = source->survey.file.disk != NULL,
        .facts = replay->facts,
        .fact_count = replay->generation->chunk_count,
        .fact_capacity = replay->generation->chunk_count,
    };
    replay->facts = NULL;
    *next_number = first_unused_number(source);
    note_newest(archive, replay->generation, source->survey.page_size);
    if (replay->healed || source->survey.damaged)
        note_damage(archive, replay->healed ? &replay->damage : &source->survey.damage);
    folder_remove(folder, NAME_NEW_SNAPSHOTS);
    enum status status = file_open(&archive->pin, folder, NAME_CONTROL, DISK_WRITE, error);
    return status == STATUS_OK ? settle(archive, &source->survey, error) : status;
}

static void end_writing(struct archive *archive)
{
    snapshot_writer_close(&archive->writer);
    survey_close(&archive->survey);
    codec_free(&archive->codec);
    buffer_free(&archive->packed);
    archive->writing = false;
}

void archive_close(struct archive *archive)
{
    end_writing(archive);
    file_close(&archive->pin);
    memory_free(archive->facts);
}

/* The file may have been damaged or changed at any time since it was last seen. */
static enum status take_survey(struct archive *archive, struct error *error)
{
    struct survey *survey = &archive->survey;
    struct name name = file_name(archive);
    enum status status = survey_open(survey, archive->folder, name.text, error);
    if (status != STATUS_OK)
        return status;
    if (survey->damaged) {
        note_damage(archive, &survey->damage);
    } else if (archive->newest > 0 &&
               !survey_find(survey, (struct blob_key){BLOB_MANIFEST, archive->newest})) {
        struct error damage;
        if (error_set(&damage, STATUS_DAMAGED, "%s/%s has lost generation %" PRIu64, archive->folder->path,
                      name.text, archive->newest) != STATUS_OK)
            note_damage(archive, &damage);
    }
    return settle(archive, survey, error);
}

static uint64_t size_in_use(const struct survey *survey)
{
    return survey->page_count * survey->page_size;
}

static enum status begin_new_file(struct archive *archive, struct error *error)
{
    archive->replacing = true;
    if (!folder_remove(archive->folder, NAME_NEW_SNAPSHOTS))
        return error_set(error, STATUS_IO, "cannot remove %s/" NAME_NEW_SNAPSHOTS, archive->folder->path);
    return snapshot_writer_open(&archive->writer, archive->folder, NAME_NEW_SNAPSHOTS, error);
}

static enum status begin_writing(struct archive *archive, struct error *error)
{
    if (archive->writing)
        return STATUS_OK;
    archive->writing = true;
    archive->written_bytes = 0;
    archive->replacing = false;
    archive->old_fact_count = archive->shared_fact_count;
    enum status status = take_survey(archive, error);
    if (status != STATUS_OK)
        return status;
    if (archive->damaged || !archive->survey.file.disk ||
        !snapshot_writer_can_map(size_in_use(&archive->survey)))
        return begin_new_file(archive, error);
    return snapshot_writer_open(&archive->writer, archive->folder, file_name(archive).text, error);
}

/* For a file that is about to outgrow the address space. The chunks so far are copied over at the end. */
static enum status go_on_in_new_file(struct archive *archive, struct error *error)
{
    enum status status = snapshot_writer_commit(&archive->writer, error);
    if (status != STATUS_OK)
        return status;
    snapshot_writer_close(&archive->writer);
    survey_close(&archive->survey);
    archive->old_fact_count = archive->fact_count;
    status = take_survey(archive, error);
    return status == STATUS_OK ? begin_new_file(archive, error) : status;
}

static enum status put_blob(struct archive *archive, const struct blob *blob, struct error *error)
{
    archive->written_bytes += blob->whole.size;
    return snapshot_writer_put(&archive->writer, blob, error);
}

enum status archive_put(struct archive *archive, uint64_t id, struct slice chunk, struct error *error)
{
    enum status status = begin_writing(archive, error);
    if (status == STATUS_OK && !archive->replacing &&
        !snapshot_writer_can_map(MAX(archive->writer.file_size, size_in_use(&archive->survey)) + chunk.size))
        status = go_on_in_new_file(archive, error);
    if (status != STATUS_OK)
        return status;
    struct blob blob = blob_pack(&archive->codec, (struct blob_key){BLOB_CHUNK, id}, chunk, &archive->packed);
    archive->facts =
        memory_grow(archive->facts, &archive->fact_capacity, archive->fact_count + 1, sizeof *archive->facts);
    archive->facts[archive->fact_count++] = (struct chunk_fact){id, blob.checksum, blob.whole.size};
    return put_blob(archive, &blob, error);
}

static enum status read_chunk(struct archive *archive, const struct chunk_fact *fact, struct blob *blob,
                              struct error *error)
{
    struct blob_key key = {BLOB_CHUNK, fact->id};
    enum status status = snapshot_read_blob(&archive->survey, key, &archive->packed, blob, error);
    if (status == STATUS_OK && blob->checksum != fact->checksum)
        status = file_damaged(&archive->survey.file, 0, error, "chunk %" PRIu64 " was replaced", fact->id);
    if (status == STATUS_DAMAGED)
        note_damage(archive, error);
    return status;
}

/* Makes sure that the file being written has a chunk of an earlier generation. */
static enum status share_chunk(struct archive *archive, const struct chunk_fact *fact, struct error *error)
{
    if (!archive->replacing && survey_find(&archive->survey, (struct blob_key){BLOB_CHUNK, fact->id}))
        return STATUS_OK;
    struct blob blob;
    enum status status = read_chunk(archive, fact, &blob, error);
    return status == STATUS_OK ? put_blob(archive, &blob, error) : status;
}

/* Fills in the digest, and one of `facts` for each chunk. */
static enum status gather_chunks(struct archive *archive, struct generation *generation,
                                 struct chunk_fact *facts, struct error *error)
{
    enum status status = STATUS_OK;
    size_t at = 0;
    generation->digest = 0;
    for (size_t i = 0; i < generation->chunk_count && status == STATUS_OK; i++, at++) {
        while (at < archive->fact_count && archive->facts[at].id < generation->chunks[i].id)
            at++;
        REQUIRE(at < archive->fact_count && archive->facts[at].id == generation->chunks[i].id);
        facts[i] = archive->facts[at];
        generation->digest += facts[i].checksum;
        if (at < archive->old_fact_count)
            status = share_chunk(archive, &facts[i], error);
    }
    return status;
}

static enum status commit_manifest(struct archive *archive, const struct generation *generation,
                                   struct error *error)
{
    struct buffer raw = {0};
    manifest_encode(generation, &archive->control.identity, &raw);
    struct blob_key key = {BLOB_MANIFEST, generation->number};
    struct blob blob = blob_pack(&archive->codec, key, buffer_slice(&raw), &archive->packed);
    buffer_free(&raw);
    enum status status = put_blob(archive, &blob, error);
    return status == STATUS_OK ? snapshot_writer_commit(&archive->writer, error) : status;
}

static struct name unused_aside_name(const struct archive *archive)
{
    for (uint64_t number = 1;; number++) {
        struct name name = name_of_damaged_snapshots(archive->control.identity.edition, number);
        struct file file;
        struct error ignored;
        if (file_open(&file, archive->folder, name.text, DISK_READ, &ignored) != STATUS_OK)
            return name;
        file_close(&file);
    }
}

/* The damaged file keeps a name of its own. */
static enum status replace_file(struct archive *archive, struct error *error)
{
    struct name name = file_name(archive);
    struct name aside = unused_aside_name(archive);
    enum status status = STATUS_OK;
    bool keeps_old = archive->survey.file.disk && archive->damaged;
    if (keeps_old)
        status = folder_link(archive->folder, name.text, aside.text, error);
    if (status == STATUS_OK)
        status = folder_rename(archive->folder, NAME_NEW_SNAPSHOTS, name.text, error);
    if (status == STATUS_OK)
        status = folder_sync(archive->folder, error);
    if (status != STATUS_OK)
        return status;
    if (keeps_old)
        log_notice("the damaged snapshot file was replaced, and is kept as %s/%s", archive->folder->path,
                   aside.text);
    else if (archive->survey.file.disk)
        log_warning("the snapshot file had outgrown `ulimit -v`, and was written anew without its history");
    archive->damaged = false;
    return STATUS_OK;
}

enum status archive_publish(struct archive *archive, struct generation *generation, struct error *error)
{
    struct chunk_fact *facts = memory_zeroed(generation->chunk_count + 1, sizeof *facts);
    enum status status = begin_writing(archive, error);
    if (status == STATUS_OK)
        status = gather_chunks(archive, generation, facts, error);
    if (status == STATUS_OK)
        status = commit_manifest(archive, generation, error);
    if (status == STATUS_OK && archive->replacing)
        status = replace_file(archive, error);
    if (status != STATUS_OK) {
        memory_free(facts);
        return status;
    }
    memory_free(archive->facts);
    archive->facts = facts;
    archive->fact_count = archive->fact_capacity = generation->chunk_count;
    archive->figures.written_bytes = archive->written_bytes;
    note_newest(archive, generation, archive->writer.piece_size + LMDB_PAGE_HEADER_SIZE);
    end_writing(archive);
    return STATUS_OK;
}

void archive_abandon(struct archive *archive)
{
    end_writing(archive);
    archive->fact_count = archive->shared_fact_count;
    archive->unsettled = archive->has_waste = true;
    folder_remove(archive->folder, NAME_NEW_SNAPSHOTS);
}

/* Collection. */

static bool is_kept(const struct generations *kept, struct blob_key key)
{
    for (size_t i = kept->count; i-- > 0;)
        if (key.kind == BLOB_CHUNK ? generation_uses(&kept->items[i], key.id)
                                   : kept->items[i].number == key.id)
            return true;
    return false;
}

/* Manifests sort first, so none outlasts its chunks. */
static enum status delete_garbage(struct archive *archive, const struct generations *kept,
                                  struct error *error)
{
    const struct survey *survey = &archive->survey;
    struct snapshot_writer *writer = &archive->writer;
    uint64_t free_pages = survey->free_page_count;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < survey->blob_count && status == STATUS_OK; i++) {
        const struct stored_blob *blob = &survey->blobs[i];
        if (is_kept(kept, blob->key))
            continue;
        free_pages += blob->piece_count;
        status = survey_read(survey, blob, &archive->packed, error);
        if (status == STATUS_OK && !writer->environment)
            status = snapshot_writer_open(writer, archive->folder, file_name(archive).text, error);
        if (status == STATUS_OK)
            status = snapshot_writer_delete(writer, blob, error);
    }
    uint64_t waste = archive->figures.free_space = free_pages * survey->page_size;
    if (status == STATUS_OK && writer->environment) {
        status = snapshot_writer_commit(writer, error);
        archive->has_waste |= waste > MAX(TOLERATED_WASTE, archive->figures.space) ||
                              waste > log_space_slack(archive->space) / SLACK_PER_WASTE;
    }
    snapshot_writer_close(writer);
    if (status == STATUS_DAMAGED)
        note_damage(archive, error);
    archive->unsettled |= status != STATUS_OK;
    return status;
}

/* The file never shrinks, but its free pages can be holes. Where they can't, they stay for reuse. */
static enum status release_free_pages(struct archive *archive, struct error *error)
{
    const struct survey *survey = &archive->survey;
    if (!survey->file.disk || archive->damaged)
        return STATUS_OK;
    struct file file;
    enum status status = file_open(&file, archive->folder, file_name(archive).text, DISK_WRITE, error);
    uint64_t end = howmany(survey->file_size, survey->page_size);
    int code = 0;
    for (uint64_t first = 0, page = 0; page <= end && status == STATUS_OK && code != EOPNOTSUPP; page++) {
        if (page < end && (page >= survey->page_count || survey->page_uses[page] == PAGE_USE_FREE))
            continue;
        if (page > first)
            code = file.disk->release(file.disk, file.handle, first * survey->page_size,
                                      (page - first) * survey->page_size);
        first = page + 1;
    }
    file_close(&file);
    archive->figures.keeps_free_space = code == EOPNOTSUPP;
    if (status == STATUS_OK && code != EOPNOTSUPP)
        archive->figures.free_space = 0;
    return status;
}

static enum status read_generations(struct archive *archive, struct generations *list, struct error *error)
{
    enum status status = take_survey(archive, error);
    if (status == STATUS_OK)
        status = snapshot_read_generations(&archive->survey, &archive->control, list, error);
    if (status == STATUS_OK && archive->survey.damaged)
        note_damage(archive, &archive->survey.damage);
    /* One whose commit was reported as failed may be there all the same. */
    while (list->count > 0 && list->items[list->count - 1].number > archive->newest)
        generations_drop(list, list->count - 1);
    return status;
}

static void measure_history(struct archive *archive, const struct generations *list,
                            const struct store_settings *settings)
{
    archive->figures.history = history_measure(list, settings, &archive->survey, archive->space);
    archive->measured = true;
}

/* For the figures alone. A failure leaves the old ones. */
static void measure_held_history(struct archive *archive, const struct store_settings *settings)
{
    struct generations list = {0};
    struct error ignored;
    if (read_generations(archive, &list, &ignored) == STATUS_OK && !archive->damaged) {
        history_drop_unreachable(&list, archive->space);
        measure_history(archive, &list, settings);
    }
    generations_free(&list);
    end_writing(archive);
}

static enum status drop_history(struct archive *archive, const struct store_settings *settings,
                                int64_t now_us, bool pressed, struct error *error)
{
    struct generations list = {0};
    enum status status = read_generations(archive, &list, error);
    if (status == STATUS_OK && !archive->damaged) {
        enum history_limit limit =
            history_choose(&list, settings, now_us, pressed, &archive->survey, archive->space);
        measure_history(archive, &list, settings);
        history_report(&archive->figures.history, limit, settings, now_us, &archive->told_reach_ms);
        log_space_trim(archive->space, list.items[0].place.segment);
        /* What a failed commit left may be the very space that the deletes need. */
        if (archive->has_waste && archive->survey.file_size > size_in_use(&archive->survey))
            status = release_free_pages(archive, error);
        /* A file that cannot be mapped is replaced by the next snapshot. */
        if (status == STATUS_OK && snapshot_writer_can_map(size_in_use(&archive->survey)))
            status = delete_garbage(archive, &list, error);
    }
    generations_free(&list);
    end_writing(archive);
    return status;
}

static enum status release_waste(struct archive *archive, struct error *error)
{
    enum status status = take_survey(archive, error);
    if (status == STATUS_OK)
        status = release_free_pages(archive, error);
    end_writing(archive);
    archive->has_waste = status != STATUS_OK;
    return status;
}

enum status archive_collect(struct archive *archive, const struct store_settings *settings, int64_t now_us,
                            bool pressed, struct error *error)
{
    archive->figures.history.due_us = INT64_MAX;
    if (archive->damaged)
        return STATUS_OK;
    enum status status = file_lock(&archive->pin, DISK_LOCK_EXCLUSIVE, error);
    if (status != STATUS_OK && !pressed) {
        if (!archive->measured)
            measure_held_history(archive, settings);
        archive->figures.history.due_us = INT64_MAX;
        return status;
    }
    archive->has_waste |= pressed;
    status = drop_history(archive, settings, now_us, pressed, error);
    if (status == STATUS_OK && archive->has_waste)
        status = release_waste(archive, error);
    file_unlock(&archive->pin);
    return status;
}

bool archive_scrub(struct archive *archive, uint64_t *next_id, uint64_t budget)
{
    struct generations list = {0};
    struct error error;
    const struct file *file = &archive->survey.file;
    if (*next_id == 0 && take_survey(archive, &error) == STATUS_OK && file->disk)
        file->disk->evict(file->disk, file->handle);
    end_writing(archive);
    enum status status = read_generations(archive, &list, &error);
    generations_free(&list);
    size_t at = 0;
    for (uint64_t done = 0; at < archive->fact_count && done < budget && status == STATUS_OK; at++) {
        const struct chunk_fact *fact = &archive->facts[at];
        if (fact->id < *next_id)
            continue;
        struct blob blob;
        status = read_chunk(archive, fact, &blob, &error);
        done += fact->size;
        *next_id = fact->id + 1;
    }
    end_writing(archive);
    return status == STATUS_OK && at < archive->fact_count;
}
