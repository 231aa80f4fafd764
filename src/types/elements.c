#include "types/elements.h"

#include "types/element_list.h"

enum {
    ADD_WORK = 31,
    /* Filling at once takes up to a hundred bytes of scratch for each element, which nobody has asked for. */
    MOST_FILLED_AT_ONCE = 1 << 17,
};

void elements_visit_run(const struct value *value, uint64_t first, uint64_t count, element_visitor *visit,
                        void *context, struct job *job)
{
    value_class_of(value->type)->walk(value, &(struct element_walk){visit, context, job, first, count});
}

void elements_visit(const struct value *value, element_visitor *visit, void *context, struct job *job)
{
    elements_visit_run(value, 0, UINT64_MAX, visit, context, job);
}

bool elements_add(struct value *value, const struct element *element, struct job *job)
{
    job_spend(job, ADD_WORK + work_of_bytes(element->bytes.size + element->value.size));
    return value_class_of(value->type)->add(value, element, job);
}

bool elements_add_each(struct value *value, struct slice list, struct job *job)
{
    const struct value_class *class = value_class_of(value->type);
    while (list.size > 0) {
        struct element elements[VALUE_PREFETCH_BATCH];
        struct slice members[VALUE_PREFETCH_BATCH];
        size_t count = 0;
        while (count < VALUE_PREFETCH_BATCH && list.size > 0)
            element_list_take(&list, class->payload, &elements[count++]);
        for (size_t i = 0; i < count; i++)
            members[i] = elements[i].bytes;
        if (class->prefetch)
            value_prefetch(value, members, count);
        for (size_t i = 0; i < count; i++)
            if (!elements_add(value, &elements[i], job))
                return false;
    }
    return true;
}

bool elements_fill(struct value *empty, struct slice list, struct job *job)
{
    const struct value_class *class = value_class_of(empty->type);
    size_t count = 0;
    struct slice rest = list;
    for (; class->fill && rest.size > 0 && count < MOST_FILLED_AT_ONCE; count++, job_spend(job, 1))
        element_list_take(&rest, class->payload, &(struct element){0});
    bool fills =
        count > 0 && rest.size == 0 && (!class->is_worth_filling || class->is_worth_filling(list, count));
    return fills ? class->fill(empty, list, count, job) : elements_add_each(empty, list, job);
}

bool collection_find(const struct value *value, struct slice member, struct element *element,
                     struct text_room *room)
{
    *element = (struct element){.bytes = member};
    return value_class_of(value->type)->find(value, element, room);
}

bool collection_contains(const struct value *value, struct slice member)
{
    struct element element;
    return collection_find(value, member, &element, NULL);
}

bool collection_remove(struct value *value, struct slice member)
{
    return value_class_of(value->type)->remove(value, member);
}
