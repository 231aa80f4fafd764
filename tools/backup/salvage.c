/* salvage: copies out what a damaged source still holds. Each loss is a line on standard output. */
#include "tools/backup/rescue.h"
#include "tools/backup/selection.h"

#include "engine/changes/record.h"
#include "storage/backup/salvage_source.h"
#include "tools/common/time_text.h"

#include <inttypes.h>

struct salvage {
    const char *path;
    bool stop_at_gap;
    struct progress progress;
    struct engine *engine;
    struct moment reached;
    bool lost;    /* anything at all */
    bool stopped; /* at a gap */
    uint64_t gaps;
    uint64_t passed_over;
};

/* `until_us` is the time of the record that follows, or 0. */
static void report_gap(struct salvage *salvage, uint64_t last_lsn, int64_t until_us)
{
    progress_clear(&salvage->progress);
    printf("lost: LSN %" PRIu64 " to %" PRIu64, salvage->reached.lsn + 1, last_lsn);
    if (salvage->reached.time_us)
        printf(", from %s", time_format(salvage->reached.time_us).text);
    if (until_us)
        printf(", before %s", time_format(until_us).text);
    puts(salvage->reached.lsn == 0 ? ", which is all that the store held up to there" : "");
    salvage->lost = true;
    salvage->gaps++;
}

/* Change by change, so that one which needs what was lost does not take the others with it. */
static void apply(struct salvage *salvage, const struct log_record *record)
{
    struct change change;
    struct error ignored;
    struct reader rest = reader_of(record->bytes);
    while (rest.rest.size > 0 && change_next(&rest, &change)) {
        if (engine_replay(salvage->engine, record->lsn, change.bytes, &ignored) == STATUS_OK)
            continue;
        progress_clear(&salvage->progress);
        printf("damaged: key %s of database %u: the %s with LSN %" PRIu64
               " does not fit what is left of it\n",
               cli_quote(change.key).text, change.database, change.kind->name, record->lsn);
        salvage->lost = true;
    }
    engine_free_garbage(salvage->engine);
}

static void take_record(void *context, const struct log_record *record)
{
    struct salvage *salvage = context;
    if (record->lsn <= salvage->reached.lsn)
        return;
    if (record->lsn > salvage->reached.lsn + 1) {
        report_gap(salvage, record->lsn - 1, record->time_us);
        salvage->stopped = salvage->stop_at_gap;
    }
    if (salvage->stopped)
        salvage->passed_over++;
    else
        apply(salvage, record);
    salvage->reached = (struct moment){record->lsn, record->time_us};
    progress_report(&salvage->progress, "reading the log, at LSN", record->lsn, 0);
}

/* The last unbroken stretch of the log up to `to_lsn`. */
struct coverage {
    uint64_t to_lsn;
    uint64_t after_lsn;
    uint64_t last_lsn;
};

static void note_coverage(void *context, const struct log_record *record)
{
    struct coverage *coverage = context;
    if (record->lsn > coverage->to_lsn)
        return;
    if (record->lsn != coverage->last_lsn + 1)
        coverage->after_lsn = record->lsn - 1;
    coverage->last_lsn = record->lsn;
}

static void start_afresh(struct salvage *salvage)
{
    if (salvage->engine)
        engine_destroy(salvage->engine);
    salvage->engine = tool_source_create_engine(&salvage->progress);
}

static bool load_whole(struct salvage *salvage, const struct history_range *range,
                       const struct snapshot *snapshot)
{
    struct error ignored;
    start_afresh(salvage);
    salvage->reached = (struct moment){snapshot->lsn, snapshot->time_us};
    struct store_consumer consumer = engine_consumer(salvage->engine);
    return snapshot->number == 0 || history_range_load(range, snapshot, &consumer, &ignored) == STATUS_OK;
}

/* The newest snapshot; or an older one that the log makes up for; or what is left of the newest. */
static enum status load_base(struct salvage *salvage, const struct salvage_source *source,
                             struct error *error)
{
    const struct snapshot_list *snapshots = source->range.snapshots;
    const struct snapshot *newest = &snapshots->items[snapshots->count - 1];
    if (load_whole(salvage, &source->range, newest))
        return STATUS_OK;
    struct coverage coverage = {.to_lsn = newest->lsn};
    salvage_source_visit_log(source, note_coverage, &coverage);
    uint64_t oldest_lsn = coverage.last_lsn == newest->lsn ? coverage.after_lsn : newest->lsn;
    for (size_t i = snapshots->count - 1; i-- > 0 && snapshots->items[i].lsn >= oldest_lsn;)
        if (load_whole(salvage, &source->range, &snapshots->items[i]))
            return STATUS_OK;
    start_afresh(salvage);
    progress_clear(&salvage->progress);
    salvage->reached = (struct moment){newest->lsn, newest->time_us};
    salvage->lost = true;
    return rescue_snapshot(&source->range, newest, salvage->engine, error);
}

static void replay_log(struct salvage *salvage, const struct salvage_source *source)
{
    uint64_t written_lsn = salvage_source_visit_log(source, take_record, salvage);
    bool went_past_gap = salvage->gaps > 0 && !salvage->stopped;
    if (written_lsn > salvage->reached.lsn)
        report_gap(salvage, written_lsn, 0);
    progress_clear(&salvage->progress);
    if (!source->end_is_known)
        printf("unknown: whether there were writes after LSN %" PRIu64 ", as the file that says so is lost\n",
               MAX(written_lsn, salvage->reached.lsn));
    if (salvage->passed_over)
        printf("left out: %" PRIu64 " later write%s\n", salvage->passed_over, plural(salvage->passed_over));
    if (went_past_gap)
        printf("The writes after a gap were applied, so the data may be in a state that it never had. "
               "--stop-at-gap leaves them out.\n");
    salvage->lost |= !source->end_is_known;
    if (salvage->lost && source->was_erased)
        printf("unknown: what the lost writes had overwritten, as that was erased to make room on a full "
               "disk. Such values may be zeros now, and such keys and members missing\n");
}

static enum status salvage_store(struct salvage *salvage, struct error *error)
{
    struct salvage_source source;
    enum status status = salvage_source_open(&source, NULL, salvage->path, error);
    if (status == STATUS_OK && source.range.point)
        printf("using point %" PRIu64 "\n", source.range.point->number);
    if (status == STATUS_OK)
        status = load_base(salvage, &source, error);
    if (status == STATUS_OK)
        replay_log(salvage, &source);
    salvage_source_close(&source);
    return status;
}

/* An RDB value has no overall length, and a command may depend on any before it, so nothing past the damage
 * is of use. */
static enum status salvage_redis(struct salvage *salvage, struct redis_files *files, struct error *error)
{
    struct redis_load_stats stats;
    start_afresh(salvage);
    struct redis_load_options options = {
        .skip_foreign = true, .salvages = true, .progress = &salvage->progress};
    enum status status = redis_load(files, salvage->engine, options, &stats, error);
    salvage->lost = status != STATUS_OK || stats.skipped > 0 || stats.was_torn || stats.was_fragment;
    if (stats.was_fragment)
        printf("lost: the writes in the other parts of the append-only file\n");
    if (status != STATUS_DAMAGED && status != STATUS_TOO_NEW)
        return status;
    printf("lost: all that follows the damage: %s\n", error->text);
    if (stats.stopped_in_rdb)
        printf("unknown: whether the keys before it are right, as one checksum covers the whole file\n");
    return STATUS_OK;
}

static enum status gather(struct salvage *salvage, struct tool_source *source, struct error *error)
{
    enum status status = tool_source_open(source, salvage->path, error);
    if (source->kind == TOOL_SOURCE_RDB)
        return status == STATUS_OK ? salvage_redis(salvage, &source->redis, error) : status;
    struct loaded loaded = {0};
    if (status == STATUS_OK)
        status = tool_source_load(source, TOOL_SOURCE_LATEST, &loaded, error);
    salvage->engine = loaded.engine;
    /* A bad sector is a failed read. */
    if (status != STATUS_DAMAGED && (status != STATUS_IO || source->range_count == 0))
        return status;
    printf("damage: %s\n", error->text);
    return salvage_store(salvage, error);
}

enum exit_code run_salvage(const struct cli_call *call)
{
    struct salvage salvage = {.path = call->operands[0],
                              .stop_at_gap = call->values[OPTION_STOP_AT_GAP] != NULL};
    struct tool_source source = {0};
    struct output output;
    struct error error;
    enum status status = output_open_directory(&output, call->operands[1], &error);
    if (status == STATUS_OK)
        status = gather(&salvage, &source, &error);
    if (status == STATUS_OK && salvage.lost && count_keys(salvage.engine) == 0)
        status = error_set(&error, STATUS_DAMAGED, "no key of %s can be salvaged", salvage.path);
    if (status == STATUS_OK)
        status = engine_check(salvage.engine, &error);
    if (status == STATUS_OK)
        status = engine_write_store(salvage.engine, NULL, output.staging, 0, &error);
    if (status == STATUS_OK)
        status = output_commit_directory(&output, NAME_CONTROL, &error);
    progress_clear(&salvage.progress);
    progress_clear(&source.progress);
    if (status == STATUS_OK) {
        uint64_t keys = count_keys(salvage.engine);
        printf("%s: wrote %" PRIu64 " key%s. %s\n", call->operands[1], keys, plural(keys),
               salvage.lost ? "The lines above say what is missing." : "Nothing was lost.");
    }
    if (salvage.engine)
        engine_destroy(salvage.engine);
    tool_source_close(&source);
    output_close(&output);
    return cli_finish(status, &error);
}
