/* `undo` and `reapply`: commands that take some writes back, or bring them over from another log, and that
 * spare what later writes have touched. */
#include "tools/common/cli.h"
#include "tools/common/time_text.h"
#include "tools/inspect/log/history.h"
#include "tools/inspect/repair/repairs.h"
#include "tools/inspect/verbs/inquiry.h"

#include <inttypes.h>

struct plan {
    struct inquiry *inquiry;
    struct repairs repairs;
    const char *path;     /* of the log that is being read */
    struct moment chosen; /* the writes up to here are the chosen ones, and the rest are later */
    bool past_chosen;
    uint64_t last_chosen_lsn;
    struct rows rows; /* unless it writes commands */
    uint64_t counts[VERDICT_COUNT];
};

static void report(void *context, const struct stored_key *key, enum verdict verdict, uint64_t lsn,
                   const struct difference *difference)
{
    static const char *const repairs[] = {
        [DIFFERENCE_ADDED] = "add", [DIFFERENCE_REMOVED] = "remove", [DIFFERENCE_CHANGED] = "change"};
    struct plan *plan = context;
    plan->counts[verdict] += difference->count;
    if (plan->inquiry->sink.format == FORMAT_RESP)
        return;
    rows_count(&plan->rows, key->database);
    rows_bytes(&plan->rows, key->name);
    rows_word(&plan->rows, verdict == VERDICT_TOUCHED   ? "leave"
                           : verdict == VERDICT_EXPIRED ? "expired"
                                                        : repairs[difference->kind]);
    difference_add_cells(&plan->rows, difference);
    if (lsn)
        rows_count(&plan->rows, lsn);
    else
        rows_null(&plan->rows);
}

static void begin_plan(struct plan *plan, struct inquiry *inquiry, struct engine *engine)
{
    static const char *const columns[] = {"db",   "key", "action",    "what", "member",
                                          "from", "to",  "later_lsn", NULL};
    *plan = (struct plan){inquiry, .path = inquiry->source.path, .chosen = inquiry->choice.until};
    repairs_begin(&plan->repairs, engine, &inquiry->filter, &inquiry->source.progress,
                  (struct reporter){report, plan, clock_wall_ms(&system_clock)});
    if (inquiry->sink.format != FORMAT_RESP)
        rows_begin(&plan->rows, &inquiry->sink, (struct rows_layout){columns, .abridged = true});
}

static void end_chosen(struct plan *plan)
{
    if (!plan->past_chosen)
        repairs_end_unwanted(&plan->repairs);
    plan->past_chosen = true;
}

static enum status take_change(void *context, const struct logged_change *logged, struct error *error)
{
    struct plan *plan = context;
    if (moment_excludes(plan->chosen, logged->record->lsn, logged->record->time_us))
        end_chosen(plan);
    if (plan->past_chosen) {
        repairs_take_later(&plan->repairs, logged);
    } else {
        repairs_take_unwanted(&plan->repairs, &logged->change);
        plan->last_chosen_lsn = logged->record->lsn;
    }
    return change_apply(plan->repairs.engine, logged, plan->path, error);
}

/* Writes the answer if all went well. The chosen writes are those after `start_lsn`. */
static void end_plan(struct plan *plan, enum status status, uint64_t start_lsn)
{
    struct inquiry *inquiry = plan->inquiry;
    bool writes_commands = inquiry->sink.format == FORMAT_RESP;
    struct resp resp = {.sink = &inquiry->sink};
    if (status == STATUS_OK) {
        end_chosen(plan);
        repairs_finish(&plan->repairs, writes_commands ? &resp : NULL);
    }
    if (writes_commands)
        resp_end(&resp);
    else
        rows_end(&plan->rows);
    repairs_free(&plan->repairs);
    if (status != STATUS_OK)
        return;
    fflush(inquiry->sink.stream);
    if (plan->last_chosen_lsn == 0)
        cli_note("there is no such write after LSN %" PRIu64, start_lsn);
    else
        cli_note("LSN %" PRIu64 "-%" PRIu64 ": %" PRIu64 " to change, %" PRIu64
                 " left as later writes made them, %" PRIu64 " expired",
                 start_lsn + 1, plan->last_chosen_lsn, plan->counts[VERDICT_REPAIR],
                 plan->counts[VERDICT_TOUCHED], plan->counts[VERDICT_EXPIRED]);
}

static void warn_of_backup(const struct history *history)
{
    if (history->last->point)
        cli_note("warning: %s ends at %s. A write since then is spared only where it changed a value",
                 history->source->path, time_format(history->last->last.time_us).text);
}

enum status inspect_undo(struct inquiry *inquiry, struct error *error)
{
    struct history history;
    struct engine *engine = NULL;
    enum status status = history_open(&history, &inquiry->source, 0, error);
    if (status == STATUS_OK)
        status = history_load(&history, inquiry->after, &engine, error);
    if (status == STATUS_OK) {
        struct plan plan;
        uint64_t start_lsn = history.lsn;
        warn_of_backup(&history);
        begin_plan(&plan, inquiry, engine);
        status = history_visit(&history, MOMENT_LATEST, take_change, &plan, error);
        if (status == STATUS_OK && plan.chosen.lsn != MOMENT_LATEST.lsn && plan.chosen.lsn > history.lsn)
            status = error_set(error, STATUS_NOT_FOUND, "the log of %s ends at LSN %" PRIu64, plan.path,
                               history.lsn);
        end_plan(&plan, status, start_lsn);
        engine_destroy(engine);
    }
    history_close(&history);
    return status;
}

enum side {
    DIVERGED,
    PRIMARY,
    SIDES
};

/* Rather than a whole store. */
static bool is_tail(const struct history sides[SIDES])
{
    return sides[DIVERGED].source->kind == TOOL_SOURCE_TAIL;
}

static enum status refuse_unrelated(const struct history sides[SIDES], struct error *error)
{
    const char *otherwise = is_tail(sides)
                                ? "`log` still shows the writes"
                                : "`dump --merge` adds what the primary lacks, even what it has removed";
    return error_set(
        error, STATUS_NOT_FOUND,
        "the logs of %s and %s do not both reach back to the moment when they parted. A backup of the "
        "primary may. Otherwise %s",
        sides[DIVERGED].source->path, sides[PRIMARY].source->path, otherwise);
}

/* Where the two logs stop being equal, from the first record that both hold. */
static enum status find_parting(struct history sides[SIDES], uint64_t *shared_lsn, struct error *error)
{
    *shared_lsn = MAX(history_start(&sides[DIVERGED]).lsn, history_start(&sides[PRIMARY]).lsn);
    enum status status = STATUS_OK;
    for (enum side side = DIVERGED; side < SIDES && status == STATUS_OK; side++)
        status = history_seek(&sides[side], *shared_lsn, error);
    while (status == STATUS_OK) {
        struct log_record records[SIDES];
        for (enum side side = DIVERGED; side < SIDES && status == STATUS_OK; side++)
            status = history_next(&sides[side], &records[side], error);
        if (status != STATUS_OK || !slice_equal(records[DIVERGED].bytes, records[PRIMARY].bytes))
            break;
        ++*shared_lsn;
    }
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* Equal records prove nothing if the logs parted before the first of them, but equal data does. */
static enum status load_parting(struct history sides[SIDES], struct engine *engines[SIDES],
                                struct error *error)
{
    if (!store_id_equal(sides[DIVERGED].last->identity.id, sides[PRIMARY].last->identity.id))
        return error_set(error, STATUS_INVALID, "%s and %s are different stores, which share no writes%s",
                         sides[DIVERGED].source->path, sides[PRIMARY].source->path,
                         is_tail(sides) ? "" : ". `dump --merge` adds the data of one to the other");
    uint64_t shared_lsn;
    enum status status = find_parting(sides, &shared_lsn, error);
    for (enum side side = DIVERGED; side < SIDES && status == STATUS_OK; side++)
        status = history_load(&sides[side], (struct moment){shared_lsn, INT64_MAX}, &engines[side], error);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? refuse_unrelated(sides, error) : status;
    struct ranking differing = {.order = {.top = 1}};
    find_differing_keys(engines[DIVERGED], engines[PRIMARY], &(struct filter){0},
                        &sides[DIVERGED].source->progress, &differing);
    status = differing.count ? refuse_unrelated(sides, error) : STATUS_OK;
    ranking_free(&differing);
    return status;
}

static enum status reapply(struct inquiry *inquiry, struct history sides[SIDES],
                           struct engine *engines[SIDES], struct error *error)
{
    struct plan plan;
    uint64_t shared_lsn = sides[DIVERGED].lsn;
    cli_note("the last LSN that both share is %" PRIu64, shared_lsn);
    warn_of_backup(&sides[PRIMARY]);
    begin_plan(&plan, inquiry, engines[DIVERGED]);
    enum status status = history_visit(&sides[DIVERGED], MOMENT_LATEST, take_change, &plan, error);
    if (status == STATUS_OK) {
        end_chosen(&plan);
        repairs_invert(&plan.repairs, engines[PRIMARY]);
        plan.path = sides[PRIMARY].source->path;
        status = history_visit(&sides[PRIMARY], MOMENT_LATEST, take_change, &plan, error);
    }
    end_plan(&plan, status, shared_lsn);
    return status;
}

enum status inspect_reapply(struct inquiry *inquiry, struct error *error)
{
    struct tool_source primary;
    struct tool_source *tool_sources[SIDES] = {&inquiry->source, &primary};
    struct history sides[SIDES] = {0};
    struct engine *engines[SIDES] = {0};
    enum status status = tool_source_open(&primary, inquiry->second_path, error);
    for (enum side side = DIVERGED; side < SIDES && status == STATUS_OK; side++)
        status = history_open(&sides[side], tool_sources[side], 0, error);
    if (status == STATUS_OK)
        status = load_parting(sides, engines, error);
    if (status == STATUS_OK)
        status = reapply(inquiry, sides, engines, error);
    for (enum side side = DIVERGED; side < SIDES; side++) {
        history_close(&sides[side]);
        if (engines[side])
            engine_destroy(engines[side]);
    }
    tool_source_close(&primary);
    return status;
}
