/* The elements of a whole value, one after another in a run of bytes. Each is its sized bytes, and then a
 * sized value or a score if its type has those. The log keeps a whole value in the same way, so one list
 * serves both to build a value and to log it. */
#pragma once

#include "base/bytes.h"
#include "types/value.h"

static inline void element_list_add_bytes(struct buffer *list, struct slice bytes, struct job *job)
{
    append_varint(list, bytes.size);
    if (bytes.size > JOB_COPY_PIECE)
        job_copy(job, buffer_extend(list, bytes.size), bytes.data, bytes.size);
    else
        short_copy(buffer_extend(list, bytes.size), bytes);
}

static inline void element_list_add(struct buffer *list, enum element_payload payload,
                                    const struct element *element, struct job *job)
{
    element_list_add_bytes(list, element->bytes, job);
    if (payload == PAYLOAD_VALUE)
        element_list_add_bytes(list, element->value, job);
    else if (payload == PAYLOAD_SCORE)
        append_double(list, element->score);
}

static inline const uint8_t *element_list_load_bytes(const uint8_t *at, struct slice *bytes)
{
    uint64_t size;
    at = load_varint(at, &size);
    *bytes = slice_of(at, size);
    return at + size;
}

/* Takes the first element off a well-formed list that has one. It borrows from the list. */
static inline void element_list_take(struct slice *list, enum element_payload payload,
                                     struct element *element)
{
    *element = (struct element){0};
    const uint8_t *at = element_list_load_bytes(list->data, &element->bytes);
    if (payload == PAYLOAD_VALUE) {
        at = element_list_load_bytes(at, &element->value);
    } else if (payload == PAYLOAD_SCORE) {
        element->score = load_double(at);
        at += sizeof element->score;
    }
    *list = slice_of(at, list->size - (size_t)(at - list->data));
}
