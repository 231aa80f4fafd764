/* list, verify and prune. */
#include "tools/backup/verbs.h"

#include "storage/backup/backup_prune.h"
#include "tools/common/time_text.h"

#include <inttypes.h>

static const char *relation(const struct history_range *range, bool is_first)
{
    if (is_first)
        return "";
    const struct backup_point *point = range->point, *before = range[-1].point;
    if (point->line != before->line)
        return "  source replaced";
    bool joined = point->continues ? point->number == before->number + 1
                                   : history_range_first(range).time_us <= before->time_us;
    return joined ? "" : "  after a gap";
}

static void print_history_range(const struct history_range *range, bool is_first)
{
    struct moment first = history_range_first(range);
    if (range->point)
        printf("%5" PRIu64, range->point->number);
    else
        printf("%5s", "-");
    printf("  %12" PRIu64 "  %12" PRIu64 "  %s  %s", first.lsn, range->last.lsn,
           time_format(first.time_us).text, time_format(range->last.time_us).text);
    if (range->point)
        printf("  %10s%s", cli_size(backup_point_size(range->point)).text, relation(range, is_first));
    putchar('\n');
}

static void note_asides(const struct backup *backup)
{
    for (size_t i = 0; i < backup->aside_count; i++) {
        uint64_t number = backup->asides[i].number;
        cli_note("point %" PRIu64 " was damaged, and what it could not keep is set aside as %s/%s", number,
                 backup->folder.path, name_of_damaged_point(number).text);
    }
}

static enum status list(const struct tool_source *source, struct error *error)
{
    if (source->kind == TOOL_SOURCE_RDB)
        return error_set(error, STATUS_INVALID, "%s is a file, so it has no points or history", source->path);
    printf("%5s  %12s  %12s  %-27s  %s", "point", "from LSN", "to LSN", "from", "to");
    printf("%*s\n", source->kind == TOOL_SOURCE_BACKUP ? (int)strlen(time_format(0).text) + 10 : 0,
           source->kind == TOOL_SOURCE_BACKUP ? "size" : "");
    for (size_t i = 0; i < source->range_count; i++)
        print_history_range(&source->ranges[i], i == 0);
    note_asides(&source->backup);
    if (source->backup.damaged)
        return error_set(error, STATUS_DAMAGED, "not every point can be listed: %s",
                         source->backup.damage.text);
    return STATUS_OK;
}

enum exit_code run_list(const struct cli_call *call)
{
    struct tool_source source;
    struct error error;
    enum status status = tool_source_open(&source, call->operands[0], &error);
    if (status == STATUS_OK)
        status = list(&source, &error);
    tool_source_close(&source);
    return cli_finish(status, &error);
}

/* Each point is named, so that it is known which ones can still be restored. */
static enum status verify_points(struct tool_source *source, struct error *error)
{
    const struct backup *backup = &source->backup;
    uint64_t total = backup->catalog.next_point - backup->catalog.first_point - backup->gone_count, sound = 0;
    note_asides(backup);
    const struct backup_point *passed = NULL;
    if (source->backup.damaged)
        cli_note("%s", source->backup.damage.text);
    for (size_t i = 0; i < source->range_count; i++) {
        const struct history_range *range = &source->ranges[i];
        enum status status = history_range_verify(range, passed, progress_report, &source->progress, error);
        progress_clear(&source->progress);
        sound += status == STATUS_OK;
        passed = status == STATUS_OK ? range->point : passed;
        if (status == STATUS_OK)
            printf("point %" PRIu64 ": every checksum passes\n", range->point->number);
        else
            cli_note("point %" PRIu64 ": %s", range->point->number, error->text);
    }
    if (sound == total)
        return STATUS_OK;
    return error_set(error, STATUS_DAMAGED,
                     "%s is damaged in %" PRIu64 " of %" PRIu64
                     " point%s. `venn-backup create` mends it as it adds a point",
                     source->path, total - sound, total, plural(total));
}

static enum status verify(struct tool_source *source, struct error *error)
{
    enum status status = STATUS_OK;
    if (source->kind != TOOL_SOURCE_RDB)
        status = source->kind == TOOL_SOURCE_BACKUP ? verify_points(source, error)
                                                    : tool_source_verify(source, error);
    struct loaded loaded;
    if (status == STATUS_OK)
        status = tool_source_load(source, (struct source_choice){MOMENT_LATEST, .skip_foreign = true},
                                  &loaded, error);
    if (status != STATUS_OK)
        return status;
    status = engine_check(loaded.engine, error);
    tool_source_leave_engine(loaded.engine);
    if (status == STATUS_OK)
        printf("%s is sound.\n", source->path);
    return status;
}

enum exit_code run_verify(const struct cli_call *call)
{
    struct tool_source source;
    struct error error;
    enum status status = tool_source_open(&source, call->operands[0], &error);
    if (status == STATUS_OK)
        status = verify(&source, &error);
    tool_source_close(&source);
    return cli_finish(status, &error);
}

enum exit_code run_prune(const struct cli_call *call)
{
    const char *path = call->operands[0];
    uint64_t keep = 0;
    if (!cli_number("--keep", call->values[OPTION_KEEP], 1, &keep))
        return EXIT_MISUSED;
    if (keep == 0)
        return cli_misuse("prune needs --keep N");
    struct error error;
    if (!backup_is_at(NULL, path))
        return cli_finish(error_set(&error, STATUS_INVALID, "%s is not a backup", path), &error);
    struct backup backup;
    struct pruning pruning;
    enum status status = backup_open(&backup, NULL, path, BACKUP_PRUNE, &error);
    if (status == STATUS_OK)
        status = backup_prune(&backup, keep, &pruning, &error);
    if (status == STATUS_OK)
        printf("%s: removed %" PRIu64 " point%s; its data went from %s to %s.\n", path,
               pruning.points_removed, plural(pruning.points_removed), cli_size(pruning.size_before).text,
               cli_size(pruning.size_after).text);
    backup_close(&backup);
    return cli_finish(status, &error);
}
