/* The newest unbroken stretch of a source's log, read in order from any moment. Commands that are made from
 * the log need one: across a gap they would miss writes. */
#pragma once

#include "tools/inspect/log/changes.h"

struct history {
    struct tool_source *source;
    const struct history_range *first, *last;
    const struct history_range *current;
    struct history_range_reader reader;
    uint64_t lsn; /* of the last record that was read or passed over */
};

/* `point` ends it at that point of a backup, unless it is 0. Close it even after a failure. */
MUST_USE enum status history_open(struct history *history, struct tool_source *source, uint64_t point,
                                  struct error *error);
void history_close(struct history *history);

/* The oldest moment that can be loaded. */
struct moment history_start(const struct history *history);

/* Makes the record after `lsn`, which is not before the start, the next to be read. */
MUST_USE enum status history_seek(struct history *history, uint64_t lsn, struct error *error);
/* The same for a moment, and makes an engine with the data of that moment, for the caller to destroy. */
MUST_USE enum status history_load(struct history *history, struct moment moment, struct engine **engine,
                                  struct error *error);

/* STATUS_NOT_FOUND at the end. The record lasts until the next call. */
MUST_USE enum status history_next(struct history *history, struct log_record *record, struct error *error);
/* Visits the changes of the next records, up to a moment. Only a seek or a load may follow. */
MUST_USE enum status history_visit(struct history *history, struct moment until, change_visitor *visit,
                                   void *context, struct error *error);
