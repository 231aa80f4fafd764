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

const struct change_kind *change_kind_of(uint8_t op)
{
    static const struct change_family *const families[] = {
        [OPS_OF_KEY / OPS_A_FAMILY] = &key_changes,
        [OPS_OF_STRING / OPS_A_FAMILY] = &string_changes,
        [OPS_OF_LIST / OPS_A_FAMILY] = &list_changes,
        [OPS_OF_SET / OPS_A_FAMILY] = &set_changes,
        [OPS_OF_ZSET / OPS_A_FAMILY] = &zset_changes,
        [OPS_OF_HASH / OPS_A_FAMILY] = &hash_changes,
        [OPS_OF_MEMBER_DEADLINE / OPS_A_FAMILY] = &member_deadline_changes,
        [OPS_OF_VALUE / OPS_A_FAMILY] = &value_changes,
    };
    _Static_assert(COUNT_OF(families) * OPS_A_FAMILY == UINT8_MAX + 1, "every op has a family");
    const struct change_kind *kind = &families[op / OPS_A_FAMILY]->kinds[op % OPS_A_FAMILY];
    return kind->name ? kind : NULL;
}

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
    change->database = read_u8(record);
    change->key = read_sized(record);
    change->fields = reader_of(read_bytes(record, read_u32(record)));
    change->kind = change_kind_of(change->op);
    if (record->failed || !change->kind || change->database >= DATABASE_COUNT)
        return false;
    change->bytes = slice_of(start, (size_t)(record->rest.data - start));
    return fields_match_row(change);
}
