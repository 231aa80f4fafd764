#include "tools/common/tool_source.h"

#include "base/memory.h"
#include "engine/replica/role.h"
#include "tools/common/cli.h"
#include "tools/common/output.h"
#include "tools/common/time_text.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    RANGES_SHOWN = 8,
    RECORDS_PER_PROGRESS = 1024,
};

static enum status open_backup(struct tool_source *tool_source, struct error *error)
{
    struct backup *backup = &tool_source->backup;
    tool_source->kind = TOOL_SOURCE_BACKUP;
    enum status status = backup_open(backup, tool_source->path, BACKUP_READ, error);
    tool_source->ranges = memory_zeroed(backup->point_count + 1, sizeof *tool_source->ranges);
    for (size_t i = 0; i < backup->point_count; i++)
        tool_source->ranges[tool_source->range_count++] = history_range_of_point(backup, &backup->points[i]);
    if (status == STATUS_OK && backup->point_count == 0)
        return error_set(error, STATUS_DAMAGED, "%s", backup->damage.text);
    return status;
}

static enum status open_redis_files(struct tool_source *tool_source, struct error *error)
{
    tool_source->kind = TOOL_SOURCE_RDB;
    enum status status = redis_files_open(&tool_source->redis, tool_source->path, error);
    if (status == STATUS_NOT_FOUND)
        return error_set(
            error, status,
            "%s is neither a Venn data directory nor a backup, and holds no RDB or append-only file",
            tool_source->path);
    return status;
}

static enum status open_directory(struct tool_source *tool_source, struct error *error)
{
    int64_t opened_us = system_clock.wall_us(&system_clock);
    enum status status = source_open(&tool_source->source, NULL, tool_source->path, error);
    if (status == STATUS_NOT_FOUND)
        return open_redis_files(tool_source, error);
    if (status != STATUS_OK)
        return status;
    const struct source *source = &tool_source->source;
    struct role role;
    status = role_decode(slice_of(source->control.note, source->control.note_size), &role, error);
    if (status != STATUS_OK)
        return error_wrap(error, status, "%s", tool_source->path);
    tool_source->is_replica = role_is_replica(&role);
    tool_source->ranges = memory_allocate(sizeof *tool_source->ranges);
    tool_source->ranges[tool_source->range_count++] =
        history_range_of_source(source, tool_source->is_replica ? source_last_time_us(source) : opened_us);
    return STATUS_OK;
}

enum status tool_source_open(struct tool_source *tool_source, const char *path, struct error *error)
{
    path = is_standard_stream(path) ? "/dev/stdin" : path;
    *tool_source = (struct tool_source){.path = path};
    struct stat facts;
    if (stat(path, &facts) != 0)
        return error_system(error, errno, "cannot open %s", path);
    if (S_ISDIR(facts.st_mode))
        return backup_is_at(path) ? open_backup(tool_source, error) : open_directory(tool_source, error);
    return open_redis_files(tool_source, error);
}

void tool_source_close(struct tool_source *tool_source)
{
    progress_clear(&tool_source->progress);
    redis_files_close(&tool_source->redis);
    memory_free(tool_source->ranges);
    backup_close(&tool_source->backup);
    source_close(&tool_source->source);
    *tool_source = (struct tool_source){0};
}

bool tool_source_parse_request(const char *until, const char *until_lsn, const char *point,
                               struct tool_source_request *request)
{
    *request = TOOL_SOURCE_LATEST;
    if (until && until_lsn) {
        cli_misuse("give a time or an LSN, not both");
        return false;
    }
    if (!cli_number("--until-lsn", until_lsn, 0, &request->until.lsn) ||
        !cli_number("--point", point, 1, &request->point))
        return false;
    if (!until)
        return true;
    struct parsed_time parsed;
    struct error error;
    if (time_parse(until, system_clock.wall_us(&system_clock), &parsed, &error) != STATUS_OK) {
        cli_misuse("%s", error.text);
        return false;
    }
    request->until.time_us = parsed.time_us;
    cli_note("%s is %s%s", cli_quote(slice_of_text(until)).text, time_format(parsed.time_us).text,
             parsed.assumed_local ? " (it names no zone, so it was read as local time)" : "");
    return true;
}

static bool asks_lsn(struct tool_source_request request)
{
    return request.until.lsn != UINT64_MAX;
}

static bool asks_time(struct tool_source_request request)
{
    return request.until.time_us != INT64_MAX;
}

/* Whether a directory's log reaches an LSN is known only once it was read. */
static bool history_range_holds(const struct history_range *range, struct tool_source_request request)
{
    struct moment first = history_range_first(range);
    return (!request.point || range->point->number == request.point) &&
           !moment_excludes(request.until, first.lsn, first.time_us) &&
           (!asks_lsn(request) || range->source || request.until.lsn <= range->last.lsn) &&
           (!asks_time(request) || request.until.time_us <= range->last.time_us);
}

/* Points that continue one another make one range. The newest ranges come first. */
static enum status refuse_moment(const struct tool_source *tool_source, struct error *error)
{
    struct buffer ranges = {0};
    size_t end = tool_source->range_count;
    for (unsigned shown = 0; end > 0 && shown < RANGES_SHOWN; shown++) {
        const struct history_range *last = &tool_source->ranges[--end], *first = last;
        while (end > 0 && first->point->continues && first[-1].point->number + 1 == first->point->number)
            first = &tool_source->ranges[--end];
        buffer_printf(&ranges, "\n  LSN %" PRIu64 " to %" PRIu64 ", %s to %s", history_range_first(first).lsn,
                      last->last.lsn, time_format(history_range_first(first).time_us).text,
                      time_format(last->last.time_us).text);
        if (last->point)
            buffer_printf(&ranges, ", points %" PRIu64 " to %" PRIu64, first->point->number,
                          last->point->number);
    }
    enum status status = error_set(
        error, STATUS_NOT_FOUND, "that point is outside the history of %s, which holds:%s%s%s%s",
        tool_source->path, (const char *)ranges.data, end > 0 ? "\n  and older ones" : "",
        tool_source->backup.damaged ? "\n  and points that are damaged" : "",
        tool_source->is_replica ? "\nIt is a replica, so its primary may have had later writes" : "");
    buffer_free(&ranges);
    return status;
}

/* Of the points that hold a moment, the oldest was taken nearest to it, before the source could be
 * replaced. */
static enum status choose_history_range(const struct tool_source *tool_source,
                                        struct tool_source_request request,
                                        const struct history_range **chosen, struct error *error)
{
    if (request.point && tool_source->kind != TOOL_SOURCE_BACKUP)
        return error_set(error, STATUS_INVALID, "%s is not a backup, so it has no points", tool_source->path);
    bool latest = !request.point && !asks_lsn(request) && !asks_time(request);
    if (tool_source->kind == TOOL_SOURCE_RDB)
        return latest ? STATUS_OK
                      : error_set(error, STATUS_INVALID, "%s is Redis's data, which has no history",
                                  tool_source->path);
    if (latest) {
        *chosen = &tool_source->ranges[tool_source->range_count - 1];
        if (tool_source->kind == TOOL_SOURCE_BACKUP && !backup_newest(&tool_source->backup))
            return error_set(error, STATUS_DAMAGED, "%s. --point chooses an older point",
                             tool_source->backup.damage.text);
        return STATUS_OK;
    }
    *chosen = NULL;
    for (const struct history_range *range = tool_source->ranges;
         range < tool_source->ranges + tool_source->range_count; range++) {
        if (!history_range_holds(range, request))
            continue;
        if (!*chosen)
            *chosen = range;
        else if (asks_lsn(request) && range->point->line != (*chosen)->point->line)
            return error_set(error, STATUS_INVALID,
                             "the source was replaced between points %" PRIu64 " and %" PRIu64
                             ", and each has an LSN %" PRIu64 " of its own. Choose with --point",
                             (*chosen)->point->number, range->point->number, request.until.lsn);
    }
    return *chosen ? STATUS_OK : refuse_moment(tool_source, error);
}

static enum status load_history_range(struct tool_source *tool_source, struct tool_source_request request,
                                      struct loaded *loaded, struct error *error)
{
    struct store_consumer consumer = engine_consumer(loaded->engine);
    struct replay replay;
    enum status status = history_range_replay(loaded->range, request.until, &consumer, &replay, error);
    memory_free(replay.facts);
    progress_clear(&tool_source->progress);
    if (status != STATUS_OK)
        return status;
    loaded->generation = replay.generation;
    loaded->reached = replay.reached;
    if (replay.healed)
        cli_note("warning: %s. An older snapshot and the log stood in, and nothing is lost",
                 replay.damage.text);
    return asks_lsn(request) && replay.reached.lsn < request.until.lsn ? refuse_moment(tool_source, error)
                                                                       : STATUS_OK;
}

struct engine *tool_source_create_engine(struct progress *progress)
{
    return engine_create(&(struct engine_options){
        .settings = engine_default_settings(), .progress = progress_report, .progress_context = progress});
}

enum status tool_source_load(struct tool_source *tool_source, struct tool_source_request request,
                             struct loaded *loaded, struct error *error)
{
    *loaded = (struct loaded){0};
    enum status status = choose_history_range(tool_source, request, &loaded->range, error);
    if (status != STATUS_OK)
        return status;
    loaded->engine = tool_source_create_engine(&tool_source->progress);
    struct redis_request of_redis = {request.skip_foreign, .progress = &tool_source->progress};
    status = loaded->range ? load_history_range(tool_source, request, loaded, error)
                           : redis_load(&tool_source->redis, loaded->engine, of_redis, &loaded->rdb, error);
    progress_clear(&tool_source->progress);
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

static enum status visit_history_range(struct tool_source *tool_source, const struct history_range *range,
                                       struct log_visit *visit, struct error *error)
{
    struct history_range_reader reader;
    struct log_record record;
    enum status status = history_range_reader_open(&reader, range, range->generations->items, error);
    while (status == STATUS_OK) {
        status = history_range_reader_next(&reader, &record, error);
        if (status == STATUS_NOT_FOUND ||
            (status == STATUS_OK && moment_excludes(visit->until, record.lsn, record.time_us))) {
            status = STATUS_OK;
            break;
        }
        if (status != STATUS_OK || record.lsn <= visit->seen_lsn)
            continue;
        if (record.lsn % RECORDS_PER_PROGRESS == 0)
            progress_report(&tool_source->progress, "reading the log",
                            record.lsn - history_range_first(range).lsn,
                            MAX(range->last.lsn, record.lsn) - history_range_first(range).lsn);
        visit->seen_lsn = record.lsn;
        status = visit->visit(visit->context, &record, error);
    }
    history_range_reader_close(&reader);
    return status;
}

enum status tool_source_visit_log(struct tool_source *tool_source, struct tool_source_request request,
                                  record_visitor *visit, void *context, struct error *error)
{
    const struct history_range *last = NULL;
    enum status status = choose_history_range(tool_source, request, &last, error);
    struct log_visit state = {MOMENT_LATEST, visit, context, 0};
    for (const struct history_range *range = tool_source->ranges;
         status == STATUS_OK && last && range <= last; range++) {
        if (range > tool_source->ranges && range->point->line != range[-1].point->line)
            state.seen_lsn = 0;
        if (range == last)
            state.until = request.until;
        status = visit_history_range(tool_source, range, &state, error);
    }
    progress_clear(&tool_source->progress);
    return status;
}

static enum status verify_directory(const struct source *source, struct error *error)
{
    const struct generations *generations = &source->generations;
    if (source->lmdb_index.damaged)
        return error_set(error, STATUS_DAMAGED, "%s", source->lmdb_index.damage.text);
    if (generations->items[generations->count - 1].number < source->control.generation)
        return error_set(error, STATUS_DAMAGED, "%s/%s is missing, or lacks generation %" PRIu64,
                         source->folder.path, name_of_snapshots(source->control.identity.edition).text,
                         source->control.generation);
    return STATUS_OK;
}

enum status tool_source_verify(struct tool_source *tool_source, struct error *error)
{
    enum status status = STATUS_OK;
    if (tool_source->kind == TOOL_SOURCE_RDB) {
        struct loaded loaded;
        status = tool_source_load(
            tool_source, (struct tool_source_request){MOMENT_LATEST, .skip_foreign = true}, &loaded, error);
        if (status == STATUS_OK)
            engine_destroy(loaded.engine);
    } else if (tool_source->kind == TOOL_SOURCE_DIRECTORY) {
        status = verify_directory(&tool_source->source, error);
    } else if (tool_source->backup.damaged) {
        status = error_set(error, STATUS_DAMAGED, "%s", tool_source->backup.damage.text);
    }
    for (size_t i = 0; i < tool_source->range_count && status == STATUS_OK; i++)
        status =
            history_range_verify(&tool_source->ranges[i], i > 0 ? tool_source->ranges[i - 1].point : NULL,
                                 progress_report, &tool_source->progress, error);
    progress_clear(&tool_source->progress);
    return status;
}
