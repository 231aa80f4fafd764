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

static enum status open_backup(struct origin *origin, struct error *error)
{
    struct backup *backup = &origin->backup;
    origin->kind = ORIGIN_BACKUP;
    enum status status = backup_open(backup, origin->path, BACKUP_READ, error);
    origin->spans = memory_zeroed(backup->point_count + 1, sizeof *origin->spans);
    for (size_t i = 0; i < backup->point_count; i++)
        origin->spans[origin->span_count++] = span_of_point(backup, &backup->points[i]);
    if (status == STATUS_OK && backup->point_count == 0)
        return error_set(error, STATUS_DAMAGED, "%s", backup->damage.text);
    return status;
}

static enum status open_redis_files(struct origin *origin, struct error *error)
{
    origin->kind = ORIGIN_RDB;
    enum status status = redis_files_open(&origin->redis, origin->path, error);
    if (status == STATUS_NOT_FOUND)
        return error_set(
            error, status,
            "%s is neither a Venn data directory nor a backup, and holds no RDB or append-only file",
            origin->path);
    return status;
}

static enum status open_directory(struct origin *origin, struct error *error)
{
    int64_t opened_us = system_clock.wall_us(&system_clock);
    enum status status = source_open(&origin->source, NULL, origin->path, error);
    if (status == STATUS_NOT_FOUND)
        return open_redis_files(origin, error);
    if (status != STATUS_OK)
        return status;
    const struct source *source = &origin->source;
    struct role role;
    status = role_decode(slice_of(source->control.note, source->control.note_size), &role, error);
    if (status != STATUS_OK)
        return error_wrap(error, status, "%s", origin->path);
    origin->is_replica = role_is_replica(&role);
    origin->spans = memory_allocate(sizeof *origin->spans);
    origin->spans[origin->span_count++] =
        span_of_source(source, origin->is_replica ? source_last_time_us(source) : opened_us);
    return STATUS_OK;
}

enum status origin_open(struct origin *origin, const char *path, struct error *error)
{
    path = is_standard_stream(path) ? "/dev/stdin" : path;
    *origin = (struct origin){.path = path};
    struct stat facts;
    if (stat(path, &facts) != 0)
        return error_system(error, errno, "cannot open %s", path);
    if (S_ISDIR(facts.st_mode))
        return backup_is_at(path) ? open_backup(origin, error) : open_directory(origin, error);
    return open_redis_files(origin, error);
}

void origin_close(struct origin *origin)
{
    progress_clear(&origin->progress);
    redis_files_close(&origin->redis);
    memory_free(origin->spans);
    backup_close(&origin->backup);
    source_close(&origin->source);
    *origin = (struct origin){0};
}

bool origin_parse_request(const char *until, const char *until_lsn, const char *point,
                          struct origin_request *request)
{
    *request = ORIGIN_LATEST;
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

static bool asks_lsn(struct origin_request request)
{
    return request.until.lsn != UINT64_MAX;
}

static bool asks_time(struct origin_request request)
{
    return request.until.time_us != INT64_MAX;
}

/* Whether a directory's log reaches an LSN is known only once it was read. */
static bool span_holds(const struct span *span, struct origin_request request)
{
    struct moment first = span_first(span);
    return (!request.point || span->point->number == request.point) &&
           !moment_excludes(request.until, first.lsn, first.time_us) &&
           (!asks_lsn(request) || span->source || request.until.lsn <= span->last.lsn) &&
           (!asks_time(request) || request.until.time_us <= span->last.time_us);
}

/* Points that continue one another make one range. The newest ranges come first. */
static enum status refuse_moment(const struct origin *origin, struct error *error)
{
    struct buffer ranges = {0};
    size_t end = origin->span_count;
    for (unsigned shown = 0; end > 0 && shown < RANGES_SHOWN; shown++) {
        const struct span *last = &origin->spans[--end], *first = last;
        while (end > 0 && first->point->continues && first[-1].point->number + 1 == first->point->number)
            first = &origin->spans[--end];
        buffer_printf(&ranges, "\n  LSN %" PRIu64 " to %" PRIu64 ", %s to %s", span_first(first).lsn,
                      last->last.lsn, time_format(span_first(first).time_us).text,
                      time_format(last->last.time_us).text);
        if (last->point)
            buffer_printf(&ranges, ", points %" PRIu64 " to %" PRIu64, first->point->number,
                          last->point->number);
    }
    enum status status =
        error_set(error, STATUS_NOT_FOUND, "that point is outside the history of %s, which holds:%s%s%s%s",
                  origin->path, (const char *)ranges.data, end > 0 ? "\n  and older ones" : "",
                  origin->backup.damaged ? "\n  and points that are damaged" : "",
                  origin->is_replica ? "\nIt is a replica, so its primary may have had later writes" : "");
    buffer_free(&ranges);
    return status;
}

/* Of the points that hold a moment, the oldest was taken nearest to it, before the source could be
 * replaced. */
static enum status choose_span(const struct origin *origin, struct origin_request request,
                               const struct span **chosen, struct error *error)
{
    if (request.point && origin->kind != ORIGIN_BACKUP)
        return error_set(error, STATUS_INVALID, "%s is not a backup, so it has no points", origin->path);
    bool latest = !request.point && !asks_lsn(request) && !asks_time(request);
    if (origin->kind == ORIGIN_RDB)
        return latest ? STATUS_OK
                      : error_set(error, STATUS_INVALID, "%s is Redis's data, which has no history",
                                  origin->path);
    if (latest) {
        *chosen = &origin->spans[origin->span_count - 1];
        if (origin->kind == ORIGIN_BACKUP && !backup_newest(&origin->backup))
            return error_set(error, STATUS_DAMAGED, "%s. --point chooses an older point",
                             origin->backup.damage.text);
        return STATUS_OK;
    }
    *chosen = NULL;
    for (const struct span *span = origin->spans; span < origin->spans + origin->span_count; span++) {
        if (!span_holds(span, request))
            continue;
        if (!*chosen)
            *chosen = span;
        else if (asks_lsn(request) && span->point->line != (*chosen)->point->line)
            return error_set(error, STATUS_INVALID,
                             "the source was replaced between points %" PRIu64 " and %" PRIu64
                             ", and each has an LSN %" PRIu64 " of its own. Choose with --point",
                             (*chosen)->point->number, span->point->number, request.until.lsn);
    }
    return *chosen ? STATUS_OK : refuse_moment(origin, error);
}

static enum status load_span(struct origin *origin, struct origin_request request, struct loaded *loaded,
                             struct error *error)
{
    struct store_consumer consumer = engine_consumer(loaded->engine);
    struct replay replay;
    enum status status = span_replay(loaded->span, request.until, &consumer, &replay, error);
    memory_free(replay.facts);
    progress_clear(&origin->progress);
    if (status != STATUS_OK)
        return status;
    loaded->generation = replay.generation;
    loaded->reached = replay.reached;
    if (replay.healed)
        cli_note("warning: %s. An older snapshot and the log stood in, and nothing is lost",
                 replay.damage.text);
    return asks_lsn(request) && replay.reached.lsn < request.until.lsn ? refuse_moment(origin, error)
                                                                       : STATUS_OK;
}

struct engine *origin_create_engine(struct progress *progress)
{
    return engine_create(&(struct engine_options){
        .settings = engine_default_settings(), .progress = progress_report, .progress_context = progress});
}

enum status origin_load(struct origin *origin, struct origin_request request, struct loaded *loaded,
                        struct error *error)
{
    *loaded = (struct loaded){0};
    enum status status = choose_span(origin, request, &loaded->span, error);
    if (status != STATUS_OK)
        return status;
    loaded->engine = origin_create_engine(&origin->progress);
    struct redis_request of_redis = {request.skip_foreign, .progress = &origin->progress};
    status = loaded->span ? load_span(origin, request, loaded, error)
                          : redis_load(&origin->redis, loaded->engine, of_redis, &loaded->rdb, error);
    progress_clear(&origin->progress);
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

static enum status visit_span(struct origin *origin, const struct span *span, struct log_visit *visit,
                              struct error *error)
{
    struct span_reader reader;
    struct log_record record;
    enum status status = span_reader_open(&reader, span, span->generations->items, error);
    while (status == STATUS_OK) {
        status = span_reader_next(&reader, &record, error);
        if (status == STATUS_NOT_FOUND ||
            (status == STATUS_OK && moment_excludes(visit->until, record.lsn, record.time_us))) {
            status = STATUS_OK;
            break;
        }
        if (status != STATUS_OK || record.lsn <= visit->seen_lsn)
            continue;
        if (record.lsn % RECORDS_PER_PROGRESS == 0)
            progress_report(&origin->progress, "reading the log", record.lsn - span_first(span).lsn,
                            MAX(span->last.lsn, record.lsn) - span_first(span).lsn);
        visit->seen_lsn = record.lsn;
        status = visit->visit(visit->context, &record, error);
    }
    span_reader_close(&reader);
    return status;
}

enum status origin_visit_log(struct origin *origin, struct origin_request request, record_visitor *visit,
                             void *context, struct error *error)
{
    const struct span *last = NULL;
    enum status status = choose_span(origin, request, &last, error);
    struct log_visit state = {MOMENT_LATEST, visit, context, 0};
    for (const struct span *span = origin->spans; status == STATUS_OK && last && span <= last; span++) {
        if (span > origin->spans && span->point->line != span[-1].point->line)
            state.seen_lsn = 0;
        if (span == last)
            state.until = request.until;
        status = visit_span(origin, span, &state, error);
    }
    progress_clear(&origin->progress);
    return status;
}

static enum status verify_directory(const struct source *source, struct error *error)
{
    const struct generations *generations = &source->generations;
    if (source->survey.damaged)
        return error_set(error, STATUS_DAMAGED, "%s", source->survey.damage.text);
    if (generations->items[generations->count - 1].number < source->control.generation)
        return error_set(error, STATUS_DAMAGED, "%s/%s is missing, or lacks generation %" PRIu64,
                         source->folder.path, name_of_snapshots(source->control.identity.edition).text,
                         source->control.generation);
    return STATUS_OK;
}

enum status origin_verify(struct origin *origin, struct error *error)
{
    enum status status = STATUS_OK;
    if (origin->kind == ORIGIN_RDB) {
        struct loaded loaded;
        status =
            origin_load(origin, (struct origin_request){MOMENT_LATEST, .skip_foreign = true}, &loaded, error);
        if (status == STATUS_OK)
            engine_destroy(loaded.engine);
    } else if (origin->kind == ORIGIN_DIRECTORY) {
        status = verify_directory(&origin->source, error);
    } else if (origin->backup.damaged) {
        status = error_set(error, STATUS_DAMAGED, "%s", origin->backup.damage.text);
    }
    for (size_t i = 0; i < origin->span_count && status == STATUS_OK; i++)
        status = span_verify(&origin->spans[i], i > 0 ? origin->spans[i - 1].point : NULL, progress_report,
                             &origin->progress, error);
    progress_clear(&origin->progress);
    return status;
}
