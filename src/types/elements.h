/* A value of any type as a run of elements, for code that takes whole values apart or builds them. */
#pragma once

#include "structures/text/batch.h"
#include "types/value.h"

static inline enum element_payload elements_payload(enum value_type type)
{
    return value_class_of(type)->payload;
}

/* Strings, lists and sorted sets are visited in their order. */
void elements_visit(const struct value *value, element_visitor *visit, void *context, struct job *job);
/* Only `count` of them from position `first` on, of any type but a string. */
void elements_visit_run(const struct value *value, uint64_t first, uint64_t count, element_visitor *visit,
                        void *context, struct job *job);

/* Adds one, at the end of a string or list. False if the member or field was there already, or a string
 * would pass its limit. */
MUST_USE bool elements_add(struct value *value, const struct element *element, struct job *job);

/* Gives an empty value all the elements of a list (types/element_list.h). False for the same reasons; the
 * value is the caller's to destroy then too. */
MUST_USE bool elements_fill(struct value *empty, struct slice list, struct job *job);
/* The same one by one, so the value need not be empty. */
MUST_USE bool elements_add_each(struct value *value, struct slice list, struct job *job);

/* What sets, sorted sets and hashes have in common. */

static inline bool type_is_collection(enum value_type type)
{
    return type > VALUE_NONE && type < VALUE_TYPE_LIMIT && value_class_of(type)->find;
}

/* Fills `element`, which borrows from the value, `member` and `room`, if the member is there. Without a room,
 * it may leave out the payload. */
MUST_USE bool collection_find(const struct value *value, struct slice member, struct element *element,
                              struct text_room *room);
MUST_USE bool collection_contains(const struct value *value, struct slice member);
/* Returns whether it was there. */
bool collection_remove(struct value *value, struct slice member);

/* Call before looking up the member at `index`, for each in turn, so that their cache misses overlap. */
static inline void collection_prefetch_ahead(const struct value *value, const struct slice *members,
                                             size_t count, size_t index)
{
    if (value->object && index % VALUE_PREFETCH_BATCH == 0 && count - index > 1)
        value_prefetch(value, members + index, MIN(count - index, VALUE_PREFETCH_BATCH));
}
