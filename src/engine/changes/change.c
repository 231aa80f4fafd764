#include "engine/changes/change.h"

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

bool change_source(const struct change *change, unsigned *database, struct slice *key)
{
    if (change->kind->source == SOURCE_NONE)
        return false;
    struct change rest = *change;
    int64_t index = change_integer(&rest);
    *database = (unsigned)index;
    *key = change_bytes(&rest);
    return index >= 0 && index < DATABASE_COUNT;
}

uint32_t change_databases(const struct change *change)
{
    uint32_t databases = 0;
    struct fields fields = fields_of(change);
    for (struct field field; fields_next(&fields, &field);)
        databases |= (uint64_t)field.integer < DATABASE_COUNT ? 1U << field.integer : 0;
    return *change->kind->head ? databases : 1U << change->database;
}

void change_visit_keys(const struct change *change, access_visitor *visit, void *context)
{
    const struct change_kind *kind = change->kind;
    if (kind->keyless) {
        for (uint32_t left = change_databases(change); left; left &= left - 1)
            visit(context, (unsigned)__builtin_ctz(left), NULL, ACCESS_WRITE);
        return;
    }
    visit(context, change->database, &change->key, ACCESS_WRITE);
    unsigned database;
    struct slice source;
    if (change_source(change, &database, &source)) {
        visit(context, database, &source, kind->source == SOURCE_MOVED ? ACCESS_WRITE : ACCESS_READ);
    } else if (strchr(kind->head, 'k') || strchr(kind->repeated, 'k')) {
        struct fields fields = fields_of(change);
        for (struct field field; fields_next(&fields, &field);)
            if (field.letter == 'k')
                visit(context, change->database, &field.bytes, ACCESS_READ);
    }
}
