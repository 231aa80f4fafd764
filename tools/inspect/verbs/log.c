/* `log`: each retained change. */
#include "tools/common/cli.h"
#include "tools/common/time_text.h"
#include "tools/inspect/log/tracer.h"
#include "tools/inspect/verbs/inquiry.h"

#include <inttypes.h>

enum {
    EFFECT_COLUMN = 5
};

struct listing {
    const struct inquiry *inquiry;
    struct rows rows;
    struct tracer tracer;
    struct moment first; /* of the records that were met */
    struct moment last;
};

static void add_arguments(struct rows *rows, const struct change *change)
{
    struct fields fields = fields_of(change);
    rows_open_list(rows);
    for (struct field field; fields_next(&fields, &field);) {
        if (field.letter == 'i')
            rows_integer(rows, field.integer);
        else if (field.letter == 't')
            rows_deadline(rows, field.integer);
        else if (field.letter == 'd')
            rows_score(rows, field.score);
        else
            rows_bytes(rows, field.bytes);
    }
    rows_close_list(rows);
}

static void add_row(void *context, const struct logged_change *logged, unsigned database, struct slice key,
                    const char *effect)
{
    struct listing *listing = context;
    struct rows *rows = &listing->rows;
    const struct change *change = &logged->change;
    if (listing->inquiry->op && strcmp(change->kind->name, listing->inquiry->op) != 0)
        return;
    rows_count(rows, logged->record->lsn);
    rows_time(rows, logged->record->time_us);
    rows_count(rows, database);
    rows_word(rows, change->kind->name);
    if (change->kind->keyless && !effect)
        rows_null(rows);
    else
        rows_bytes(rows, key);
    rows_word(rows, effect);
    add_arguments(rows, change);
}

static bool is_after(const struct log_record *record, struct moment moment)
{
    return (moment.lsn == MOMENT_LATEST.lsn || record->lsn > moment.lsn) &&
           (moment.time_us == MOMENT_LATEST.time_us || record->time_us > moment.time_us);
}

static enum status take_change(void *context, const struct logged_change *logged, struct error *error)
{
    struct listing *listing = context;
    const struct inquiry *inquiry = listing->inquiry;
    listing->last = (struct moment){logged->record->lsn, logged->record->time_us};
    if (listing->first.lsn == 0)
        listing->first = listing->last;
    if (!is_after(logged->record, inquiry->after))
        return STATUS_OK;
    if (inquiry->member.data || inquiry->filter.type != VALUE_NONE)
        return tracer_take(&listing->tracer, logged, error);
    if (filter_admits_change(&inquiry->filter, &logged->change))
        add_row(listing, logged, logged->change.database, logged->change.key, NULL);
    return STATUS_OK;
}

static void explain_silence(const struct listing *listing)
{
    if (listing->first.lsn == 0)
        cli_note("no change is retained");
    else
        cli_note("nothing matches from LSN %" PRIu64 " (%s) to LSN %" PRIu64 " (%s)", listing->first.lsn,
                 time_format(listing->first.time_us).text, listing->last.lsn,
                 time_format(listing->last.time_us).text);
}

enum status inspect_log(struct inquiry *inquiry, struct error *error)
{
    if (inquiry->sink.format == FORMAT_RESP)
        return inspect_redo(inquiry, error);
    if (inquiry->source.kind == TOOL_SOURCE_RDB)
        return error_set(error, STATUS_INVALID, "%s is Redis's data, which has no history",
                         inquiry->source.path);
    struct listing listing = {
        inquiry,
        .tracer = {&inquiry->source, &inquiry->filter, inquiry->member, add_row, &listing},
    };
    rows_begin(&listing.rows, &inquiry->sink,
               (struct rows_layout){COLUMNS("lsn", "time", "db", "op", "key", "effect", "arguments"),
                                    .hidden = inquiry->member.data ? 0 : 1U << EFFECT_COLUMN,
                                    .abridged = true});
    enum status status = changes_visit(&inquiry->source, inquiry->choice, take_change, &listing, error);
    rows_end(&listing.rows);
    tracer_free(&listing.tracer);
    if (status == STATUS_OK && listing.rows.count == 0)
        explain_silence(&listing);
    return status;
}
