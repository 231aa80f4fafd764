#include "storage/backup/backup_repair.h"

#include "base/memory.h"
#include "storage/backup/backup_uses_internal.h"

#include <inttypes.h>

/* A run reads about this much of the older points, or as much as the new one holds. */
#define LEAST_PART_SIZE GIB

enum {
    NO_PACK = 0 /* of a blob that is lost; packs are numbered from 1 */
};

struct repair {
    struct backup *backup;
    const struct backup_addition *addition;
    const struct backup_point *newest;
    struct blob_uses uses; /* by the older points */
    size_t replaced;
    size_t lost;
};

static bool is_in(const struct packed_blobs *list, const struct packed_blob *blob)
{
    const struct packed_blob *same = packed_blobs_find(list, blob->id);
    return same && memcmp(same, blob, sizeof *blob) == 0;
}

/* What the new point uses has just been checked. */
static bool needs_checking(const struct repair *repair, const struct packed_blob *blob)
{
    return blob->pack != NO_PACK && !is_in(&repair->newest->chunks, blob) &&
           !is_in(&repair->newest->log, blob);
}

static uint64_t count_parts(const struct repair *repair)
{
    uint64_t size = 0, parts = 1;
    for (size_t i = 0; i < repair->uses.count; i = blob_uses_next(&repair->uses, i))
        size += needs_checking(repair, repair->uses.items[i]) ? repair->uses.items[i]->size : 0;
    /* A power of two, so that a blob keeps its turn while the backup grows. */
    while (size / parts > MAX(LEAST_PART_SIZE, backup_point_size(repair->newest)))
        parts *= 2;
    return parts;
}

static void replace_blob(struct repair *repair, size_t from, size_t to)
{
    struct packed_blob blob = *repair->uses.items[from];
    const struct packed_blob *same = packed_blobs_find(&repair->newest->chunks, blob.id);
    if (same && same->checksum == blob.checksum) {
        blob = *same;
        repair->replaced++;
    } else {
        blob.pack = NO_PACK;
        repair->lost++;
    }
    while (from < to)
        *repair->uses.items[from++] = blob;
}

/* Changes the points in memory only. */
static enum status check_part(struct repair *repair, uint64_t parts, struct error *error)
{
    const struct backup_addition *addition = repair->addition;
    struct buffer bytes = {0};
    enum status status = STATUS_OK;
    for (size_t from = 0, to; from < repair->uses.count && status == STATUS_OK; from = to) {
        const struct packed_blob *packed = repair->uses.items[from];
        to = blob_uses_next(&repair->uses, from);
        if (packed->checksum % parts != repair->newest->number % parts || !needs_checking(repair, packed))
            continue;
        addition->progress(addition->context, "checking the older points", from, repair->uses.count);
        struct blob blob;
        status = backup_read_blob(repair->backup, packed, &bytes, &blob, error);
        if (status == STATUS_DAMAGED) {
            replace_blob(repair, from, to);
            status = STATUS_OK;
        }
    }
    buffer_free(&bytes);
    return status;
}

static bool has_lost_any(const struct packed_blobs *list, size_t from)
{
    for (size_t i = from; i < list->count; i++)
        if (list->items[i].pack == NO_PACK)
            return true;
    return false;
}

static bool restores_from(const struct backup_point *point, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        if (packed_blobs_find(&point->chunks, snapshot->chunks[i].id)->pack == NO_PACK)
            return false;
    return !has_lost_any(&point->log, backup_point_first_run(point, snapshot));
}

static void warn(const struct repair *repair, uint64_t number, const char *what)
{
    char *text = text_format("point %" PRIu64 " %s. What is left of it is kept as %s/%s until it is pruned",
                             number, what, repair->backup->folder.path, name_of_damaged_point(number).text);
    repair->addition->warn(repair->addition->context, text);
    memory_free(text);
}

static enum status remove_point(const struct repair *repair, uint64_t number, struct error *error)
{
    struct backup *backup = repair->backup;
    enum status status = backup_set_aside(backup, number, error);
    if (status != STATUS_OK)
        return status;
    folder_remove(&backup->folder, name_of_point(number).text);
    warn(repair, number, "is damaged, and cannot be restored");
    return folder_sync(&backup->folder, error);
}

static enum status rewrite_point(const struct repair *repair, struct backup_point *point, struct error *error)
{
    if (!has_lost_any(&point->chunks, 0) && !has_lost_any(&point->log, 0))
        return repair->replaced > 0 ? backup_write_point(repair->backup, point, error) : STATUS_OK;
    size_t index = 0;
    while (index < point->snapshots.count && !restores_from(point, &point->snapshots.items[index]))
        index++;
    if (index == point->snapshots.count)
        return remove_point(repair, point->number, error);
    enum status status = backup_set_aside(repair->backup, point->number, error);
    if (status != STATUS_OK)
        return status;
    backup_point_narrow(point, index);
    warn(repair, point->number, "is damaged. It still has its data, but may have less history");
    return backup_write_point(repair->backup, point, error);
}

static bool was_set_aside(const struct backup *backup, uint64_t number)
{
    for (size_t i = 0; i < backup->aside_count; i++)
        if (backup->asides[i].number == number)
            return true;
    return false;
}

/* A number that no sound point has is that of a damaged file, or of one that went on an earlier run. */
static enum status rewrite_points(const struct repair *repair, struct error *error)
{
    struct backup *backup = repair->backup;
    struct backup_point *point = backup->points;
    enum status status = STATUS_OK;
    for (uint64_t number = backup->catalog.first_point;
         number < repair->newest->number && status == STATUS_OK; number++) {
        if (point->number == number)
            status = rewrite_point(repair, point++, error);
        else if (!was_set_aside(backup, number))
            status = remove_point(repair, number, error);
        else
            folder_remove(&backup->folder, name_of_point(number).text);
    }
    return status;
}

enum status backup_repair(struct backup *backup, const struct backup_addition *addition, struct error *error)
{
    struct repair repair = {backup, addition, backup_newest(backup),
                            .uses = blob_uses_of(backup->points, backup->point_count - 1)};
    uint64_t parts = count_parts(&repair);
    enum status status = check_part(&repair, parts, error);
    if (status == STATUS_OK && parts > 1 && repair.replaced + repair.lost > 0) {
        blob_uses_sort(&repair.uses);
        status = check_part(&repair, 1, error);
    }
    memory_free(repair.uses.items);
    if (status == STATUS_OK)
        status = rewrite_points(&repair, error);
    if (status == STATUS_OK && repair.replaced > 0)
        addition->warn(addition->context,
                       "the older points had damaged chunks, which were replaced by sound copies");
    return status;
}
