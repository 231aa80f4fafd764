#include "storage/backup/backup_prune.h"

#include "base/memory.h"
#include "storage/backup/backup_uses_internal.h"
#include "storage/backup/pack_writer_internal.h"
#include "storage/log/log_files.h"

enum {
    /* A pack is rewritten once more than one part in this many is unused. */
    TOLERATED_WASTE = 8
};

static enum status check_uses(const struct backup *backup, const struct blob_uses *uses, struct error *error)
{
    struct buffer bytes = {0};
    struct blob blob;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < uses->count && status == STATUS_OK; i = blob_uses_next(uses, i))
        status = backup_read_blob(backup, uses->items[i], &bytes, &blob, error);
    buffer_free(&bytes);
    return status;
}

static uint64_t pack_size(const struct backup *backup, uint64_t number)
{
    struct file file;
    struct error ignored;
    uint64_t size = 0;
    bool known =
        file_open(&file, &backup->folder, name_of_pack(number).text, DISK_READ, &ignored) == STATUS_OK &&
        file_size(&file, &size, &ignored) == STATUS_OK;
    file_close(&file);
    return known ? size : 0;
}

static enum status move_blobs(struct pack_writer *writer, const struct blob_uses *uses, size_t from,
                              size_t to, struct error *error)
{
    struct buffer bytes = {0};
    enum status status = STATUS_OK;
    while (from < to && status == STATUS_OK) {
        size_t next = blob_uses_next(uses, from);
        struct blob blob;
        struct packed_blob moved;
        status = backup_read_blob(writer->backup, uses->items[from], &bytes, &blob, error);
        if (status == STATUS_OK)
            status = pack_writer_add(writer, &blob, &moved, error);
        while (from < next && status == STATUS_OK)
            *uses->items[from++] = moved;
    }
    buffer_free(&bytes);
    return status;
}

/* A point that was set aside keeps its packs as they are, for as long as it would have stayed. */
static struct blob_uses uses_set_aside(const struct backup *backup)
{
    size_t first = 0;
    while (first < backup->aside_count && backup->asides[first].number < backup->catalog.first_point)
        first++;
    return first < backup->aside_count ? blob_uses_of(backup->asides + first, backup->aside_count - first)
                                       : (struct blob_uses){0};
}

/* Changes the points in memory only. */
static enum status repack(struct pack_writer *writer, struct blob_uses *uses, struct error *error)
{
    struct blob_uses aside = uses_set_aside(writer->backup);
    enum status status = STATUS_OK;
    for (size_t from = 0, to = 0; from < uses->count && status == STATUS_OK; from = to) {
        uint64_t pack = uses->items[from]->pack, used = 0;
        for (; to < uses->count && uses->items[to]->pack == pack; to = blob_uses_next(uses, to))
            used += uses->items[to]->size;
        uint64_t size = pack_size(writer->backup, pack);
        if (used < size - size / TOLERATED_WASTE && !blob_uses_have_pack(&aside, pack))
            status = move_blobs(writer, uses, from, to, error);
    }
    memory_free(aside.items);
    blob_uses_sort(uses);
    return pack_writer_finish(writer, status, error);
}

struct sweep {
    const struct backup *backup;
    struct log_files packs;
    struct log_files points;
};

static void note_file(void *context, const char *name)
{
    struct sweep *sweep = context;
    uint64_t pack = name_parse_pack(name),
             point = MAX(name_parse_point(name), name_parse_damaged_point(name));
    if (pack)
        log_files_add(&sweep->packs,
                      (struct log_file){.number = pack, .size = pack_size(sweep->backup, pack)});
    if (point)
        log_files_add(&sweep->points, (struct log_file){.number = point});
}

/* Removes the files that nothing refers to, and measures the packs. */
static enum status sweep_files(const struct backup *backup, const struct blob_uses *uses,
                               uint64_t *size_before, uint64_t *size_after, struct error *error)
{
    const struct folder *folder = &backup->folder;
    struct sweep sweep = {.backup = backup};
    enum status status = folder_list(folder, note_file, &sweep, error);
    for (size_t i = 0; i < sweep.points.count; i++) {
        uint64_t number = sweep.points.items[i].number;
        if (number < backup->catalog.first_point || number >= backup->catalog.next_point) {
            folder_remove(folder, name_of_point(number).text);
            folder_remove(folder, name_of_damaged_point(number).text);
        }
    }
    struct blob_uses aside = uses_set_aside(backup);
    *size_after = *size_before = log_files_size(&sweep.packs);
    for (size_t i = 0; i < sweep.packs.count; i++) {
        const struct log_file *pack = &sweep.packs.items[i];
        if (!blob_uses_have_pack(uses, pack->number) && !blob_uses_have_pack(&aside, pack->number) &&
            folder_remove(folder, name_of_pack(pack->number).text))
            *size_after -= pack->size;
    }
    memory_free(aside.items);
    log_files_free(&sweep.packs);
    log_files_free(&sweep.points);
    return status == STATUS_OK ? folder_sync(folder, error) : status;
}

/* Whole packs go first, so that a full disk has room for the new one. */
static enum status shrink(struct backup *backup, struct backup_point *kept, uint64_t count,
                          struct blob_uses *uses, struct pruning *pruning, struct error *error)
{
    struct pack_writer writer = {.backup = backup, .number = backup->catalog.next_pack++};
    uint64_t size_between;
    enum status status = backup_write_catalog(backup, error);
    if (status == STATUS_OK)
        status = backup_write_point(backup, kept, error);
    if (status == STATUS_OK)
        status = sweep_files(backup, uses, &pruning->size_before, &pruning->size_after, error);
    if (status == STATUS_OK)
        status = repack(&writer, uses, error);
    if (writer.size == 0)
        return status;
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = backup_write_point(backup, &kept[i], error);
    return status == STATUS_OK ? sweep_files(backup, uses, &size_between, &pruning->size_after, error)
                               : status;
}

enum status backup_prune(struct backup *backup, uint64_t keep, struct pruning *pruning, struct error *error)
{
    struct backup_catalog *catalog = &backup->catalog;
    bool keeps_all = keep > backup->point_count;
    keep = MIN(keep, backup->point_count);
    uint64_t first = keeps_all ? catalog->first_point : backup->points[backup->point_count - keep].number;
    if (keep == 0 || backup->last_damaged >= first)
        return error_set(error, STATUS_DAMAGED,
                         "nothing was removed, as a point that would stay is damaged: %s",
                         backup->damage.text);
    struct backup_point *kept = &backup->points[backup->point_count - keep];
    if (kept->continues && first > catalog->first_point)
        backup_point_narrow(kept, kept->snapshots.count - 1);
    *pruning = (struct pruning){.points_removed = first - catalog->first_point};
    catalog->first_point = first;
    struct blob_uses uses = blob_uses_of(kept, keep);
    enum status status = check_uses(backup, &uses, error);
    if (status == STATUS_OK)
        status = shrink(backup, kept, keep, &uses, pruning, error);
    else
        status = error_wrap(error, status, "nothing was removed, as a point that would stay is damaged");
    memory_free(uses.items);
    return status;
}
