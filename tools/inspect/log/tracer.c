#include "tools/inspect/log/tracer.h"

#include "engine/keyspace/member_deadlines.h"
#include "tools/inspect/log/past_data.h"
#include "types/list/list.h"
#include "types/zset/zset.h"

/* What one key has of the member. */
struct holding {
    enum value_type type;
    uint64_t copies; /* above 1 only in a list */
    double score;
    int64_t deadline_ms;
};

struct place {
    unsigned database;
    struct slice key;
};

static uint64_t count_in_list(const struct value *list, uint64_t first, uint64_t count, struct slice member)
{
    uint64_t copies = 0;
    struct list_iterator iterator;
    list_iterate(list, first, LIST_TAIL, &iterator);
    for (struct slice element; count > 0 && list_next(&iterator, &element); count--)
        copies += slice_equal(element, member);
    return copies;
}

static struct holding holding_of(const struct stored_key *key, struct slice member)
{
    const struct value *value = &key->info.value;
    struct holding holding = {value->type, .deadline_ms = member_deadline_in(&key->member_deadlines, member)};
    if (value->type == VALUE_STRING)
        return holding;
    if (value->type == VALUE_LIST)
        holding.copies = count_in_list(value, 0, UINT64_MAX, member);
    else if (value->type == VALUE_ZSET)
        holding.copies = zset_score(value, member, &holding.score);
    else
        holding.copies = collection_contains(value, member);
    return holding;
}

static bool admits_place(const struct tracer *tracer, struct place place)
{
    return filter_admits_key(tracer->filter, place.database, place.key);
}

/* All zeros for a key that is missing or not admitted. */
static struct holding holding_at(struct tracer *tracer, struct place place)
{
    struct stored_key key;
    transaction_next_command(tracer->reader);
    if (!admits_place(tracer, place) || !catalog_find(tracer->reader, place.database, place.key, &key) ||
        !filter_admits_type(tracer->filter, key.info.value.type))
        return (struct holding){0};
    return holding_of(&key, tracer->member);
}

/* Of the fields that are bytes, every `stride`th from the first. */
static uint64_t count_mentions(const struct change *change, struct slice member, unsigned stride)
{
    uint64_t mentions = 0;
    struct fields fields = fields_of(change);
    struct field field;
    for (uint64_t index = 0; fields_next(&fields, &field);)
        if (field.letter == 'b')
            mentions += index++ % stride == 0 && slice_equal(field.bytes, member);
    return mentions;
}

static const char *effect_between(struct holding before, struct holding after, bool written)
{
    if (before.copies != after.copies)
        return before.copies < after.copies ? "added" : "removed";
    bool differs = written || before.type != after.type || before.score != after.score ||
                   before.deadline_ms != after.deadline_ms;
    return before.copies && differs ? "changed" : NULL;
}

static uint64_t count_leaving(const struct value *list, const struct change *change, struct slice member)
{
    struct change rest = *change;
    if (!*change->kind->head || change->op == OP_LINSERT)
        return 0;
    if (change->op == OP_LREM)
        return count_mentions(change, member, 1);
    uint64_t number = (uint64_t)change_integer(&rest);
    if (change->op == OP_LPOP)
        return count_in_list(list, 0, number, member);
    if (change->op == OP_RPOP)
        return count_in_list(list, list_count(list) - number, number, member);
    if (change->op == OP_LSET)
        return count_in_list(list, number, 1, member);
    uint64_t end = number + (uint64_t)change_integer(&rest);
    return count_in_list(list, 0, number, member) + count_in_list(list, end, UINT64_MAX, member);
}

/* Looks only at the elements that come and go: a search of the whole list for each push would be quadratic.
 */
static const char *foresee_in_list(struct tracer *tracer, const struct change *change)
{
    struct stored_key key;
    uint64_t leaving = 0;
    transaction_next_command(tracer->reader);
    if (catalog_find(tracer->reader, change->database, change->key, &key) &&
        key.info.value.type == VALUE_LIST)
        leaving = count_leaving(&key.info.value, change, tracer->member);
    uint64_t arriving = change->op == OP_LREM ? 0 : count_mentions(change, tracer->member, 1);
    return effect_between((struct holding){.copies = leaving}, (struct holding){.copies = arriving}, false);
}

static void tell(const struct tracer *tracer, const struct logged_change *logged, struct place place,
                 const char *effect)
{
    if (effect && admits_place(tracer, place))
        tracer->visit(tracer->context, logged, place.database, place.key, effect);
}

struct sweep {
    struct tracer *tracer;
    const struct logged_change *logged;
    bool swaps;
    unsigned other_database;
};

static void sweep_key(void *context, const struct stored_key *key)
{
    const struct sweep *sweep = context;
    struct tracer *tracer = sweep->tracer;
    struct holding here = holding_of(key, tracer->member);
    struct holding there = {0};
    struct stored_key counterpart;
    if (here.copies == 0)
        return;
    transaction_next_command(tracer->reader);
    if (sweep->swaps && catalog_find(tracer->reader, sweep->other_database, key->name, &counterpart))
        there = holding_of(&counterpart, tracer->member);
    tell(tracer, sweep->logged, (struct place){key->database, key->name}, effect_between(here, there, false));
    if (sweep->swaps && there.copies == 0)
        tell(tracer, sweep->logged, (struct place){sweep->other_database, key->name}, "added");
}

static void sweep_database(struct sweep sweep, unsigned database)
{
    struct filter filter = *sweep.tracer->filter;
    filter.one_database = true;
    filter.database = database;
    catalog_walk(sweep.tracer->engine, &filter, &sweep.tracer->source->progress, sweep_key, &sweep);
}

static void foresee_in_databases(struct tracer *tracer, const struct logged_change *logged)
{
    struct change change = logged->change;
    if (change.op != OP_SWAPDB) {
        sweep_database((struct sweep){.tracer = tracer, .logged = logged}, change.database);
        return;
    }
    uint64_t first = (uint64_t)change_integer(&change);
    uint64_t second = (uint64_t)change_integer(&change);
    if (first < DATABASE_COUNT && second < DATABASE_COUNT) {
        sweep_database((struct sweep){tracer, logged, true, (unsigned)second}, (unsigned)first);
        sweep_database((struct sweep){tracer, logged, true, (unsigned)first}, (unsigned)second);
    }
}

static enum status apply(struct tracer *tracer, const struct logged_change *logged, struct error *error)
{
    return change_apply(tracer->engine, logged, tracer->source->path, error);
}

static enum status trace_type(struct tracer *tracer, const struct logged_change *logged, struct error *error)
{
    const struct change *change = &logged->change;
    struct stored_key key;
    bool fits = change->kind->keyless;
    transaction_next_command(tracer->reader);
    if (catalog_find(tracer->reader, change->database, change->key, &key))
        fits |= key.info.value.type == tracer->filter->type;
    enum status status = apply(tracer, logged, error);
    if (status != STATUS_OK)
        return status;
    if (catalog_find(tracer->reader, change->database, change->key, &key))
        fits |= key.info.value.type == tracer->filter->type;
    if (fits && filter_admits_change(tracer->filter, change))
        tracer->visit(tracer->context, logged, change->database, change->key, NULL);
    return STATUS_OK;
}

static bool is_on_member_deadlines(const struct change *change)
{
    return change->op >= OP_EXPIRE_MEMBERS && change->op <= OP_EXPIRED_UNTIL;
}

static enum status trace_member(struct tracer *tracer, const struct logged_change *logged,
                                struct error *error)
{
    const struct change *change = &logged->change;
    struct place target = {change->database, change->key};
    if (change->kind->keyless) {
        foresee_in_databases(tracer, logged);
        return apply(tracer, logged, error);
    }
    if (change->kind->type == VALUE_LIST) {
        if (filter_admits_type(tracer->filter, VALUE_LIST))
            tell(tracer, logged, target, foresee_in_list(tracer, change));
        return apply(tracer, logged, error);
    }
    if (change->op == OP_EXPIRE || change->op == OP_PERSIST)
        return apply(tracer, logged, error);

    struct place source;
    if (change->op == OP_RENAME && change_source(change, &source.database, &source.key) &&
        holding_at(tracer, source).copies)
        tell(tracer, logged, source, "removed");
    struct holding before = holding_at(tracer, target);
    enum status status = apply(tracer, logged, error);
    if (status != STATUS_OK)
        return status;
    bool written = before.type == VALUE_HASH && !is_on_member_deadlines(change) &&
                   count_mentions(change, tracer->member, 2) > 0;
    tell(tracer, logged, target, effect_between(before, holding_at(tracer, target), written));
    return STATUS_OK;
}

/* Of a backup: the point that the record came from. Its log goes through them in order. */
static const struct backup_point *point_of(struct tracer *tracer, const struct log_record *record)
{
    const struct tool_source *source = tracer->source;
    for (; tracer->history_range_index + 1 < source->range_count; tracer->history_range_index++) {
        const struct history_range *range = &source->ranges[tracer->history_range_index];
        if (record->lsn <= range->last.lsn && record->time_us <= range->last.time_us)
            break;
    }
    return source->ranges[tracer->history_range_index].point;
}

static enum status load_before(struct tracer *tracer, const struct log_record *record,
                               const struct backup_point *point, struct error *error)
{
    struct source_choice choice = {{record->lsn - 1, INT64_MAX}, .point = point ? point->number : 0};
    struct loaded loaded;
    tracer_free(tracer);
    enum status status = past_data_load(tracer->source, choice, &loaded, error);
    if (status == STATUS_OK) {
        tracer->engine = loaded.engine;
        tracer->reader = catalog_reader(loaded.engine);
    }
    return status;
}

enum status tracer_take(struct tracer *tracer, const struct logged_change *logged, struct error *error)
{
    const struct log_record *record = logged->record;
    const struct backup_point *point = point_of(tracer, record);
    uint64_t line = point ? point->line : 0;
    bool begins_record = logged->change.bytes.data == record->bytes.data;
    bool continues = tracer->engine && line == tracer->line && record->lsn == tracer->lsn + begins_record;
    enum status status = continues ? STATUS_OK : load_before(tracer, record, point, error);
    if (status != STATUS_OK)
        return status;
    tracer->line = line;
    tracer->lsn = record->lsn;
    return tracer->member.data ? trace_member(tracer, logged, error) : trace_type(tracer, logged, error);
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer->engine)
        return;
    transaction_destroy(tracer->reader);
    engine_destroy(tracer->engine);
    tracer->engine = NULL;
}
