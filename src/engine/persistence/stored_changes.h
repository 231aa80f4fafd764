/* Goes through the changes in a data directory's log. */
#pragma once

#include "engine/changes/change.h"

struct log_record;
struct source;

/* Where a change lies in the log. */
struct change_place {
    const struct log_record *record;
    struct slice bytes;  /* all of the change, within the record */
    bool spans_segments; /* its record does */
};

typedef enum status stored_change_visitor(void *context, struct change *change, struct change_place place,
                                          struct error *error);

/* Visits the changes after the source's newest snapshot, until the visitor fails. */
MUST_USE enum status change_visit_log(const struct source *source, stored_change_visitor *visit,
                                      void *context, struct error *error);
