/* Follows a source's changes on a copy of its data, for what the log alone does not say: the type of a
 * changed key, and the fate of a member in a flush, a delete, a pop by count or a STORE over its key. */
#pragma once

#include "tools/inspect/log/changes.h"

/* `effect` is "added", "removed" or "changed". The key need not be the change's own. */
typedef void effect_visitor(void *context, const struct logged_change *logged, unsigned database,
                            struct slice key, const char *effect);

/* Set the first part of one that is otherwise zeros. */
struct tracer {
    struct tool_source *source;
    const struct filter *filter;
    /* With a member: called for each admitted key in which it fares differently. With none: called with no
     * effect for a change whose key has the filter's type before or after it, or that has no key. */
    struct slice member;
    effect_visitor *visit;
    void *context;

    struct engine *engine;
    struct transaction *reader;
    uint64_t line; /* of a backup's points */
    uint64_t lsn;
    size_t history_range_index;
};

/* Takes every change in turn, from any record on. */
MUST_USE enum status tracer_take(struct tracer *tracer, const struct logged_change *logged,
                                 struct error *error);
void tracer_free(struct tracer *tracer);
