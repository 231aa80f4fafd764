#include "types/elements.h"

enum {
    ADD_WORK = 31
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

bool collection_find(const struct value *value, struct slice member, struct element *element,
                     struct text_room *room)
{
    *element = (struct element){.bytes = member};
    return value_class_of(value->type)->find(value, element, room);
}

bool collection_contains(const struct value *value, struct slice member)
{
    struct element element;
    struct text_room room;
    return collection_find(value, member, &element, &room);
}

bool collection_remove(struct value *value, struct slice member)
{
    return value_class_of(value->type)->remove(value, member);
}
