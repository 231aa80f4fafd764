/* `log --format resp`: commands that make the changes again, on Venn or on Redis.
 *
 * The log has each expiry as a change of its own, at its place. A target that was given a deadline which has
 * passed would delete the key at once, before the write that extends it. So such deadlines are withheld, and
 * those that are still in force at the end are sent then. */
#include "tools/common/cli.h"
#include "tools/inspect/log/effects.h"
#include "tools/inspect/log/history.h"
#include "tools/inspect/verbs/redo_internal.h"
#include "types/set/set.h"
#include "types/zset/zset.h"

#include <inttypes.h>

static void copy_member_deadline(void *context, const struct element *element)
{
    struct redo *redo = context;
    if (!redo_withholds(redo, redo->commands.key, (int64_t)element->score))
        commands_set_member_deadline(&redo->commands, element->bytes, (int64_t)element->score);
}

static void write_key(void *context, const struct stored_key *key)
{
    struct redo *redo = context;
    redo->resp.database = key->database;
    commands_replace_value(&redo->resp, key->name, &key->info.value);
    redo->commands = (struct commands){&redo->resp, key->name, .type = key->info.value.type};
    elements_visit(&key->member_deadlines, copy_member_deadline, redo, NULL);
    commands_end(&redo->commands);
    if (key->info.deadline_ms != NO_DEADLINE && !redo_withholds(redo, key->name, key->info.deadline_ms))
        commands_set_deadline(&redo->resp, key->name, key->info.deadline_ms);
}

static void delete_key(void *context, const struct stored_key *key)
{
    struct redo *redo = context;
    redo->resp.database = key->database;
    SEND(&redo->resp, "DEL", key->name);
}

static void walk_admitted(struct redo *redo, uint32_t databases, catalog_visitor *visit)
{
    struct inquiry *inquiry = redo->inquiry;
    catalog_walk_databases(redo->engine, &inquiry->filter, databases, &inquiry->source.progress, visit, redo);
}

/* Under a filter, these must spare the target's other keys. */
static enum status redo_databases(struct redo *redo, const struct logged_change *logged, struct error *error)
{
    const struct filter *filter = &redo->inquiry->filter;
    uint32_t databases = change_databases(&logged->change);
    bool flushes = effect_of(&logged->change)->effect == EFFECT_FLUSHES;
    bool filtered = filter->pattern.data || (filter->one_database && databases != 1U << filter->database);
    if (filtered)
        walk_admitted(redo, databases, delete_key);
    enum status status = change_apply(redo->engine, logged, redo->inquiry->source.path, error);
    if (status != STATUS_OK)
        return status;
    if (filtered) {
        walk_admitted(redo, databases, write_key);
    } else if (flushes) {
        redo->resp.database = logged->change.database;
        resp_send(&redo->resp, SLICES(SLICE("FLUSHDB")), NULL);
    } else {
        struct change fields = logged->change;
        int64_t first = change_integer(&fields), second = change_integer(&fields);
        SEND(&redo->resp, "SWAPDB", INTEGER_TEXT(first), INTEGER_TEXT(second));
        struct value swapped = redo->withheld[first];
        redo->withheld[first] = redo->withheld[second];
        redo->withheld[second] = swapped;
    }
    return STATUS_OK;
}

/* A target that had the data of the first moment has since dropped what has expired. It gets that back before
 * a change needs it. */
static void revive(struct redo *redo, unsigned database, struct slice name)
{
    if (set_contains(&redo->withheld[database], name))
        return;
    struct stored_key key = catalog_get(redo->reader, database, name);
    if (deadline_has_passed(key.info.deadline_ms, redo->now_ms) ||
        zset_count_below(&key.member_deadlines, (double)redo->now_ms, true) > 0) {
        write_key(redo, &key);
        set_add(&redo->withheld[database], name);
    }
}

/* False if the filter leaves out a key that the change reads, which the target then need not have. */
static bool prepare_sources(struct redo *redo, const struct change *change)
{
    unsigned database;
    struct slice source;
    if (!change_source(change, &database, &source))
        database = change->database;
    struct fields fields = fields_of(change);
    for (struct field field; fields_next(&fields, &field);) {
        if (field.letter != 'k')
            continue;
        if (!filter_admits_key(&redo->inquiry->filter, database, field.bytes))
            return false;
        revive(redo, database, field.bytes);
    }
    return true;
}

static enum status redo_key(struct redo *redo, const struct logged_change *logged, struct error *error)
{
    const struct change *change = &logged->change;
    enum effect effect = effect_of(change)->effect;
    struct slice source;
    redo->needs_outcome = false;
    if (!filter_admits_key(&redo->inquiry->filter, change->database, change->key)) {
        if (effect == EFFECT_RENAMES && change_source(change, &redo->resp.database, &source))
            SEND(&redo->resp, "DEL", source);
    } else if (prepare_sources(redo, change)) {
        if (!effect_is_on_whole_keys(effect) && effect != EFFECT_SETS_STRING &&
            effect != EFFECT_EXPIRES_MEMBERS)
            revive(redo, change->database, change->key);
        redo->change = *change;
        redo->key = catalog_get(redo->reader, change->database, change->key);
        redo_send_change(redo);
    } else {
        redo->needs_outcome = true;
    }
    enum status status = change_apply(redo->engine, logged, redo->inquiry->source.path, error);
    if (status == STATUS_OK && redo->needs_outcome) {
        struct stored_key outcome = catalog_get(redo->reader, change->database, change->key);
        write_key(redo, &outcome);
    }
    return status;
}

static enum status take_change(void *context, const struct logged_change *logged, struct error *error)
{
    struct redo *redo = context;
    const struct inquiry *inquiry = redo->inquiry;
    const struct change *change = &logged->change;
    struct slice record = logged->record->bytes;
    if (logged->change.bytes.data == record.data)
        resp_open_group(&redo->resp);
    enum status status;
    if ((inquiry->op && strcmp(change->kind->name, inquiry->op) != 0) ||
        !filter_admits_change(&inquiry->filter, change))
        status = change_apply(redo->engine, logged, inquiry->source.path, error);
    else
        status = (change->kind->keyless ? redo_databases : redo_key)(redo, logged, error);
    if (status == STATUS_OK &&
        logged->change.bytes.data + logged->change.bytes.size == record.data + record.size)
        resp_close_group(&redo->resp);
    return status;
}

static void send_withheld(void *context, const struct element *name)
{
    struct redo *redo = context;
    struct stored_key key = catalog_get(redo->reader, redo->resp.database, name->bytes);
    if (deadline_has_passed(key.info.deadline_ms, redo->now_ms + NEAR_DEADLINE_MS))
        commands_set_deadline(&redo->resp, key.name, key.info.deadline_ms);
    commands_set_member_deadlines(&redo->resp, key.name, &key, redo->now_ms + NEAR_DEADLINE_MS);
}

static enum status redo_history(struct redo *redo, struct history *history, struct error *error)
{
    struct inquiry *inquiry = redo->inquiry;
    redo->reader = catalog_reader(redo->engine);
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        redo->withheld[database] = value_empty(redo->reader->space, VALUE_SET);
    enum status status = history_visit(history, inquiry->choice.until, take_change, redo, error);
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        redo->resp.database = database;
        if (status == STATUS_OK && !inquiry->drop_deadlines)
            elements_visit(&redo->withheld[database], send_withheld, redo, NULL);
        value_destroy(&redo->withheld[database], NULL);
    }
    resp_end(&redo->resp);
    transaction_destroy(redo->reader);
    return status;
}

enum status inspect_redo(struct inquiry *inquiry, struct error *error)
{
    struct redo redo = {inquiry, .resp = {.sink = &inquiry->sink}, .now_ms = clock_wall_ms(&system_clock)};
    struct history history;
    enum status status = history_open(&history, &inquiry->source, inquiry->choice.point, error);
    if (status == STATUS_OK) {
        bool from_start = moment_is_latest(inquiry->after);
        struct moment start = {history_start(&history).lsn, INT64_MAX};
        if (from_start && start.lsn > 0)
            cli_note("the commands begin after LSN %" PRIu64
                     ", and need a target with the data of that moment",
                     start.lsn);
        status = history_load(&history, from_start ? start : inquiry->after, &redo.engine, error);
    }
    if (status == STATUS_OK) {
        status = redo_history(&redo, &history, error);
        engine_destroy(redo.engine);
    }
    history_close(&history);
    return status;
}
