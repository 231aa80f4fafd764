/* Puts the elements of a SORT in order by their weights. */
#pragma once

#include "base/arena.h"
#include "base/radix_sort.h"

struct weighted {
    struct slice element;
    union {
        double score;
        struct slice text; /* NULL data if its key is missing, which comes before any text */
    };
};

/* Equal scores go by their elements, and equal texts stay as they are. */
struct ordering {
    const struct weighted *items;
    size_t count;
    bool descending, alphabetic;
    struct job *job;
};

/* The values of the result are the indexes of the items at the ranks from `first` to before `end`. It takes
 * two sort_items in the arena for each of the items. */
const struct sort_item *sort_order(const struct ordering *ordering, size_t first, size_t end,
                                   struct arena *arena);
