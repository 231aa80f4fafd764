#include "storage/snapshot/snapshot_file.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "storage/common/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* Free pages are reused, so they go back to the file system only past both this size and a snapshot's, or
 * past a share of the disk's slack. */
#define TOLERATED_WASTE (16 * MIB)

enum {
    SLACK_PER_WASTE = 4
};

static struct name file_name(const struct snapshot_file *snapshot_file)
{
    return name_of_snapshots(snapshot_file->control.identity.file_set);
}

static void note_damage(struct snapshot_file *snapshot_file, const struct error *damage)
{
    if (!snapshot_file->damaged)
        log_warning("%s; the next snapshot replaces the file", damage->text);
    snapshot_file->damaged = true;
}

/* LMDB overwrites the pages that its newest meta page calls free, so that one must be on the disk. */
static enum status settle(struct snapshot_file *snapshot_file, const struct lmdb_index *index,
                          struct error *error)
{
    if (!snapshot_file->unsettled || !index->file.disk)
        return STATUS_OK;
    struct file file;
    uint64_t size = snapshot_file->damaged ? 0 : LMDB_META_PAGES * index->page_size;
    enum status status =
        file_open(&file, snapshot_file->folder, file_name(snapshot_file).text, DISK_WRITE, error);
    if (status == STATUS_OK)
        status = file_settle(&file, 0, size, error);
    file_close(&file);
    if (status == STATUS_OK)
        status = folder_sync(snapshot_file->folder, error);
    snapshot_file->unsettled = status != STATUS_OK;
    return status;
}

static void note_newest(struct snapshot_file *snapshot_file, const struct snapshot *snapshot,
                        size_t page_size)
{
    snapshot_file->newest = snapshot->number;
    snapshot_file->shared_fact_count = snapshot_file->fact_count;
    snapshot_file->stats.lsn = snapshot->lsn;
    snapshot_file->stats.time_us = snapshot->time_us;
    snapshot_file->stats.size = snapshot_file->stats.space = 0;
    for (size_t i = 0; i < snapshot_file->fact_count; i++) {
        snapshot_file->stats.size += snapshot_file->facts[i].size;
        snapshot_file->stats.space +=
            howmany(snapshot_file->facts[i].size, page_size - LMDB_PAGE_HEADER_SIZE) * page_size;
    }
    snapshot_file->measured = false;
    log_space_need(snapshot_file->space, snapshot->place.segment);
}

/* Chunks of a snapshot that was never published count too. */
static uint64_t first_unused_number(struct recovered_snapshots found)
{
    uint64_t highest = found.control->snapshot;
    for (size_t i = 0; i < found.index->blob_count && !found.index->damaged; i++) {
        struct blob_key key = found.index->blobs[i].key;
        highest = MAX(highest, key.kind == BLOB_CHUNK ? key.id >> CHUNK_ID_SNAPSHOT_SHIFT : key.id);
    }
    return MAX(highest, found.list->items[found.list->count - 1].number) + 1;
}

enum status snapshot_file_open(struct snapshot_file *snapshot_file, const struct folder *folder,
                               struct log_space *space, struct recovered_snapshots found,
                               uint64_t *next_number, struct error *error)
{
    const struct snapshot *oldest = found.list->items;
    *snapshot_file = (struct snapshot_file){
        .folder = folder,
        .space = space,
        .control = *found.control,
        .stats.history = {found.list->count, oldest->lsn, oldest->time_us, 0, INT64_MAX},
        .told_reach_ms = -1,
        .unsettled = found.index->file.disk != NULL,
        .facts = found.facts,
        .fact_count = found.loaded->chunk_count,
        .fact_capacity = found.loaded->chunk_count,
    };
    *next_number = first_unused_number(found);
    note_newest(snapshot_file, found.loaded, found.index->page_size);
    if (found.damage || found.index->damaged)
        note_damage(snapshot_file, found.damage ? found.damage : &found.index->damage);
    folder_remove(folder, NAME_NEW_SNAPSHOTS);
    enum status status = file_open(&snapshot_file->pin, folder, NAME_CONTROL, DISK_WRITE, error);
    return status == STATUS_OK ? settle(snapshot_file, found.index, error) : status;
}

static void end_writing(struct snapshot_file *snapshot_file)
{
    snapshot_writer_close(&snapshot_file->writer);
    lmdb_index_close(&snapshot_file->index);
    codec_free(&snapshot_file->codec);
    buffer_free(&snapshot_file->packed);
    snapshot_file->writing = false;
}

void snapshot_file_close(struct snapshot_file *snapshot_file)
{
    end_writing(snapshot_file);
    file_close(&snapshot_file->pin);
    memory_free(snapshot_file->facts);
}

/* The file may have been damaged or changed at any time since it was last seen. */
static enum status take_lmdb_index(struct snapshot_file *snapshot_file, struct error *error)
{
    struct lmdb_index *index = &snapshot_file->index;
    struct name name = file_name(snapshot_file);
    enum status status = lmdb_index_open(index, snapshot_file->folder, name.text, error);
    if (status != STATUS_OK)
        return status;
    if (index->damaged) {
        note_damage(snapshot_file, &index->damage);
    } else if (snapshot_file->newest > 0 &&
               !lmdb_index_find(index, (struct blob_key){BLOB_MANIFEST, snapshot_file->newest})) {
        struct error damage;
        if (error_set(&damage, STATUS_DAMAGED, "%s/%s has lost snapshot %" PRIu64,
                      snapshot_file->folder->path, name.text, snapshot_file->newest) != STATUS_OK)
            note_damage(snapshot_file, &damage);
    }
    return settle(snapshot_file, index, error);
}

static uint64_t size_in_use(const struct lmdb_index *index)
{
    return index->page_count * index->page_size;
}

static enum status begin_new_file(struct snapshot_file *snapshot_file, struct error *error)
{
    snapshot_file->replacing = true;
    if (!folder_remove(snapshot_file->folder, NAME_NEW_SNAPSHOTS))
        return error_set(error, STATUS_IO, "cannot remove %s/" NAME_NEW_SNAPSHOTS,
                         snapshot_file->folder->path);
    return snapshot_writer_open(&snapshot_file->writer, snapshot_file->folder, NAME_NEW_SNAPSHOTS, error);
}

static enum status begin_writing(struct snapshot_file *snapshot_file, struct error *error)
{
    if (snapshot_file->writing)
        return STATUS_OK;
    snapshot_file->writing = true;
    snapshot_file->written_bytes = 0;
    snapshot_file->replacing = false;
    snapshot_file->old_fact_count = snapshot_file->shared_fact_count;
    enum status status = take_lmdb_index(snapshot_file, error);
    if (status != STATUS_OK)
        return status;
    if (snapshot_file->damaged || !snapshot_file->index.file.disk ||
        !snapshot_writer_can_map(size_in_use(&snapshot_file->index)))
        return begin_new_file(snapshot_file, error);
    return snapshot_writer_open(&snapshot_file->writer, snapshot_file->folder, file_name(snapshot_file).text,
                                error);
}

/* For a file that is about to outgrow the address space. The chunks so far are copied over at the end. */
static enum status go_on_in_new_file(struct snapshot_file *snapshot_file, struct error *error)
{
    enum status status = snapshot_writer_commit(&snapshot_file->writer, error);
    if (status != STATUS_OK)
        return status;
    snapshot_writer_close(&snapshot_file->writer);
    lmdb_index_close(&snapshot_file->index);
    snapshot_file->old_fact_count = snapshot_file->fact_count;
    status = take_lmdb_index(snapshot_file, error);
    return status == STATUS_OK ? begin_new_file(snapshot_file, error) : status;
}

static enum status put_blob(struct snapshot_file *snapshot_file, const struct blob *blob, struct error *error)
{
    snapshot_file->written_bytes += blob->whole.size;
    return snapshot_writer_put(&snapshot_file->writer, blob, error);
}

enum status snapshot_file_put(struct snapshot_file *snapshot_file, uint64_t id, struct slice chunk,
                              struct error *error)
{
    enum status status = begin_writing(snapshot_file, error);
    if (status == STATUS_OK && !snapshot_file->replacing &&
        !snapshot_writer_can_map(MAX(snapshot_file->writer.file_size, size_in_use(&snapshot_file->index)) +
                                 chunk.size))
        status = go_on_in_new_file(snapshot_file, error);
    if (status != STATUS_OK)
        return status;
    struct blob blob =
        blob_pack(&snapshot_file->codec, (struct blob_key){BLOB_CHUNK, id}, chunk, &snapshot_file->packed);
    snapshot_file->facts = memory_grow(snapshot_file->facts, &snapshot_file->fact_capacity,
                                       snapshot_file->fact_count + 1, sizeof *snapshot_file->facts);
    snapshot_file->facts[snapshot_file->fact_count++] =
        (struct chunk_fact){id, blob.checksum, blob.whole.size};
    return put_blob(snapshot_file, &blob, error);
}

static enum status read_chunk(struct snapshot_file *snapshot_file, const struct chunk_fact *fact,
                              struct blob *blob, struct error *error)
{
    struct blob_key key = {BLOB_CHUNK, fact->id};
    enum status status = snapshot_read_blob(&snapshot_file->index, key, &snapshot_file->packed, blob, error);
    if (status == STATUS_OK && blob->checksum != fact->checksum)
        status =
            file_damaged(&snapshot_file->index.file, 0, error, "chunk %" PRIu64 " was replaced", fact->id);
    if (status == STATUS_DAMAGED)
        note_damage(snapshot_file, error);
    return status;
}

/* Makes sure that the file being written has a chunk of an earlier snapshot. */
static enum status share_chunk(struct snapshot_file *snapshot_file, const struct chunk_fact *fact,
                               struct error *error)
{
    if (!snapshot_file->replacing &&
        lmdb_index_find(&snapshot_file->index, (struct blob_key){BLOB_CHUNK, fact->id}))
        return STATUS_OK;
    struct blob blob;
    enum status status = read_chunk(snapshot_file, fact, &blob, error);
    return status == STATUS_OK ? put_blob(snapshot_file, &blob, error) : status;
}

/* Fills in the digest, and one of `facts` for each chunk. */
static enum status gather_chunks(struct snapshot_file *snapshot_file, struct snapshot *snapshot,
                                 struct chunk_fact *facts, struct error *error)
{
    enum status status = STATUS_OK;
    size_t at = 0;
    snapshot->digest = 0;
    for (size_t i = 0; i < snapshot->chunk_count && status == STATUS_OK; i++, at++) {
        while (at < snapshot_file->fact_count && snapshot_file->facts[at].id < snapshot->chunks[i].id)
            at++;
        REQUIRE(at < snapshot_file->fact_count && snapshot_file->facts[at].id == snapshot->chunks[i].id);
        facts[i] = snapshot_file->facts[at];
        snapshot->digest += facts[i].checksum;
        if (at < snapshot_file->old_fact_count)
            status = share_chunk(snapshot_file, &facts[i], error);
    }
    return status;
}

static enum status commit_manifest(struct snapshot_file *snapshot_file, const struct snapshot *snapshot,
                                   struct error *error)
{
    struct buffer raw = {0};
    manifest_encode(snapshot, &snapshot_file->control.identity, &raw);
    struct blob_key key = {BLOB_MANIFEST, snapshot->number};
    struct blob blob = blob_pack(&snapshot_file->codec, key, buffer_slice(&raw), &snapshot_file->packed);
    buffer_free(&raw);
    enum status status = put_blob(snapshot_file, &blob, error);
    return status == STATUS_OK ? snapshot_writer_commit(&snapshot_file->writer, error) : status;
}

static struct name unused_aside_name(const struct snapshot_file *snapshot_file)
{
    for (uint64_t number = 1;; number++) {
        struct name name = name_of_damaged_snapshots(snapshot_file->control.identity.file_set, number);
        struct file file;
        struct error ignored;
        if (file_open(&file, snapshot_file->folder, name.text, DISK_READ, &ignored) != STATUS_OK)
            return name;
        file_close(&file);
    }
}

/* The damaged file keeps a name of its own. */
static enum status replace_file(struct snapshot_file *snapshot_file, struct error *error)
{
    struct name name = file_name(snapshot_file);
    struct name aside = unused_aside_name(snapshot_file);
    enum status status = STATUS_OK;
    bool keeps_old = snapshot_file->index.file.disk && snapshot_file->damaged;
    if (keeps_old)
        status = folder_link(snapshot_file->folder, name.text, aside.text, error);
    if (status == STATUS_OK)
        status = folder_rename(snapshot_file->folder, NAME_NEW_SNAPSHOTS, name.text, error);
    if (status == STATUS_OK)
        status = folder_sync(snapshot_file->folder, error);
    if (status != STATUS_OK)
        return status;
    if (keeps_old)
        log_notice("the damaged snapshot file was replaced, and is kept as %s/%s",
                   snapshot_file->folder->path, aside.text);
    else if (snapshot_file->index.file.disk)
        log_warning("the snapshot file had outgrown `ulimit -v`, and was written anew without its history");
    snapshot_file->damaged = false;
    return STATUS_OK;
}

enum status snapshot_file_publish(struct snapshot_file *snapshot_file, struct snapshot *snapshot,
                                  struct error *error)
{
    struct chunk_fact *facts = memory_zeroed(snapshot->chunk_count + 1, sizeof *facts);
    enum status status = begin_writing(snapshot_file, error);
    if (status == STATUS_OK)
        status = gather_chunks(snapshot_file, snapshot, facts, error);
    if (status == STATUS_OK)
        status = commit_manifest(snapshot_file, snapshot, error);
    if (status == STATUS_OK && snapshot_file->replacing)
        status = replace_file(snapshot_file, error);
    if (status != STATUS_OK) {
        memory_free(facts);
        return status;
    }
    memory_free(snapshot_file->facts);
    snapshot_file->facts = facts;
    snapshot_file->fact_count = snapshot_file->fact_capacity = snapshot->chunk_count;
    snapshot_file->stats.written_bytes = snapshot_file->written_bytes;
    note_newest(snapshot_file, snapshot, snapshot_file->writer.piece_size + LMDB_PAGE_HEADER_SIZE);
    end_writing(snapshot_file);
    return STATUS_OK;
}

void snapshot_file_abandon(struct snapshot_file *snapshot_file)
{
    end_writing(snapshot_file);
    snapshot_file->fact_count = snapshot_file->shared_fact_count;
    snapshot_file->unsettled = snapshot_file->has_waste = true;
    folder_remove(snapshot_file->folder, NAME_NEW_SNAPSHOTS);
}

/* Collection. */

static bool is_kept(const struct snapshot_list *kept, struct blob_key key)
{
    for (size_t i = kept->count; i-- > 0;)
        if (key.kind == BLOB_CHUNK ? snapshot_uses(&kept->items[i], key.id) : kept->items[i].number == key.id)
            return true;
    return false;
}

/* Manifests sort first, so none outlasts its chunks. */
static enum status delete_garbage(struct snapshot_file *snapshot_file, const struct snapshot_list *kept,
                                  struct error *error)
{
    const struct lmdb_index *index = &snapshot_file->index;
    struct snapshot_writer *writer = &snapshot_file->writer;
    uint64_t free_pages = index->free_page_count;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < index->blob_count && status == STATUS_OK; i++) {
        const struct stored_blob *blob = &index->blobs[i];
        if (is_kept(kept, blob->key))
            continue;
        free_pages += blob->piece_count;
        status = lmdb_index_read(index, blob, &snapshot_file->packed, error);
        if (status == STATUS_OK && !writer->environment)
            status =
                snapshot_writer_open(writer, snapshot_file->folder, file_name(snapshot_file).text, error);
        if (status == STATUS_OK)
            status = snapshot_writer_delete(writer, blob, error);
    }
    uint64_t waste = snapshot_file->stats.free_space = free_pages * index->page_size;
    if (status == STATUS_OK && writer->environment) {
        status = snapshot_writer_commit(writer, error);
        snapshot_file->has_waste |= waste > MAX(TOLERATED_WASTE, snapshot_file->stats.space) ||
                                    waste > log_space_slack(snapshot_file->space) / SLACK_PER_WASTE;
    }
    snapshot_writer_close(writer);
    if (status == STATUS_DAMAGED)
        note_damage(snapshot_file, error);
    snapshot_file->unsettled |= status != STATUS_OK;
    return status;
}

/* The file never shrinks, but its free pages can be holes. Where they can't, they stay for reuse. */
static enum status release_free_pages(struct snapshot_file *snapshot_file, struct error *error)
{
    const struct lmdb_index *index = &snapshot_file->index;
    if (!index->file.disk || snapshot_file->damaged)
        return STATUS_OK;
    struct file file;
    enum status status =
        file_open(&file, snapshot_file->folder, file_name(snapshot_file).text, DISK_WRITE, error);
    uint64_t end = howmany(index->file_size, index->page_size);
    int code = 0;
    for (uint64_t first = 0, page = 0; page <= end && status == STATUS_OK && code != EOPNOTSUPP; page++) {
        if (page < end && (page >= index->page_count || index->page_uses[page] == PAGE_USE_FREE))
            continue;
        if (page > first)
            code = file.disk->release(file.disk, file.handle, first * index->page_size,
                                      (page - first) * index->page_size);
        first = page + 1;
    }
    file_close(&file);
    snapshot_file->stats.keeps_free_space = code == EOPNOTSUPP;
    if (status == STATUS_OK && code != EOPNOTSUPP)
        snapshot_file->stats.free_space = 0;
    return status;
}

static enum status read_snapshots(struct snapshot_file *snapshot_file, struct snapshot_list *list,
                                  struct error *error)
{
    enum status status = take_lmdb_index(snapshot_file, error);
    if (status == STATUS_OK)
        status = snapshot_read_list(&snapshot_file->index, &snapshot_file->control, list, error);
    if (status == STATUS_OK && snapshot_file->index.damaged)
        note_damage(snapshot_file, &snapshot_file->index.damage);
    /* One whose commit was reported as failed may be there all the same. */
    while (list->count > 0 && list->items[list->count - 1].number > snapshot_file->newest)
        snapshot_list_drop(list, list->count - 1);
    return status;
}

static void measure_history(struct snapshot_file *snapshot_file, const struct snapshot_list *list,
                            const struct store_settings *settings)
{
    snapshot_file->stats.history =
        history_measure(list, settings, &snapshot_file->index, snapshot_file->space);
    snapshot_file->measured = true;
}

/* For the figures alone. A failure leaves the old ones. */
static void measure_held_history(struct snapshot_file *snapshot_file, const struct store_settings *settings)
{
    struct snapshot_list list = {0};
    struct error ignored;
    if (read_snapshots(snapshot_file, &list, &ignored) == STATUS_OK && !snapshot_file->damaged) {
        history_drop_unreachable(&list, snapshot_file->space);
        measure_history(snapshot_file, &list, settings);
    }
    snapshot_list_free(&list);
    end_writing(snapshot_file);
}

static enum status drop_history(struct snapshot_file *snapshot_file, const struct store_settings *settings,
                                int64_t now_us, bool pressed, struct error *error)
{
    struct snapshot_list list = {0};
    enum status status = read_snapshots(snapshot_file, &list, error);
    if (status == STATUS_OK && !snapshot_file->damaged) {
        enum history_limit limit =
            history_choose(&list, settings, now_us, pressed, &snapshot_file->index, snapshot_file->space);
        measure_history(snapshot_file, &list, settings);
        history_report(&snapshot_file->stats.history, limit, settings, now_us, &snapshot_file->told_reach_ms);
        log_space_trim(snapshot_file->space, list.items[0].place.segment);
        /* What a failed commit left may be the very space that the deletes need. */
        if (snapshot_file->has_waste && snapshot_file->index.file_size > size_in_use(&snapshot_file->index))
            status = release_free_pages(snapshot_file, error);
        /* A file that cannot be mapped is replaced by the next snapshot. */
        if (status == STATUS_OK && snapshot_writer_can_map(size_in_use(&snapshot_file->index)))
            status = delete_garbage(snapshot_file, &list, error);
    }
    snapshot_list_free(&list);
    end_writing(snapshot_file);
    return status;
}

static enum status release_waste(struct snapshot_file *snapshot_file, struct error *error)
{
    enum status status = take_lmdb_index(snapshot_file, error);
    if (status == STATUS_OK)
        status = release_free_pages(snapshot_file, error);
    end_writing(snapshot_file);
    snapshot_file->has_waste = status != STATUS_OK;
    return status;
}

enum status snapshot_file_collect(struct snapshot_file *snapshot_file, const struct store_settings *settings,
                                  int64_t now_us, bool pressed, struct error *error)
{
    snapshot_file->stats.history.due_us = INT64_MAX;
    if (snapshot_file->damaged)
        return STATUS_OK;
    enum status status = file_lock(&snapshot_file->pin, DISK_LOCK_EXCLUSIVE, error);
    if (status != STATUS_OK && !pressed) {
        if (!snapshot_file->measured)
            measure_held_history(snapshot_file, settings);
        snapshot_file->stats.history.due_us = INT64_MAX;
        return status;
    }
    snapshot_file->has_waste |= pressed;
    status = drop_history(snapshot_file, settings, now_us, pressed, error);
    if (status == STATUS_OK && snapshot_file->has_waste)
        status = release_waste(snapshot_file, error);
    file_unlock(&snapshot_file->pin);
    return status;
}

bool snapshot_file_scrub(struct snapshot_file *snapshot_file, uint64_t *next_id, uint64_t budget)
{
    struct snapshot_list list = {0};
    struct error error;
    const struct file *file = &snapshot_file->index.file;
    if (*next_id == 0 && take_lmdb_index(snapshot_file, &error) == STATUS_OK && file->disk)
        file->disk->evict(file->disk, file->handle);
    end_writing(snapshot_file);
    enum status status = read_snapshots(snapshot_file, &list, &error);
    snapshot_list_free(&list);
    size_t at = 0;
    for (uint64_t done = 0; at < snapshot_file->fact_count && done < budget && status == STATUS_OK; at++) {
        const struct chunk_fact *fact = &snapshot_file->facts[at];
        if (fact->id < *next_id)
            continue;
        struct blob blob;
        status = read_chunk(snapshot_file, fact, &blob, &error);
        done += fact->size;
        *next_id = fact->id + 1;
    }
    end_writing(snapshot_file);
    return status == STATUS_OK && at < snapshot_file->fact_count;
}
