/* A RESP2 or RESP3 reply as a client sees it. */
#pragma once

#include "base/buffer.h"

/* Each kind is the byte that starts it on the wire. */
enum response_kind {
    RESPONSE_STATUS = '+',
    RESPONSE_ERROR = '-',
    RESPONSE_INTEGER = ':',
    RESPONSE_TEXT = '$',
    RESPONSE_ARRAY = '*',
    RESPONSE_NIL = '_',
    RESPONSE_DOUBLE = ',',
    RESPONSE_BOOLEAN = '#',
    RESPONSE_BIG_NUMBER = '(',
    RESPONSE_VERBATIM = '=',
    RESPONSE_MAP = '%',
    RESPONSE_SET = '~',
    RESPONSE_PUSH = '>',
};

struct response {
    enum response_kind kind;
    char marker;       /* the first byte as sent, which tells the three forms of nil apart */
    struct slice text; /* followed by a NUL */
    int64_t integer;   /* also a boolean's value */
    size_t count;      /* a map has two items an entry */
    struct response *items;
};

bool response_is_aggregate(const struct response *response);

static inline const char *response_text(const struct response *response)
{
    return (const char *)response->text.data;
}

/* A total order, in which only replies of the same form and content are equal. */
int response_compare(const struct response *a, const struct response *b);

/* Sorts the items in runs of `width`, each run by its first item. */
void response_sort(struct response *response, size_t width);

/* Appends a JSON-like form for people, followed by a NUL. */
void response_describe(const struct response *response, struct buffer *out);

/* Finds the value of `field` in a reply to INFO. */
MUST_USE bool response_info_field(const struct response *info, const char *field, struct slice *value);
