#include "types/view.h"

#include "base/memory.h"
#include "structures/dictionary/collector.h"
#include "types/compact.h"

struct view {
    struct version *version; /* its header is the object, the flat bytes or the table */
    struct value value;
    struct key_holder holder;
};

static struct view *view_of(struct version *version)
{
    struct view *view = memory_allocate(sizeof *view);
    *view = (struct view){.version = version};
    return view;
}

struct view *view_take(const struct value *value)
{
    struct flat_room room;
    const struct value ordinary = value_expand(value, &room);
    value = &ordinary;
    struct view *view =
        view_of(value->object ? value_class_of(value->type)->freeze(value)
                              : version_take((struct page_owner){value->space->heap, 0}, value->flat));
    const void *header = version_header(view->version);
    view->value = value_empty(value->space, value->type);
    view->value.encoding = value->encoding;
    if (value->object)
        view->value.object = (struct object *)header;
    else
        view->value.flat = slice_of(header, value->flat.size);
    if (value->object && value_class_of(value->type)->hold_frozen)
        value_class_of(value->type)->hold_frozen(value, &view->value, &view->holder);
    return view;
}

const struct value *view_value(const struct view *view)
{
    return &view->value;
}

struct view *view_take_table(const struct hashtable *table)
{
    return view_of(version_take(hashtable_owner(table), slice_of(table, sizeof *table)));
}

const struct hashtable *view_table(const struct view *view)
{
    return version_header(view->version);
}

void view_release(struct view *view, struct job *job)
{
    if (view->value.object)
        collector_release(view->value.space->dictionary, &view->holder);
    version_release(view->version, job);
    memory_free(view);
}
