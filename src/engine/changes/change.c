#include "engine/changes/change.h"

#include "engine/engine_internal.h"
#include "storage/recovery/source.h"

#include <math.h>

static enum status replay_erased(struct transaction *transaction, struct change *change)
{
    (void)change;
    transaction->engine->replayed_erased = true;
    return STATUS_OK;
}

/* It is no op, as nothing ever logs it. */
static const struct change_kind erased = {
    "erased", "", "", .values = VALUES_UNSEEN, .key_use = KEY_BLIND, .replay = replay_erased};

const struct change_kind *change_kind_of(uint8_t op)
{
    static const struct change_family *const families[] = {
        [CHANGE_BASE_KEY / CHANGE_FAMILY_SIZE] = &key_changes,
        [CHANGE_BASE_STRING / CHANGE_FAMILY_SIZE] = &string_changes,
        [CHANGE_BASE_LIST / CHANGE_FAMILY_SIZE] = &list_changes,
        [CHANGE_BASE_SET / CHANGE_FAMILY_SIZE] = &set_changes,
        [CHANGE_BASE_ZSET / CHANGE_FAMILY_SIZE] = &zset_changes,
        [CHANGE_BASE_HASH / CHANGE_FAMILY_SIZE] = &hash_changes,
        [CHANGE_BASE_MEMBER_DEADLINE / CHANGE_FAMILY_SIZE] = &member_deadline_changes,
        [CHANGE_BASE_VALUE / CHANGE_FAMILY_SIZE] = &value_changes,
    };
    _Static_assert(COUNT_OF(families) * CHANGE_FAMILY_SIZE == UINT8_MAX + 1, "every op has a family");
    const struct change_kind *kind = &families[op / CHANGE_FAMILY_SIZE]->kinds[op % CHANGE_FAMILY_SIZE];
    return kind->name ? kind : NULL;
}

static void skip_fields(struct reader *fields, const char *letters)
{
    for (; *letters; letters++) {
        if (*letters == 'b' || *letters == 'k')
            read_sized(fields);
        else if (*letters != 'd')
            read_varint(fields);
        else if (isnan(read_double(fields)))
            *fields = (struct reader){.failed = true};
    }
}

bool change_next(struct reader *record, struct change *change)
{
    size_t zeros = 0;
    while (zeros < record->rest.size && record->rest.data[zeros] == 0)
        zeros++;
    if (zeros > 0) {
        struct slice nothing = slice_of(read_bytes(record, zeros).data, 0);
        *change = (struct change){&erased, .key = nothing, .fields = reader_of(nothing)};
        return true;
    }
    change->op = read_u8(record);
    change->database = read_u8(record);
    change->key = read_sized(record);
    change->fields = reader_of(read_bytes(record, read_u32(record)));
    change->kind = change_kind_of(change->op);
    if (record->failed || !change->kind || change->database >= DATABASE_COUNT)
        return false;
    struct reader fields = change->fields;
    skip_fields(&fields, change->kind->head);
    while (fields.rest.size && *change->kind->repeated)
        skip_fields(&fields, change->kind->repeated);
    return reader_finished(&fields);
}

enum value_type change_value_type(const struct change *change)
{
    switch (change->op - change->op % CHANGE_FAMILY_SIZE) {
    case CHANGE_BASE_STRING:
        return VALUE_STRING;
    case CHANGE_BASE_LIST:
        return VALUE_LIST;
    case CHANGE_BASE_SET:
        return VALUE_SET;
    case CHANGE_BASE_ZSET:
        return VALUE_ZSET;
    case CHANGE_BASE_HASH:
        return VALUE_HASH;
    default:
        return VALUE_NONE;
    }
}

struct slice change_bytes(struct change *change)
{
    return read_sized(&change->fields);
}

int64_t change_integer(struct change *change)
{
    return zigzag_decode(read_varint(&change->fields));
}

double change_double(struct change *change)
{
    return read_double(&change->fields);
}

struct slice change_skip(struct change *change, char letter)
{
    if (letter == 'b' || letter == 'k')
        return change_bytes(change);
    if (letter == 'd')
        change_double(change);
    else
        change_integer(change);
    return (struct slice){0};
}

struct slice *change_all_bytes(struct transaction *transaction, struct change *change, size_t *count)
{
    *count = 0;
    for (struct reader fields = change->fields; fields.rest.size; ++*count)
        read_sized(&fields);
    struct slice *all = arena_allocate(&transaction->arena, *count * sizeof *all);
    for (size_t i = 0; i < *count; i++)
        all[i] = change_bytes(change);
    return all;
}

static enum status visit_record(struct change_place place, stored_change_visitor *visit, void *context,
                                struct error *error)
{
    enum status status = STATUS_OK;
    for (struct reader reader = reader_of(place.record->bytes); reader.rest.size && status == STATUS_OK;) {
        struct slice rest = reader.rest;
        struct change change;
        if (!change_next(&reader, &change))
            return error_set(error, STATUS_DAMAGED, "a change is malformed");
        place.bytes = slice_of(rest.data, rest.size - reader.rest.size);
        status = visit(context, &change, place, error);
    }
    return status;
}

enum status change_visit_log(const struct source *source, stored_change_visitor *visit, void *context,
                             struct error *error)
{
    struct log_reader reader;
    struct log_record record;
    enum status status =
        source_read_whole_log(source, generation_at(&source->generations, MOMENT_LATEST), &reader, error);
    while (status == STATUS_OK && (status = log_reader_next(&reader, &record, error)) == STATUS_OK) {
        bool history_ranges_segments = record.place.segment != reader.segment.header.number;
        status =
            visit_record((struct change_place){&record, .history_ranges_segments = history_ranges_segments},
                         visit, context, error);
    }
    log_reader_close(&reader);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}
