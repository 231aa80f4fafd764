/* The report's chart of writes over time. */
#pragma once

#include "tools/inspect/log/changes.h"

enum {
    ACTIVITY_BAR_LIMIT = 120
};

/* Set the filter of one that is otherwise zeros. Its bars widen as the changes cover more time. */
struct activity {
    const struct filter *filter;
    uint64_t changes;
    int64_t start_us;
    size_t width_index;
    size_t bar_count;
    struct activity_bar {
        uint64_t changes;
        bool flush;
    } bars[ACTIVITY_BAR_LIMIT];
    struct moment last_flush; /* zeros if there was none */
};

/* A change_visitor for a struct activity. It never fails. */
enum status activity_add(void *context, const struct logged_change *logged, struct error *error);

void activity_draw(struct buffer *html, const struct activity *activity);
