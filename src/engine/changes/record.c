#include "engine/changes/record.h"

#include "engine/engine_internal.h"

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

static bool fields_match_row(const struct change *change)
{
    struct fields fields = fields_of(change);
    for (struct field field; fields_next(&fields, &field);)
        if (isnan(field.score))
            return false;
    return reader_finished(&fields.rest.fields) && !*fields.letters;
}

bool change_next(struct reader *record, struct change *change)
{
    const uint8_t *start = record->rest.data;
    size_t zeros = 0;
    while (zeros < record->rest.size && start[zeros] == 0)
        zeros++;
    if (zeros > 0) {
        struct slice nothing = slice_of(start, 0);
        *change = (struct change){&erased, .key = nothing, .fields = reader_of(nothing),
                                  .bytes = read_bytes(record, zeros)};
        return true;
    }
    change->op = read_u8(record);
    uint64_t database = read_varint(record);
    change->key = read_sized(record);
    change->fields = reader_of(read_bytes(record, read_u32(record)));
    change->kind = change_kind_of(change->op);
    if (record->failed || !change->kind || database >= DATABASE_COUNT)
        return false;
    change->database = (uint8_t)database;
    change->bytes = slice_of(start, (size_t)(record->rest.data - start));
    return fields_match_row(change);
}
