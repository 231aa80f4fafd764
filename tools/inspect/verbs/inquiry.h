/* One run of the inspector: what was asked, of which source, and where the answer goes. */
#pragma once

#include "tools/common/source/tool_source.h"
#include "tools/inspect/keys/catalog.h"
#include "tools/inspect/keys/ranking.h"
#include "tools/inspect/output/rows.h"

struct inquiry {
    struct tool_source source;
    struct source_choice choice;
    struct filter filter;
    struct sink sink;

    /* Each verb reads some of these. A slice whose option was not given has no data. */
    const char *second_path;
    const char *base_path; /* if the source is a tail */
    struct slice key;
    struct slice member;
    const char *op;
    struct moment after; /* MOMENT_LATEST in what was not given */
    struct order order;
    uint64_t depth;
    struct slice separator;
    bool keys_only;
    bool drop_deadlines;
    bool replace;
    bool merge;

    bool differs; /* the answer of `diff` */
};

typedef enum status verb(struct inquiry *inquiry, struct error *error);

verb inspect_summary, inspect_keys, inspect_prefixes, inspect_get, inspect_log, inspect_verify, inspect_diff,
    inspect_dump, inspect_report, inspect_undo, inspect_reapply;
/* What `log` does for the format resp. */
verb inspect_redo;

static inline bool moment_is_latest(struct moment moment)
{
    return moment.lsn == MOMENT_LATEST.lsn && moment.time_us == MOMENT_LATEST.time_us;
}
