/* create: adds a point to a backup, or makes a backup with its first point. */
#include "tools/backup/verbs.h"

#include "base/memory.h"
#include "storage/backup/backup_repair.h"
#include "tools/common/time_text.h"

#include <inttypes.h>

enum {
    TRY_LIMIT = 3
};

struct creation {
    const struct cli_call *call;
    const char *path;
    struct tool_source source;
    struct output first; /* if there is no backup yet */
    struct backup backup;
    uint64_t added;
};

static void warn(void *progress, const char *text)
{
    progress_clear(progress);
    cli_note("warning: %s", text);
}

/* A restore takes the newest point and a prune drops the oldest, so a wrong SOURCE must not slip in. */
static enum status check_store(const struct creation *creation, const struct history_range *range,
                               struct error *error)
{
    const struct backup *backup = &creation->backup;
    if (backup->point_count == 0 || creation->call->values[OPTION_NEW_STORE] ||
        store_id_equal(backup->points[backup->point_count - 1].identity.id, range->identity.id))
        return STATUS_OK;
    return error_set(
        error, STATUS_INVALID,
        "%s is a backup of another store than %s. If this one has taken that one's place, as after "
        "a restore, add --new-store once; otherwise give it a backup of its own",
        creation->path, creation->source.path);
}

static enum status add_point(struct creation *creation, struct tool_source *source, struct error *error)
{
    if (source->kind == TOOL_SOURCE_BACKUP && !backup_newest(&source->backup))
        return error_set(error, STATUS_DAMAGED, "%s", source->backup.damage.text);
    struct backup_addition addition = {.range = &source->ranges[source->range_count - 1],
                                       .with_history = !creation->call->values[OPTION_NO_HISTORY],
                                       .progress = progress_report,
                                       .warn = warn,
                                       .context = &source->progress};
    if (creation->backup.damaged)
        warn(&source->progress, creation->backup.damage.text);
    enum status status = check_store(creation, addition.range, error);
    if (status == STATUS_OK)
        status = backup_add(&creation->backup, &addition, &creation->added, error);
    if (status == STATUS_OK && (status = backup_repair(&creation->backup, &addition, error)) != STATUS_OK)
        status = error_wrap(error, status, "the point was added, but the older ones could not be checked");
    progress_clear(&source->progress);
    return status;
}

static uint64_t oldest_snapshot(const struct tool_source *source)
{
    return source->directory.snapshots.items[0].number;
}

/* A server whose disk is short removes history from under its readers, to whom that looks like damage. */
static enum status add_directory_point(struct creation *creation, struct error *error)
{
    struct tool_source *source = &creation->source;
    const char *path = source->path;
    for (int tries = 0; tries < TRY_LIMIT; tries++) {
        uint64_t oldest = oldest_snapshot(source);
        enum status status = add_point(creation, source, error);
        if (status != STATUS_DAMAGED)
            return status;
        struct error ignored;
        tool_source_close(source);
        if (tool_source_open(source, path, &ignored) != STATUS_OK || source->kind != TOOL_SOURCE_DIRECTORY ||
            oldest_snapshot(source) == oldest)
            return status;
    }
    return error_set(
        error, STATUS_BUSY,
        "the disk of %s is short of space, so its server removed what was being copied, %d times "
        "in a row. Free some of that disk, or try again when less is being written",
        path, TRY_LIMIT);
}

/* Its data becomes a store first, which is never committed. */
static enum status add_rdb_point(struct creation *creation, struct error *error)
{
    struct source_choice choice = {MOMENT_LATEST,
                                   .skip_foreign = creation->call->values[OPTION_SKIP_UNSUPPORTED] != NULL};
    struct loaded loaded;
    enum status status = tool_source_load(&creation->source, choice, &loaded, error);
    if (status != STATUS_OK)
        return status;
    char *path = folder_path(&creation->backup.folder, "import");
    struct output scratch;
    struct tool_source converted = {0};
    status = output_open_directory(&scratch, path, error);
    if (status == STATUS_OK)
        status = engine_write_store(loaded.engine, NULL, scratch.staging, 0, error);
    engine_destroy(loaded.engine);
    if (status == STATUS_OK)
        status = tool_source_open(&converted, scratch.staging, error);
    if (status == STATUS_OK)
        status = add_point(creation, &converted, error);
    tool_source_close(&converted);
    output_close(&scratch);
    memory_free(path);
    return status;
}

static enum status open_backup(struct creation *creation, struct error *error)
{
    enum status status = output_check_name(creation->path, error);
    if (status != STATUS_OK)
        return status;
    if (backup_is_at(NULL, creation->path))
        return backup_open(&creation->backup, NULL, creation->path, BACKUP_ADD, error);
    status = output_open_directory(&creation->first, creation->path, error);
    backup_begin(&creation->backup, NULL, creation->first.staging);
    return status == STATUS_INVALID ? error_wrap(error, status, "BACKUP must be a backup, or new") : status;
}

static void report(const struct creation *creation)
{
    const struct backup_point *point = backup_newest(&creation->backup);
    if (creation->backup.point_count > 1 && point->line != point[-1].line)
        cli_note("the source does not go on from point %" PRIu64
                 ", so it was restored, replaced or failed over; "
                 "the older points are kept as they are",
                 point[-1].number);
    if (creation->source.is_replica)
        cli_note("the source is a replica, so the point ends with its last write. Its primary may have later "
                 "ones");
    printf("%s: point %" PRIu64 " holds every write up to LSN %" PRIu64 ", %s. Added %s.\n", creation->path,
           point->number, point->last_lsn, time_format(point->time_us).text, cli_size(creation->added).text);
}

enum exit_code run_create(const struct cli_call *call)
{
    struct creation creation = {.call = call, .path = call->operands[1]};
    struct error error;
    /* The backup is locked first, so that points are in the order in which their source was opened. */
    enum status status = open_backup(&creation, &error);
    if (status == STATUS_OK)
        status = tool_source_open(&creation.source, call->operands[0], &error);
    if (status == STATUS_OK)
        status = creation.source.kind == TOOL_SOURCE_RDB ? add_rdb_point(&creation, &error)
                 : creation.source.kind == TOOL_SOURCE_DIRECTORY
                     ? add_directory_point(&creation, &error)
                     : add_point(&creation, &creation.source, &error);
    if (status == STATUS_OK && creation.first.staging)
        status = output_commit_directory(&creation.first, NAME_CATALOG, &error);
    if (status == STATUS_OK)
        report(&creation);
    tool_source_close(&creation.source);
    backup_close(&creation.backup);
    output_close(&creation.first);
    return cli_finish(status, &error);
}
