#include "storage/snapshot/snapshot_upkeep_internal.h"

#include "storage/snapshot/snapshot_file_internal.h"

#include <errno.h>

/* Free pages are reused, so they go back to the file system only past both this size and a snapshot's, or
 * past a share of the disk's slack. */
#define TOLERATED_WASTE (16 * MIB)

enum {
    SLACK_PER_WASTE = 4
};

/* LMDB trusts the header of each page that it frees, so the blob is read first. */
static enum status delete_blob(struct snapshot_file *snapshots, struct blob_key key, struct error *error)
{
    const struct lmdb_index *index = &snapshots->tree.index;
    enum status status = checked_tree_find(&snapshots->tree, key, true, error);
    const struct stored_blob *blob = lmdb_index_find(index, key);
    if (status != STATUS_OK || !blob)
        return status;
    status = lmdb_index_read(index, blob, &snapshots->packed, error);
    if (status == STATUS_OK && !snapshots->writer.environment)
        status = snapshot_file_open_writer(snapshots, error);
    return status == STATUS_OK ? snapshot_writer_delete(&snapshots->writer, blob, error) : status;
}

/* The free pages that may still take space on the disk. */
static uint64_t waste_of(const struct checked_tree *tree)
{
    uint64_t free_pages = checked_tree_free_pages(tree);
    return (free_pages - MIN(free_pages, tree->hole_count)) * tree->index.page_size;
}

/* Manifests come first, so none outlasts its chunks. */
static enum status delete_garbage(struct snapshot_file *snapshots, struct error *error)
{
    size_t count, done = 0;
    const struct history_blob *garbage = history_take_garbage(&snapshots->history, &count);
    /* If the deletes fail, this tells what they would have freed. */
    snapshots->stats.free_space = waste_of(&snapshots->tree);
    for (size_t i = 0; i < count; i++)
        snapshots->stats.free_space += garbage[i].space;
    enum status status = STATUS_OK;
    while (done < count && status == STATUS_OK)
        status = delete_blob(snapshots, garbage[done++].key, error);
    if (status == STATUS_OK)
        status = snapshot_writer_commit(&snapshots->writer, error);
    snapshot_writer_close(&snapshots->writer);
    if (status != STATUS_OK || count == 0)
        return status;
    uint64_t waste = snapshots->stats.free_space = waste_of(&snapshots->tree);
    snapshots->has_waste |= waste > MAX(TOLERATED_WASTE, snapshots->stats.space) ||
                            waste > log_space_slack(snapshots->space) / SLACK_PER_WASTE;
    return STATUS_OK;
}

static enum status release_free_pages(struct snapshot_file *snapshots, const struct lmdb_index *index,
                                      struct error *error)
{
    struct file file;
    enum status status =
        file_open(&file, snapshots->folder, snapshot_file_name(snapshots).text, DISK_WRITE, error);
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
    snapshots->stats.keeps_free_space = code == EOPNOTSUPP;
    if (status == STATUS_OK && code != EOPNOTSUPP) {
        snapshots->stats.free_space = 0;
        snapshots->tree.hole_count = index->free_page_count;
    }
    return status;
}

/* The file never shrinks, but its free pages can be holes. Where they can't, they stay for reuse. Only a
 * check of the whole file can tell that a page is free. */
static enum status release_waste(struct snapshot_file *snapshots, struct error *error)
{
    struct lmdb_index index;
    enum status status = snapshot_file_check(snapshots, &index, error);
    if (status == STATUS_OK && index.file.disk && !snapshots->damaged)
        status = release_free_pages(snapshots, &index, error);
    lmdb_index_close(&index);
    return status;
}

static void measure_history(struct snapshot_file *snapshots, const struct store_settings *settings,
                            uint64_t rewindable_lsn)
{
    snapshots->stats.history =
        history_measure(&snapshots->history, settings, rewindable_lsn, snapshots->space);
    snapshots->measured = true;
}

/* For the figures alone. A failure leaves the old ones. */
static void measure_held_history(struct snapshot_file *snapshots, const struct store_settings *settings)
{
    struct error error;
    enum status status = snapshot_file_enter(snapshots, &error);
    if (status == STATUS_OK && !snapshots->damaged) {
        history_drop_unreachable(&snapshots->history, snapshots->space);
        measure_history(snapshots, settings, UINT64_MAX);
    }
    snapshot_file_leave(snapshots, status, &error);
}

static enum status drop_history(struct snapshot_file *snapshots, const struct store_settings *settings,
                                int64_t now_us, bool pressed, struct error *error)
{
    uint64_t rewindable_lsn = snapshots->rewindable_lsn;
    enum history_limit limit = snapshots->keeps_history
                                   ? HISTORY_UNLIMITED
                                   : history_choose(&snapshots->history, settings, now_us, pressed,
                                                    rewindable_lsn, snapshots->space);
    measure_history(snapshots, settings, rewindable_lsn);
    history_report(&snapshots->stats.history, limit, settings, now_us, &snapshots->told_reach_ms);
    log_space_trim(snapshots->space, snapshots->history.list.items[0].place.segment);
    uint64_t size_in_use = snapshot_file_size_in_use(snapshots);
    enum status status = STATUS_OK;
    /* What a failed commit left may be the very space that the deletes need. */
    if (snapshots->has_waste && snapshots->tree.index.file_size > size_in_use)
        status = release_waste(snapshots, error);
    /* A file that cannot be mapped is replaced by the next snapshot. */
    if (status == STATUS_OK && !snapshots->damaged && snapshot_writer_can_map(size_in_use))
        status = delete_garbage(snapshots, error);
    return status;
}

enum status snapshot_file_collect(struct snapshot_file *snapshots, const struct store_settings *settings,
                                  int64_t now_us, bool pressed, struct error *error)
{
    snapshots->stats.history.due_us = INT64_MAX;
    snapshots->stats.history.held_until_lsn = 0;
    if (snapshots->damaged)
        return STATUS_OK;
    enum status status = file_lock(&snapshots->pin, DISK_LOCK_EXCLUSIVE, error);
    if (status != STATUS_OK && !pressed) {
        if (!snapshots->measured)
            measure_held_history(snapshots, settings);
        snapshots->stats.history.due_us = INT64_MAX;
        return status;
    }
    snapshots->has_waste |= pressed;
    status = snapshot_file_enter(snapshots, error);
    if (status == STATUS_OK && !snapshots->damaged)
        status = drop_history(snapshots, settings, now_us, pressed, error);
    if (status == STATUS_OK && snapshots->has_waste) {
        status = release_waste(snapshots, error);
        snapshots->has_waste = status != STATUS_OK;
    }
    file_unlock(&snapshots->pin);
    return snapshot_file_leave(snapshots, status, error);
}

/* Scrubbing. */

static enum status scrub_manifests(struct snapshot_file *snapshots, struct error *error)
{
    const struct snapshot_history *history = &snapshots->history;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < history->blob_count && status == STATUS_OK; i++) {
        struct blob_key key = history->blobs[i].key;
        struct blob blob;
        if (key.kind != BLOB_MANIFEST)
            continue;
        status = checked_tree_find(&snapshots->tree, key, false, error);
        if (status == STATUS_OK)
            status = snapshot_read_blob(&snapshots->tree.index, key, &snapshots->packed, &blob, error);
    }
    return status;
}

static enum status scrub_chunk(struct snapshot_file *snapshots, const struct chunk_fact *fact,
                               struct error *error)
{
    struct blob blob;
    enum status status =
        checked_tree_find(&snapshots->tree, (struct blob_key){BLOB_CHUNK, fact->id}, false, error);
    return status == STATUS_OK
               ? snapshot_file_read_chunk(snapshots, &snapshots->tree.index, fact, &blob, error)
               : status;
}

/* Leaves `*next_id` at 0 if it has reached the end. */
static enum status scrub_step(struct snapshot_file *snapshots, uint64_t *next_id, uint64_t budget,
                              const atomic_bool *interrupted, struct error *error)
{
    const struct file *file = &snapshots->tree.index.file;
    struct blob_key first = {*next_id == 0 ? BLOB_MANIFEST : BLOB_CHUNK, *next_id};
    enum status status = STATUS_OK;
    if (*next_id == 0) {
        file->disk->evict(file->disk, file->handle);
        status = scrub_manifests(snapshots, error);
    }
    size_t at = 0;
    while (at < snapshots->fact_count && snapshots->facts[at].id < *next_id)
        at++;
    for (uint64_t done = 0; at < snapshots->fact_count && status == STATUS_OK; at++) {
        if (done >= budget || (done > 0 && *interrupted))
            break;
        status = scrub_chunk(snapshots, &snapshots->facts[at], error);
        done += snapshots->facts[at].size;
    }
    *next_id = at < snapshots->fact_count ? snapshots->facts[at].id : 0;
    /* For the leaves in between, which have only history's chunks. */
    struct blob_key last = *next_id ? (struct blob_key){BLOB_CHUNK, *next_id} : BLOB_KEY_LAST;
    return status == STATUS_OK ? checked_tree_verify(&snapshots->tree, first, last, error) : status;
}

bool snapshot_file_scrub(struct snapshot_file *snapshots, uint64_t *next_id, uint64_t budget,
                         const atomic_bool *interrupted)
{
    struct error error;
    enum status status = snapshot_file_enter(snapshots, &error);
    bool has_file = checked_tree_is_known(&snapshots->tree);
    if (status == STATUS_OK && has_file)
        status = scrub_step(snapshots, next_id, budget, interrupted, &error);
    return snapshot_file_leave(snapshots, status, &error) == STATUS_OK && has_file && *next_id != 0;
}
