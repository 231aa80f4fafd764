#include "engine/change.h"

#include <math.h>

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
