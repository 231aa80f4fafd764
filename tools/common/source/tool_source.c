#include "tools/common/source/tool_source.h"

#include "base/memory.h"
#include "engine/replica/role.h"
#include "tools/common/cli.h"
#include "tools/common/output.h"
#include "tools/common/source/log_stream_internal.h"
#include "tools/common/time_text.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    RANGES_SHOWN = 8,
    RECORDS_PER_PROGRESS = 1024,
};

static enum status open_backup(struct tool_source *source, struct error *error)
{
    struct backup *backup = &source->backup;
    source->kind = TOOL_SOURCE_BACKUP;
    enum status status = backup_open(backup, NULL, source->path, BACKUP_READ, error);
    source->ranges = memory_zeroed(backup->point_count + 1, sizeof *source->ranges);
    for (size_t i = 0; i < backup->point_count; i++)
        source->ranges[source->range_count++] = history_range_of_point(backup, &backup->points[i]);
    if (status == STATUS_OK && backup->point_count == 0)
        return error_set(error, STATUS_DAMAGED, "%s", backup->damage.text);
    return status;
}

static enum status open_redis_files(struct tool_source *source, struct error *error)
{
    source->kind = TOOL_SOURCE_RDB;
    enum status status = redis_files_open(&source->redis, source->path, error);
    if (status == STATUS_NOT_FOUND)
        return error_set(
            error, status,
            "%s is neither a Venn data directory nor a backup, and holds no RDB or append-only file",
            source->path);
    return status;
}

static enum status open_directory(struct tool_source *source, struct error *error)
{
    int64_t opened_us = system_clock.wall_us(&system_clock);
    enum status status = source_open(&source->directory, NULL, source->path, error);
    if (status == STATUS_NOT_FOUND)
        return open_redis_files(source, error);
    if (status != STATUS_OK)
        return status;
    const struct source *directory = &source->directory;
    struct role role;
    status = role_decode(slice_of(directory->control.note, directory->control.note_size), &role, error);
    if (status != STATUS_OK)
        return error_wrap(error, status, "%s", source->path);
    source->is_replica = role_is_replica(&role);
    source->ranges = memory_allocate(sizeof *source->ranges);
    source->ranges[source->range_count++] =
        history_range_of_source(directory, source->is_replica ? source_last_time_us(directory) : opened_us);
    return STATUS_OK;
}

enum status tool_source_open(struct tool_source *source, const char *path, struct error *error)
{
    path = is_standard_stream(path) ? "/dev/stdin" : path;
    *source = (struct tool_source){.path = path};
    struct stat facts;
    if (stat(path, &facts) != 0)
        return error_system(error, errno, "cannot open %s", path);
    if (S_ISDIR(facts.st_mode))
        return backup_is_at(NULL, path) ? open_backup(source, error) : open_directory(source, error);
    return open_redis_files(source, error);
}

enum status tool_source_open_log(struct tool_source *source, const char *path, const char *base_path,
                                 struct error *error)
{
    struct folder folder = folder_at(NULL, path);
    if (!tail_is_at(&folder))
        return tool_source_open(source, path, error);
    *source = (struct tool_source){path, TOOL_SOURCE_TAIL, .base_path = base_path};
    enum status status = tail_source_open(&source->tail, folder, error);
    source->ranges = memory_allocate(sizeof *source->ranges);
    source->ranges[source->range_count++] =
        history_range_of_tail(&source->tail, system_clock.wall_us(&system_clock));
    return status;
}

void tool_source_close(struct tool_source *source)
{
    progress_clear(&source->progress);
    redis_files_close(&source->redis);
    memory_free(source->ranges);
    backup_close(&source->backup);
    source_close(&source->directory);
    *source = (struct tool_source){0};
}

bool tool_source_parse_choice(const char *until, const char *until_lsn, const char *point,
                              struct source_choice *choice)
{
    *choice = TOOL_SOURCE_LATEST;
    if (until && until_lsn) {
        cli_misuse("give a time or an LSN, not both");
        return false;
    }
    if (!cli_number("--until-lsn", until_lsn, 0, &choice->until.lsn) ||
        !cli_number("--point", point, 1, &choice->point))
        return false;
    if (!until)
        return true;
    struct parsed_time parsed;
    struct error error;
    if (time_parse(until, system_clock.wall_us(&system_clock), &parsed, &error) != STATUS_OK) {
        cli_misuse("%s", error.text);
        return false;
    }
    choice->until.time_us = parsed.time_us;
    cli_note("%s is %s%s", cli_quote(slice_of_text(until)).text, time_format(parsed.time_us).text,
             parsed.assumed_local ? " (it names no zone, so it was read as local time)" : "");
    return true;
}

static bool asks_lsn(struct source_choice choice)
{
    return choice.until.lsn != UINT64_MAX;
}

static bool asks_time(struct source_choice choice)
{
    return choice.until.time_us != INT64_MAX;
}

/* Whether a directory's log reaches an LSN is known only once it was read. */
static bool history_range_holds(const struct history_range *range, struct source_choice choice)
{
    struct moment first = history_range_first(range);
    return (!choice.point || range->point->number == choice.point) &&
           !moment_excludes(choice.until, first.lsn, first.time_us) &&
           (!asks_lsn(choice) || range->source || choice.until.lsn <= range->last.lsn) &&
           (!asks_time(choice) || choice.until.time_us <= range->last.time_us);
}

/* Points that continue one another make one range. The newest ranges come first. */
static enum status refuse_moment(const struct tool_source *source, struct error *error)
{
    struct buffer ranges = {0};
    size_t end = source->range_count;
    for (unsigned shown = 0; end > 0 && shown < RANGES_SHOWN; shown++) {
        const struct history_range *last = &source->ranges[--end], *first = last;
        while (end > 0 && first->point->continues && first[-1].point->number + 1 == first->point->number)
            first = &source->ranges[--end];
        buffer_printf(&ranges, "\n  LSN %" PRIu64 " to %" PRIu64 ", %s to %s", history_range_first(first).lsn,
                      last->last.lsn, time_format(history_range_first(first).time_us).text,
                      time_format(last->last.time_us).text);
        if (last->point)
            buffer_printf(&ranges, ", points %" PRIu64 " to %" PRIu64, first->point->number,
                          last->point->number);
    }
    enum status status =
        error_set(error, STATUS_NOT_FOUND, "that point is outside the history of %s, which holds:%s%s%s%s",
                  source->path, (const char *)ranges.data, end > 0 ? "\n  and older ones" : "",
                  source->backup.damaged ? "\n  and points that are damaged" : "",
                  source->is_replica ? "\nIt is a replica, so its primary may have had later writes" : "");
    buffer_free(&ranges);
    return status;
}

/* Of the points that hold a moment, the oldest was taken nearest to it, before the source could be
 * replaced. */
static enum status choose_history_range(const struct tool_source *source, struct source_choice choice,
                                        const struct history_range **chosen, struct error *error)
{
    if (choice.point && source->kind != TOOL_SOURCE_BACKUP)
        return error_set(error, STATUS_INVALID, "%s is not a backup, so it has no points", source->path);
    bool latest = !choice.point && !asks_lsn(choice) && !asks_time(choice);
    if (source->kind == TOOL_SOURCE_RDB)
        return latest ? STATUS_OK
                      : error_set(error, STATUS_INVALID, "%s is Redis's data, which has no history",
                                  source->path);
    if (latest) {
        *chosen = &source->ranges[source->range_count - 1];
        if (source->kind == TOOL_SOURCE_BACKUP && !backup_newest(&source->backup))
            return error_set(error, STATUS_DAMAGED, "%s. --point chooses an older point",
                             source->backup.damage.text);
        return STATUS_OK;
    }
    *chosen = NULL;
    for (const struct history_range *range = source->ranges; range < source->ranges + source->range_count;
         range++) {
        if (!history_range_holds(range, choice))
            continue;
        if (!*chosen)
            *chosen = range;
        else if (asks_lsn(choice) && range->point->line != (*chosen)->point->line)
            return error_set(error, STATUS_INVALID,
                             "the source was replaced between points %" PRIu64 " and %" PRIu64
                             ", and each has an LSN %" PRIu64 " of its own. Choose with --point",
                             (*chosen)->point->number, range->point->number, choice.until.lsn);
    }
    return *chosen ? STATUS_OK : refuse_moment(source, error);
}

static enum status load_history_range(struct tool_source *source, struct source_choice choice,
                                      struct loaded *loaded, struct error *error)
{
    struct store_consumer consumer = engine_consumer(loaded->engine);
    struct replay replay;
    enum status status = history_range_replay(loaded->range, choice.until, &consumer, &replay, error);
    memory_free(replay.facts);
    progress_clear(&source->progress);
    if (status != STATUS_OK)
        return status;
    loaded->snapshot = replay.snapshot;
    loaded->reached = replay.reached;
    if (replay.healed)
        cli_note("warning: %s. An older snapshot and the log stood in, and nothing is lost",
                 replay.damage.text);
    return asks_lsn(choice) && replay.reached.lsn < choice.until.lsn ? refuse_moment(source, error)
                                                                     : STATUS_OK;
}

struct engine *tool_source_create_engine(struct progress *progress)
{
    return engine_create(&(struct engine_options){
        .settings = engine_default_settings(), .progress = progress_report, .progress_context = progress});
}

void tool_source_leave_engine(struct engine *engine)
{
    if (memory_is_sanitized())
        engine_destroy(engine);
}

enum status tool_source_load(struct tool_source *source, struct source_choice choice, struct loaded *loaded,
                             struct error *error)
{
    *loaded = (struct loaded){0};
    enum status status = choose_history_range(source, choice, &loaded->range, error);
    if (status != STATUS_OK)
        return status;
    loaded->engine = tool_source_create_engine(&source->progress);
    struct redis_load_options of_redis = {choice.skip_foreign, .progress = &source->progress};
    status = loaded->range ? load_history_range(source, choice, loaded, error)
                           : redis_load(&source->redis, loaded->engine, of_redis, &loaded->rdb, error);
    progress_clear(&source->progress);
    if (status != STATUS_OK) {
        engine_destroy(loaded->engine);
        loaded->engine = NULL;
    }
    return status;
}

struct log_visit {
    struct moment until;
    record_visitor *visit;
    void *context;
    uint64_t seen_lsn;
};

static enum status visit_history_range(struct tool_source *source, const struct history_range *range,
                                       struct log_visit *visit, struct error *error)
{
    struct history_range_reader reader;
    struct log_record record;
    enum status status = history_range_reader_open(&reader, range, range->snapshots->items, error);
    struct log_stream *stream = status == STATUS_OK ? log_stream_create(&reader, source->path) : NULL;
    while (status == STATUS_OK) {
        status = log_stream_next(stream, &record, error);
        if (status == STATUS_NOT_FOUND ||
            (status == STATUS_OK && moment_excludes(visit->until, record.lsn, record.time_us))) {
            status = STATUS_OK;
            break;
        }
        if (status != STATUS_OK || record.lsn <= visit->seen_lsn)
            continue;
        if (record.lsn % RECORDS_PER_PROGRESS == 0)
            progress_report(&source->progress, "reading the log", record.lsn - history_range_first(range).lsn,
                            MAX(range->last.lsn, record.lsn) - history_range_first(range).lsn);
        visit->seen_lsn = record.lsn;
        status = visit->visit(visit->context, &record, error);
    }
    if (stream)
        log_stream_destroy(stream);
    history_range_reader_close(&reader);
    return status;
}

enum status tool_source_visit_log(struct tool_source *source, struct source_choice choice,
                                  record_visitor *visit, void *context, struct error *error)
{
    const struct history_range *last = NULL;
    enum status status = choose_history_range(source, choice, &last, error);
    struct log_visit state = {MOMENT_LATEST, visit, context, 0};
    for (const struct history_range *range = source->ranges; status == STATUS_OK && last && range <= last;
         range++) {
        if (range > source->ranges && range->point->line != range[-1].point->line)
            state.seen_lsn = 0;
        if (range == last)
            state.until = choice.until;
        status = visit_history_range(source, range, &state, error);
    }
    progress_clear(&source->progress);
    return status;
}

static enum status verify_directory(const struct source *source, struct error *error)
{
    const struct snapshot_list *snapshots = &source->snapshots;
    if (source->index.damaged)
        return error_set(error, STATUS_DAMAGED, "%s", source->index.damage.text);
    if (snapshots->items[snapshots->count - 1].number < source->control.snapshot)
        return error_set(error, STATUS_DAMAGED, "%s/%s is missing, or lacks snapshot %" PRIu64,
                         source->folder.path, name_of_snapshots(source->control.identity.file_set).text,
                         source->control.snapshot);
    return STATUS_OK;
}

enum status tool_source_verify(struct tool_source *source, struct error *error)
{
    enum status status = STATUS_OK;
    if (source->kind == TOOL_SOURCE_RDB) {
        struct loaded loaded;
        status = tool_source_load(source, (struct source_choice){MOMENT_LATEST, .skip_foreign = true},
                                  &loaded, error);
        if (status == STATUS_OK)
            engine_destroy(loaded.engine);
    } else if (source->kind == TOOL_SOURCE_DIRECTORY) {
        status = verify_directory(&source->directory, error);
    } else if (source->backup.damaged) {
        status = error_set(error, STATUS_DAMAGED, "%s", source->backup.damage.text);
    }
    for (size_t i = 0; i < source->range_count && status == STATUS_OK; i++)
        status = history_range_verify(&source->ranges[i], i > 0 ? source->ranges[i - 1].point : NULL,
                                      progress_report, &source->progress, error);
    progress_clear(&source->progress);
    return status;
}
