#include "tools/inspect/log/history.h"

#include "tools/common/time_text.h"
#include "tools/inspect/log/past_data.h"

#include <inttypes.h>

enum {
    RECORDS_PER_PROGRESS = 1024
};

static bool continues(const struct history_range *earlier, const struct history_range *later)
{
    return earlier->point && later->point && earlier->point->line == later->point->line &&
           history_range_first(later).lsn <= earlier->last.lsn;
}

enum status history_open(struct history *history, struct tool_source *source, uint64_t point,
                         struct error *error)
{
    *history = (struct history){.source = source};
    if (source->range_count == 0)
        return error_set(error, STATUS_INVALID,
                         "%s is neither a data directory nor a backup, so it has no log", source->path);
    for (const struct history_range *range = source->ranges; range < source->ranges + source->range_count;
         range++)
        if (!point || (range->point && range->point->number == point))
            history->last = range;
    if (!history->last)
        return error_set(error, STATUS_NOT_FOUND, "%s has no sound point %" PRIu64, source->path, point);
    history->first = history->last;
    while (history->first > source->ranges && continues(history->first - 1, history->first))
        history->first--;
    return STATUS_OK;
}

void history_close(struct history *history)
{
    history_range_reader_close(&history->reader);
    history->reader = (struct history_range_reader){0};
}

struct moment history_start(const struct history *history)
{
    return history_range_first(history->first);
}

/* The oldest that reaches the moment. */
static const struct history_range *history_range_at(const struct history *history, struct moment moment)
{
    const struct history_range *range = history->first;
    while (range < history->last && range->last.lsn < moment.lsn && range->last.time_us < moment.time_us)
        range++;
    return range;
}

static enum status open_history_range(struct history *history, const struct history_range *range,
                                      struct error *error)
{
    const struct snapshot *after = snapshot_at(range->snapshots, (struct moment){history->lsn, INT64_MAX});
    history_close(history);
    history->current = range;
    return history_range_reader_open(&history->reader, range, after, error);
}

enum status history_seek(struct history *history, uint64_t lsn, struct error *error)
{
    history->lsn = lsn;
    return open_history_range(history, history_range_at(history, (struct moment){lsn, INT64_MAX}), error);
}

static enum status refuse_as_too_old(const struct history *history, struct error *error)
{
    struct moment start = history_start(history);
    return error_set(error, STATUS_NOT_FOUND,
                     "%s holds every write only from LSN %" PRIu64
                     " on, after %s. A backup may reach further back",
                     history->source->path, start.lsn + 1, time_format(start.time_us).text);
}

enum status history_load(struct history *history, struct moment moment, struct engine **engine,
                         struct error *error)
{
    struct moment start = history_start(history);
    if (moment_excludes(moment, start.lsn, start.time_us)) {
        if (start.lsn > 0)
            return refuse_as_too_old(history, error);
        moment = (struct moment){0, INT64_MAX};
    }
    const struct history_range *range = history_range_at(history, moment);
    struct source_choice choice = {moment, .point = range->point ? range->point->number : 0};
    struct loaded loaded;
    enum status status = past_data_load(history->source, choice, &loaded, error);
    if (status != STATUS_OK)
        return status;
    status = history_seek(history, loaded.reached.lsn, error);
    if (status == STATUS_OK)
        *engine = loaded.engine;
    else
        engine_destroy(loaded.engine);
    return status;
}

enum status history_next(struct history *history, struct log_record *record, struct error *error)
{
    for (;;) {
        enum status status = history_range_reader_next(&history->reader, record, error);
        if (status == STATUS_OK && record->lsn > history->lsn)
            break;
        if (status == STATUS_NOT_FOUND && history->current < history->last)
            status = open_history_range(history, history->current + 1, error);
        if (status != STATUS_OK)
            return status;
    }
    history->lsn = record->lsn;
    if (record->lsn % RECORDS_PER_PROGRESS == 0)
        progress_report(&history->source->progress, "reading the log",
                        record->lsn - history_start(history).lsn,
                        MAX(history->last->last.lsn, record->lsn) - history_start(history).lsn);
    return STATUS_OK;
}

enum status history_visit(struct history *history, struct moment until, change_visitor *visit, void *context,
                          struct error *error)
{
    struct moment start = history_start(history);
    if (start.lsn > 0 && moment_excludes(until, start.lsn, start.time_us))
        return refuse_as_too_old(history, error);
    struct log_record record;
    enum status status;
    while ((status = history_next(history, &record, error)) == STATUS_OK &&
           !moment_excludes(until, record.lsn, record.time_us)) {
        status = record_visit_changes(history->source->path, &record, visit, context, error);
        if (status != STATUS_OK)
            return status;
    }
    progress_clear(&history->source->progress);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}
