#include "storage/snapshot/snapshot_file_internal.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "storage/common/names.h"

#include <inttypes.h>

struct name snapshot_file_name(const struct snapshot_file *snapshots)
{
    return name_of_snapshots(snapshots->control.identity.file_set);
}

static void note_damage(struct snapshot_file *snapshots, const struct error *damage)
{
    if (!snapshots->damaged)
        log_warning("%s; the next snapshot replaces the file", damage->text);
    snapshots->damaged = true;
    checked_tree_free(&snapshots->tree);
}

/* LMDB overwrites the pages that its newest meta page calls free, so that one must be on the disk. */
static enum status settle(struct snapshot_file *snapshots, const struct lmdb_index *index,
                          struct error *error)
{
    if (!snapshots->unsettled || !index->file.disk)
        return STATUS_OK;
    struct file file;
    uint64_t size = snapshots->damaged ? 0 : LMDB_META_PAGES * index->page_size;
    enum status status =
        file_open(&file, snapshots->folder, snapshot_file_name(snapshots).text, DISK_WRITE, error);
    if (status == STATUS_OK)
        status = file_settle(&file, 0, size, error);
    file_close(&file);
    if (status == STATUS_OK)
        status = folder_sync(snapshots->folder, error);
    snapshots->unsettled = status != STATUS_OK;
    return status;
}

static uint64_t space_of(const struct chunk_fact *fact, size_t page_size)
{
    return howmany(fact->size, page_size - LMDB_PAGE_HEADER_SIZE) * page_size;
}

static void note_newest(struct snapshot_file *snapshots, const struct snapshot *snapshot, size_t page_size)
{
    snapshots->newest = snapshot->number;
    snapshots->shared_fact_count = snapshots->fact_count;
    snapshots->stats.lsn = snapshot->lsn;
    snapshots->stats.time_us = snapshot->time_us;
    snapshots->stats.size = snapshots->stats.space = 0;
    for (size_t i = 0; i < snapshots->fact_count; i++) {
        snapshots->stats.size += snapshots->facts[i].size;
        snapshots->stats.space += space_of(&snapshots->facts[i], page_size);
    }
    snapshots->measured = false;
    log_space_need(snapshots->space, snapshot->place.segment);
}

static void take_stock(struct snapshot_file *snapshots, struct lmdb_index *index,
                       const struct snapshot_list *list)
{
    if (snapshots->damaged)
        return;
    history_take_stock(&snapshots->history, index, list, snapshots->newest);
    checked_tree_adopt(&snapshots->tree, index);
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

enum status snapshot_file_open(struct snapshot_file *snapshots, const struct folder *folder,
                               struct log_space *space, struct recovered_snapshots found,
                               uint64_t *next_number, struct error *error)
{
    const struct snapshot *oldest = found.list->items;
    *snapshots = (struct snapshot_file){
        .folder = folder,
        .space = space,
        .control = *found.control,
        .stats.history = {found.list->count, oldest->lsn, oldest->time_us, .due_us = INT64_MAX},
        .told_reach_ms = -1,
        .keeps_history = !found.control->features,
        .unsettled = found.index->file.disk != NULL,
        .facts = found.facts,
        .fact_count = found.loaded->chunk_count,
        .fact_capacity = found.loaded->chunk_count,
    };
    *next_number = first_unused_number(found);
    note_newest(snapshots, found.loaded, found.index->page_size);
    if (found.damage || found.index->damaged)
        note_damage(snapshots, found.damage ? found.damage : &found.index->damage);
    take_stock(snapshots, found.index, found.list);
    folder_remove(folder, NAME_NEW_SNAPSHOTS);
    enum status status = file_open(&snapshots->pin, folder, NAME_CONTROL, DISK_WRITE, error);
    return status == STATUS_OK ? settle(snapshots, found.index, error) : status;
}

static void end_writing(struct snapshot_file *snapshots)
{
    snapshot_writer_close(&snapshots->writer);
    checked_tree_close(&snapshots->tree);
    lmdb_index_close(&snapshots->old_index);
    codec_free(&snapshots->codec);
    buffer_free(&snapshots->packed);
    snapshots->writing = false;
}

void snapshot_file_close(struct snapshot_file *snapshots)
{
    end_writing(snapshots);
    checked_tree_free(&snapshots->tree);
    history_free(&snapshots->history);
    file_close(&snapshots->pin);
    memory_free(snapshots->facts);
    memory_free(snapshots->lines);
    buffer_free(&snapshots->manifest);
}

static bool has_newest(const struct snapshot_file *snapshots, const struct lmdb_index *index)
{
    for (size_t i = 0; i < snapshots->shared_fact_count; i++)
        if (!lmdb_index_find(index, (struct blob_key){BLOB_CHUNK, snapshots->facts[i].id}))
            return false;
    return snapshots->newest == 0 ||
           lmdb_index_find(index, (struct blob_key){BLOB_MANIFEST, snapshots->newest});
}

enum status snapshot_file_check(struct snapshot_file *snapshots, struct lmdb_index *index,
                                struct error *error)
{
    struct name name = snapshot_file_name(snapshots);
    enum status status = lmdb_index_open(index, snapshots->folder, name.text, error);
    if (status != STATUS_OK)
        return status;
    if (index->damaged) {
        note_damage(snapshots, &index->damage);
    } else if (!has_newest(snapshots, index)) {
        struct error damage;
        if (error_set(&damage, STATUS_DAMAGED, "%s/%s has lost snapshot %" PRIu64, snapshots->folder->path,
                      name.text, snapshots->newest) != STATUS_OK)
            note_damage(snapshots, &damage);
    }
    return settle(snapshots, index, error);
}

static enum status take_stock_anew(struct snapshot_file *snapshots, struct error *error)
{
    struct lmdb_index index;
    struct snapshot_list list = {0};
    enum status status = snapshot_file_check(snapshots, &index, error);
    if (status == STATUS_OK)
        status = snapshot_read_list(&index, &snapshots->control, &list, error);
    if (status == STATUS_OK && index.damaged)
        note_damage(snapshots, &index.damage);
    if (status == STATUS_OK)
        take_stock(snapshots, &index, &list);
    snapshot_list_free(&list);
    lmdb_index_close(&index);
    return status;
}

/* Damage is no failure for a caller that can do without the file. */
static enum status get_over_damage(struct snapshot_file *snapshots, enum status status,
                                   const struct error *error)
{
    if (status != STATUS_DAMAGED)
        return status;
    note_damage(snapshots, error);
    return STATUS_OK;
}

enum status snapshot_file_enter(struct snapshot_file *snapshots, struct error *error)
{
    struct checked_tree *tree = &snapshots->tree;
    enum status status =
        snapshots->damaged || checked_tree_is_known(tree) ? STATUS_OK : take_stock_anew(snapshots, error);
    if (status == STATUS_OK && checked_tree_is_known(tree))
        status = checked_tree_open(tree, snapshots->folder, snapshot_file_name(snapshots).text, error);
    return get_over_damage(snapshots, status, error);
}

enum status snapshot_file_leave(struct snapshot_file *snapshots, enum status status,
                                const struct error *error)
{
    end_writing(snapshots);
    if (status == STATUS_DAMAGED)
        note_damage(snapshots, error);
    if (status != STATUS_OK) {
        checked_tree_free(&snapshots->tree);
        snapshots->unsettled = true;
    }
    return status;
}

uint64_t snapshot_file_size_in_use(const struct snapshot_file *snapshots)
{
    return snapshots->tree.index.page_count * snapshots->tree.index.page_size;
}

enum status snapshot_file_open_writer(struct snapshot_file *snapshots, struct error *error)
{
    enum status status = snapshot_writer_open(&snapshots->writer, snapshots->folder,
                                              snapshot_file_name(snapshots).text, error);
    snapshots->writer.tree = &snapshots->tree;
    return status;
}

/* The chunks that went to the old file are copied over at the end. */
static enum status begin_new_file(struct snapshot_file *snapshots, struct error *error)
{
    snapshot_writer_close(&snapshots->writer);
    checked_tree_free(&snapshots->tree);
    snapshots->replacing = true;
    snapshots->old_fact_count = snapshots->fact_count;
    enum status status = snapshot_file_check(snapshots, &snapshots->old_index, error);
    if (status != STATUS_OK)
        return status;
    if (!folder_remove(snapshots->folder, NAME_NEW_SNAPSHOTS))
        return error_set(error, STATUS_IO, "cannot remove %s/" NAME_NEW_SNAPSHOTS, snapshots->folder->path);
    return snapshot_writer_open(&snapshots->writer, snapshots->folder, NAME_NEW_SNAPSHOTS, error);
}

/* Where a snapshot's manifest and chunks will go. LMDB also looks at the last leaf for each of them. */
static enum status verify_places(struct checked_tree *tree, uint64_t number, struct error *error)
{
    struct blob_key manifest = {BLOB_MANIFEST, number},
                    first_chunk = {BLOB_CHUNK, number << CHUNK_ID_SNAPSHOT_SHIFT};
    enum status status = checked_tree_verify(tree, manifest, manifest, error);
    return status == STATUS_OK ? checked_tree_verify(tree, first_chunk, BLOB_KEY_LAST, error) : status;
}

static enum status begin_writing(struct snapshot_file *snapshots, uint64_t number, struct error *error)
{
    if (snapshots->writing)
        return STATUS_OK;
    snapshots->writing = true;
    snapshots->written_bytes = 0;
    snapshots->replacing = false;
    snapshots->old_fact_count = 0;
    enum status status = snapshot_file_enter(snapshots, error);
    if (status == STATUS_OK && checked_tree_is_known(&snapshots->tree))
        status = get_over_damage(snapshots, verify_places(&snapshots->tree, number, error), error);
    if (status != STATUS_OK)
        return status;
    if (!checked_tree_is_known(&snapshots->tree) ||
        !snapshot_writer_can_map(snapshot_file_size_in_use(snapshots)))
        return begin_new_file(snapshots, error);
    return snapshot_file_open_writer(snapshots, error);
}

/* For a file that is about to outgrow the address space. */
static enum status go_on_in_new_file(struct snapshot_file *snapshots, struct error *error)
{
    enum status status = snapshot_writer_commit(&snapshots->writer, error);
    return status == STATUS_OK ? begin_new_file(snapshots, error) : status;
}

static enum status put_blob(struct snapshot_file *snapshots, const struct blob *blob, struct error *error)
{
    snapshots->written_bytes += blob->whole.size;
    return snapshot_writer_put(&snapshots->writer, blob, error);
}

enum status snapshot_file_put(struct snapshot_file *snapshots, uint64_t id, struct slice chunk,
                              struct error *error)
{
    enum status status = begin_writing(snapshots, id >> CHUNK_ID_SNAPSHOT_SHIFT, error);
    if (status == STATUS_OK && !snapshots->replacing &&
        !snapshot_writer_can_map(snapshot_file_size_in_use(snapshots) + chunk.size))
        status = go_on_in_new_file(snapshots, error);
    if (status != STATUS_OK)
        return status;
    struct blob blob =
        blob_pack(&snapshots->codec, (struct blob_key){BLOB_CHUNK, id}, chunk, &snapshots->packed);
    snapshots->facts = memory_grow(snapshots->facts, &snapshots->fact_capacity, snapshots->fact_count + 1,
                                   sizeof *snapshots->facts);
    snapshots->facts[snapshots->fact_count++] = (struct chunk_fact){id, 0, blob.checksum, blob.whole.size};
    return put_blob(snapshots, &blob, error);
}

enum status snapshot_file_read_chunk(struct snapshot_file *snapshots, const struct lmdb_index *index,
                                     const struct chunk_fact *fact, struct blob *blob, struct error *error)
{
    enum status status =
        snapshot_read_blob(index, (struct blob_key){BLOB_CHUNK, fact->id}, &snapshots->packed, blob, error);
    if (status == STATUS_OK && blob->checksum != fact->checksum)
        return file_damaged(&index->file, 0, error, "chunk %" PRIu64 " was replaced", fact->id);
    return status;
}

static enum status copy_chunk(struct snapshot_file *snapshots, const struct chunk_fact *fact,
                              struct error *error)
{
    struct blob blob;
    enum status status = snapshot_file_read_chunk(snapshots, &snapshots->old_index, fact, &blob, error);
    return status == STATUS_OK ? put_blob(snapshots, &blob, error) : status;
}

/* The pages of the fact's chunk that are left after the sorted changes. Call it for each fact in turn. */
static uint64_t mask_after(const struct chunk_fact *fact, const struct snapshot *changes, size_t *line)
{
    uint64_t mask = UINT64_MAX;
    size_t first = *line;
    while (*line < changes->chunk_count && changes->chunks[*line].id == fact->id)
        mask &= changes->chunks[(*line)++].live_mask;
    return *line > first ? mask : fact->live_mask;
}

uint64_t snapshot_file_shared_size(const struct snapshot_file *snapshots, struct snapshot *snapshot)
{
    snapshot_sort_chunks(snapshot);
    uint64_t size = 0;
    for (size_t i = 0, line = 0; i < snapshots->shared_fact_count; i++)
        size += mask_after(&snapshots->facts[i], snapshot, &line) ? snapshots->facts[i].size : 0;
    return size;
}

/* Fills in the chunks and the digest of `whole`, and makes sure that the file being written has each chunk.
 */
static enum status gather_chunks(struct snapshot_file *snapshots, const struct snapshot *changes,
                                 struct snapshot *whole, struct error *error)
{
    size_t line = 0;
    whole->chunk_count = whole->digest = 0;
    for (size_t i = 0; i < snapshots->fact_count; i++) {
        const struct chunk_fact *fact = &snapshots->facts[i];
        uint64_t mask = mask_after(fact, changes, &line);
        if (mask == 0)
            continue;
        whole->chunks[whole->chunk_count++] = (struct chunk_use){fact->id, mask};
        whole->digest += fact->checksum;
        enum status status = i < snapshots->old_fact_count ? copy_chunk(snapshots, fact, error) : STATUS_OK;
        if (status != STATUS_OK)
            return status;
    }
    REQUIRE(line == changes->chunk_count);
    return STATUS_OK;
}

static enum status commit_manifest(struct snapshot_file *snapshots, const struct snapshot *snapshot,
                                   struct error *error)
{
    snapshots->manifest.size = 0;
    manifest_encode(snapshot, &snapshots->control.identity, &snapshots->manifest);
    struct blob_key key = {BLOB_MANIFEST, snapshot->number};
    struct blob blob =
        blob_pack(&snapshots->codec, key, buffer_slice(&snapshots->manifest), &snapshots->packed);
    enum status status = put_blob(snapshots, &blob, error);
    return status == STATUS_OK ? snapshot_writer_commit(&snapshots->writer, error) : status;
}

static struct name unused_aside_name(const struct snapshot_file *snapshots)
{
    for (uint64_t number = 1;; number++) {
        struct name name = name_of_damaged_snapshots(snapshots->control.identity.file_set, number);
        struct file file;
        struct error ignored;
        if (file_open(&file, snapshots->folder, name.text, DISK_READ, &ignored) != STATUS_OK)
            return name;
        file_close(&file);
    }
}

/* The damaged file keeps a name of its own. */
static enum status replace_file(struct snapshot_file *snapshots, struct error *error)
{
    struct name name = snapshot_file_name(snapshots);
    struct name aside = unused_aside_name(snapshots);
    enum status status = STATUS_OK;
    bool keeps_old = snapshots->old_index.file.disk && snapshots->damaged;
    if (keeps_old)
        status = folder_link(snapshots->folder, name.text, aside.text, error);
    if (status == STATUS_OK)
        status = folder_rename(snapshots->folder, NAME_NEW_SNAPSHOTS, name.text, error);
    if (status == STATUS_OK)
        status = folder_sync(snapshots->folder, error);
    if (status != STATUS_OK)
        return status;
    if (keeps_old)
        log_notice("the damaged snapshot file was replaced, and is kept as %s/%s", snapshots->folder->path,
                   aside.text);
    else if (snapshots->old_index.file.disk)
        log_warning("the snapshot file had outgrown `ulimit -v`, and was written anew without its history");
    snapshots->damaged = false;
    return STATUS_OK;
}

/* The chunks that it does not use pass to the history, unless they stayed behind in a replaced file. */
static void put_in_force(struct snapshot_file *snapshots, const struct snapshot *snapshot)
{
    size_t page_size = snapshots->writer.piece_size + LMDB_PAGE_HEADER_SIZE, kept = 0;
    for (size_t i = 0; i < snapshots->fact_count; i++) {
        struct chunk_fact fact = snapshots->facts[i];
        if (kept < snapshot->chunk_count && snapshot->chunks[kept].id == fact.id) {
            fact.live_mask = snapshot->chunks[kept].live_mask;
            snapshots->facts[kept++] = fact;
        } else if (!snapshots->replacing) {
            history_add_chunk(&snapshots->history, fact.id, space_of(&fact, page_size));
        }
    }
    if (!snapshots->replacing)
        history_add_snapshot(&snapshots->history, snapshot);
    snapshots->fact_count = kept;
    snapshots->stats.written_bytes = snapshots->written_bytes;
    note_newest(snapshots, snapshot, page_size);
}

enum status snapshot_file_publish(struct snapshot_file *snapshots, struct snapshot *snapshot,
                                  struct error *error)
{
    snapshot_sort_chunks(snapshot);
    struct snapshot whole = *snapshot;
    snapshots->lines = memory_grow(snapshots->lines, &snapshots->line_capacity, snapshots->fact_count + 1,
                                   sizeof *snapshots->lines);
    whole.chunks = snapshots->lines;
    enum status status = begin_writing(snapshots, snapshot->number, error);
    if (status == STATUS_OK)
        status = gather_chunks(snapshots, snapshot, &whole, error);
    if (status == STATUS_OK)
        status = commit_manifest(snapshots, &whole, error);
    if (status == STATUS_OK && snapshots->replacing)
        status = replace_file(snapshots, error);
    if (status == STATUS_OK) {
        put_in_force(snapshots, &whole);
        end_writing(snapshots);
    }
    return status;
}

void snapshot_file_abandon(struct snapshot_file *snapshots, enum status failure, const struct error *error)
{
    snapshot_file_leave(snapshots, failure, error);
    snapshots->fact_count = snapshots->shared_fact_count;
    snapshots->has_waste = true;
    folder_remove(snapshots->folder, NAME_NEW_SNAPSHOTS);
}
