#include "tools/backup/selection.h"

#include "base/glob.h"
#include "engine/changes/key_changes.h"
#include "engine/changes/member_deadline_changes.h"
#include "tools/common/key_walk.h"
#include "tools/common/time_text.h"
#include "types/elements.h"

#include <inttypes.h>

bool selection_parse(struct selection *selection, const struct cli_call *call)
{
    const char *const *values = call->values;
    *selection = (struct selection){.call = call};
    bool parsed = tool_source_parse_choice(values[OPTION_UNTIL], values[OPTION_UNTIL_LSN],
                                           values[OPTION_POINT], &selection->choice);
    selection->choice.skip_foreign = values[OPTION_SKIP_UNSUPPORTED] != NULL;
    return parsed;
}

uint64_t count_keys(const struct engine *engine)
{
    struct engine_stats stats;
    engine_stats(engine, &stats);
    uint64_t count = 0;
    for (size_t i = 0; i < DATABASE_COUNT; i++)
        count += stats.databases[i].keys;
    return count;
}

static bool has_deadlines(const struct engine *engine)
{
    struct engine_stats stats;
    engine_stats(engine, &stats);
    bool found = engine_has_member_deadlines(engine);
    for (size_t i = 0; i < DATABASE_COUNT; i++)
        found |= stats.databases[i].keys_with_deadline > 0;
    return found;
}

static void note_member(void *members, const struct element *element)
{
    append_sized(members, element->bytes);
}

static void drop_member_deadlines(struct transaction *transaction, struct slice key)
{
    struct value deadlines = transaction_member_deadlines(transaction, key);
    struct buffer members = {0};
    elements_visit(&deadlines, note_member, &members, NULL);
    for (struct reader rest = reader_of(buffer_slice(&members)); rest.rest.size > 0;) {
        struct slice member = read_sized(&rest);
        engine_set_member_deadlines(transaction, key, NO_DEADLINE, &member, 1);
        transaction_next_command(transaction);
    }
    buffer_free(&members);
}

static enum status match_key(void *context, struct transaction *transaction, struct slice key,
                             const struct key_info *info, struct error *error)
{
    struct selection *selection = context;
    (void)info, (void)error;
    if (!glob_match(slice_of_text(selection->call->values[OPTION_MATCH]), key, false))
        selection->unmatched_keys += engine_delete(transaction, key);
    return STATUS_OK;
}

static enum status settle_deadlines(void *context, struct transaction *transaction, struct slice key,
                                    const struct key_info *info, struct error *error)
{
    const char *const *values = ((struct selection *)context)->call->values;
    (void)error;
    if (info->has_member_deadlines && (values[OPTION_DROP_DEADLINES] || values[OPTION_DROP_MEMBER_DEADLINES]))
        drop_member_deadlines(transaction, key);
    if (info->deadline_ms != NO_DEADLINE && values[OPTION_DROP_DEADLINES])
        engine_set_deadline(transaction, key, NO_DEADLINE);
    return STATUS_OK;
}

enum status selection_load(struct selection *selection, struct error *error)
{
    const char *const *values = selection->call->values;
    enum status status = tool_source_open(&selection->source, selection->call->operands[0], error);
    if (status == STATUS_OK)
        status = tool_source_load(&selection->source, selection->choice, &selection->loaded, error);
    if (status == STATUS_DAMAGED)
        return error_set(error, status, "%s. `venn-backup salvage %s NEW_DIR` copies out what is left",
                         error->text, selection->source.path);
    struct engine *engine = selection->loaded.engine;
    if (status == STATUS_OK && values[OPTION_MATCH])
        status = key_walk(engine, 0, match_key, selection, error);
    if (status != STATUS_OK)
        return status;
    uint64_t matched = count_keys(engine);
    if (has_deadlines(engine))
        status = key_walk(engine, values[OPTION_DROP_DEADLINES] ? 0 : clock_wall_ms(&system_clock),
                          settle_deadlines, selection, error);
    selection->keys = count_keys(engine);
    selection->expired_keys = matched - selection->keys;
    return status;
}

void selection_report(const struct selection *selection, const char *target)
{
    const struct loaded *loaded = &selection->loaded;
    struct engine_stats stats;
    engine_stats(loaded->engine, &stats);
    if (selection->expired_keys || stats.expired_members)
        cli_note("left out as expired: %" PRIu64 " key%s and %" PRIu64
                 " member%s. --drop-deadlines keeps them",
                 selection->expired_keys, plural(selection->expired_keys), stats.expired_members,
                 plural(stats.expired_members));
    bool is_piped = is_standard_stream(target);
    FILE *report = is_piped ? stderr : stdout;
    fprintf(report, "%s: wrote %" PRIu64 " key%s", is_piped ? "standard output" : target, selection->keys,
            plural(selection->keys));
    if (loaded->range)
        fprintf(report, ", as of LSN %" PRIu64 " (%s)", loaded->reached.lsn,
                time_format(loaded->reached.time_us).text);
    if (loaded->range && loaded->range->point)
        fprintf(report, " in point %" PRIu64, loaded->range->point->number);
    if (selection->unmatched_keys)
        fprintf(report, "; %" PRIu64 " did not match", selection->unmatched_keys);
    if (loaded->rdb.skipped)
        fprintf(report, "; skipped %" PRIu64 " unsupported item%s", loaded->rdb.skipped,
                plural(loaded->rdb.skipped));
    fprintf(report, ".\n");
}

void selection_close(struct selection *selection)
{
    if (selection->loaded.engine)
        tool_source_leave_engine(selection->loaded.engine);
    tool_source_close(&selection->source);
}
