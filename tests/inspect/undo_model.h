/* The rules of docs/undo.md, written naively. It learns what a request did by comparing all the server's data
 * before and after, and knows nothing of the log. No deadline passes. */
#pragma once

#include "tests/inspect/inspection.h"

/* All that the server's first databases hold, by "db:key". Each key has a type, a deadline, and `values` and
 * `deadlines` by member; a string is the one value, and a list has `elements`. The caller releases it. */
json_t *model_read(struct remote *client);

enum request_kind {
    ON_WHOLE_KEYS, /* the key, and for a rename the second word too */
    ON_DATABASES,
    ON_DEADLINE,
    ON_STRING,
    ON_LIST,
    ADDS_MEMBERS,
    SETS_FIELD, /* even to the value that it has */
    UPDATES_MEMBER,
    REMOVES_MEMBERS,
    ON_MEMBER_DEADLINES,
};

/* A request that was logged. */
struct model_write {
    enum request_kind kind;
    const struct phrase *request;
    const char *keys[2]; /* "db:key" of those that it wrote, or "db:" for databases; the second may be NULL */
    const json_t *before, *after;
};

/* These work on the wanted data, which begins as a copy of the data before the mistake. */
void model_take_mistake(json_t *wanted, const struct model_write *write);
void model_end_mistake(json_t *wanted, const json_t *live);
void model_take_later(json_t *wanted, const struct model_write *write);
/* Puts it in the form of model_read. */
void model_finish(json_t *wanted);
