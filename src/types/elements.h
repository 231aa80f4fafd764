/* A value of any type as a run of elements, for code that takes whole values apart or builds them. */
#pragma once

#include "types/value.h"

struct element {
    struct slice bytes; /* a list's element, a member, a field, or the next piece of a string */
    struct slice value; /* of a field */
    double score;       /* of a sorted set's member; never NaN */
};

/* The element lasts for the call. The visitor may pause the job, but not change the value. */
typedef void element_visitor(void *context, const struct element *element);

/* Strings, lists and sorted sets are visited in their order. */
void elements_visit(const struct value *value, element_visitor *visit, void *context, struct job *job);
/* Only `count` of them from position `first` on, of a list, set or sorted set. */
void elements_visit_run(const struct value *value, uint64_t first, uint64_t count, element_visitor *visit,
                        void *context, struct job *job);

/* Adds one, at the end of a string or list. False if the member or field was there already, or a string
 * would pass its limit. */
MUST_USE bool elements_add(struct value *value, const struct element *element, struct job *job);
