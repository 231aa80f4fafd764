/* The retained changes of a source, one at a time, and which of them a filter admits. */
#pragma once

#include "engine/changes/change.h"
#include "tools/common/source/tool_source.h"
#include "tools/inspect/keys/catalog.h"

struct logged_change {
    const struct log_record *record;
    struct change change;
};

typedef enum status change_visitor(void *context, const struct logged_change *logged, struct error *error);

/* Oldest first. STATUS_DAMAGED for a malformed record. */
MUST_USE enum status changes_visit(struct tool_source *source, struct source_choice choice,
                                   change_visitor *visit, void *context, struct error *error);

/* The same for one record of the source at `path`. */
MUST_USE enum status record_visit_changes(const char *path, const struct log_record *record,
                                          change_visitor *visit, void *context, struct error *error);

/* Makes the change in an engine that has all before it. STATUS_DAMAGED if it does not fit. */
MUST_USE enum status change_apply(struct engine *engine, const struct logged_change *logged, const char *path,
                                  struct error *error);

/* By database and name; a change has no type. One that reads or moves an admitted key is admitted, and no
 * pattern hides one that concerns whole databases. */
bool filter_admits_change(const struct filter *filter, const struct change *change);
