#include "storage/backup_prune.h"

#include "base/memory.h"
#include "base/require.h"
#include "storage/log_files.h"
#include "storage/pack_writer.h"

#include <stdlib.h>

enum {
    /* A pack is rewritten once more than one part in this many is unused. */
    TOLERATED_WASTE = 8
};

/* Every use of a blob by a point that stays, by pack and offset. */
struct uses {
    struct packed_blob **items;
    size_t count;
    size_t capacity;
};

static int compare_places(const void *left, const void *right)
{
    const struct packed_blob *a = *(struct packed_blob *const *)left,
                             *b = *(struct packed_blob *const *)right;
    if (a->pack != b->pack)
        return a->pack < b->pack ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void add_uses(struct uses *uses, const struct packed_blobs *list)
{
    uses->items =
        memory_grow(uses->items, &uses->capacity, uses->count + list->count + 1, sizeof *uses->items);
    for (size_t i = 0; i < list->count; i++)
        uses->items[uses->count++] = &list->items[i];
}

static void sort_uses(struct uses *uses)
{
    REQUIRE(uses->items);
    qsort(uses->items, uses->count, sizeof *uses->items, compare_places);
}

/* Past the uses of the same blob. */
static size_t next_blob(const struct uses *uses, size_t index)
{
    size_t next = index + 1;
    while (next < uses->count && compare_places(&uses->items[index], &uses->items[next]) == 0)
        next++;
    return next;
}

static enum status check_uses(const struct backup *backup, const struct uses *uses, struct error *error)
{
    struct buffer bytes = {0};
    struct blob blob;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < uses->count && status == STATUS_OK; i = next_blob(uses, i))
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

static enum status move_blobs(struct pack_writer *writer, const struct uses *uses, size_t from, size_t to,
                              struct error *error)
{
    struct buffer bytes = {0};
    enum status status = STATUS_OK;
    while (from < to && status == STATUS_OK) {
        size_t next = next_blob(uses, from);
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

/* Changes the points in memory only. */
static enum status repack(struct pack_writer *writer, struct uses *uses, struct error *error)
{
    enum status status = STATUS_OK;
    for (size_t from = 0, to = 0; from < uses->count && status == STATUS_OK; from = to) {
        uint64_t pack = uses->items[from]->pack, used = 0;
        for (; to < uses->count && uses->items[to]->pack == pack; to = next_blob(uses, to))
            used += uses->items[to]->size;
        uint64_t size = pack_size(writer->backup, pack);
        if (used < size - size / TOLERATED_WASTE)
            status = move_blobs(writer, uses, from, to, error);
    }
    sort_uses(uses);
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
    uint64_t pack = name_parse_pack(name), point = name_parse_point(name);
    if (pack)
        log_files_add(&sweep->packs,
                      (struct log_file){.number = pack, .size = pack_size(sweep->backup, pack)});
    if (point)
        log_files_add(&sweep->points, (struct log_file){.number = point});
}

static int compare_pack(const void *number, const void *use)
{
    return chunk_id_compare(number, &(*(struct packed_blob *const *)use)->pack);
}

/* Removes the files that nothing refers to, and measures the packs. */
static enum status sweep_files(const struct backup *backup, const struct uses *uses, uint64_t *size_before,
                               uint64_t *size_after, struct error *error)
{
    const struct folder *folder = &backup->folder;
    struct sweep sweep = {.backup = backup};
    enum status status = folder_list(folder, note_file, &sweep, error);
    for (size_t i = 0; i < sweep.points.count; i++) {
        uint64_t number = sweep.points.items[i].number;
        if (number < backup->catalog.first_point || number >= backup->catalog.next_point)
            folder_remove(folder, name_of_point(number).text);
    }
    *size_after = *size_before = log_files_size(&sweep.packs);
    for (size_t i = 0; i < sweep.packs.count; i++) {
        const struct log_file *pack = &sweep.packs.items[i];
        if (!bsearch(&pack->number, uses->items, uses->count, sizeof *uses->items, compare_pack) &&
            folder_remove(folder, name_of_pack(pack->number).text))
            *size_after -= pack->size;
    }
    log_files_free(&sweep.packs);
    log_files_free(&sweep.points);
    return status == STATUS_OK ? folder_sync(folder, error) : status;
}

/* Whole packs go first, so that a full disk has room for the new one. */
static enum status shrink(struct backup *backup, struct backup_point *kept, uint64_t count, struct uses *uses,
                          struct pruning *pruning, struct error *error)
{
    struct pack_writer writer = {.backup = backup, .number = backup->catalog.next_pack++};
    uint64_t size_between;
    backup->catalog.first_point = kept->number;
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
    uint64_t total = backup->catalog.next_point - backup->catalog.first_point;
    keep = MIN(keep, total);
    *pruning = (struct pruning){.points_removed = total - keep};
    if (keep > backup->point_count ||
        backup->points[backup->point_count - keep].number != backup->catalog.next_point - keep)
        return error_set(error, STATUS_DAMAGED,
                         "nothing was removed, as a point that would stay is damaged: %s",
                         backup->damage.text);
    struct backup_point *kept = &backup->points[backup->point_count - keep];
    if (kept->continues)
        backup_point_narrow(kept);
    struct uses uses = {0};
    for (size_t i = 0; i < keep; i++) {
        add_uses(&uses, &kept[i].chunks);
        add_uses(&uses, &kept[i].log);
    }
    sort_uses(&uses);
    enum status status = check_uses(backup, &uses, error);
    if (status == STATUS_OK)
        status = shrink(backup, kept, keep, &uses, pruning, error);
    else
        status = error_wrap(error, status, "nothing was removed, as a point that would stay is damaged");
    memory_free(uses.items);
    return status;
}
