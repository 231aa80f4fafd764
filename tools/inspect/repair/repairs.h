/* The repairs of all keys that some changes concern. The calls come in the order in which they stand here,
 * and each takes a change before it is applied to the engine. */
#pragma once

#include "tools/inspect/output/resp.h"
#include "tools/inspect/repair/repair.h"

struct repairs {
    const struct filter *filter;
    struct progress *progress;
    struct reporter reporter;
    struct engine *engine; /* of the live keys */
    struct transaction *reader;

    struct repair *items;
    size_t count, capacity;
    struct arena names;
    struct value places[DATABASE_COUNT]; /* hashes: each key's place among the items */
    uint32_t replaced_databases;         /* by an unwanted flush or swap, before which all keys were noted */
    uint32_t closed_databases;           /* by a later one */
};

/* The engine must outlast them. */
void repairs_begin(struct repairs *repairs, struct engine *engine, const struct filter *filter,
                   struct progress *progress, struct reporter reporter);

void repairs_take_unwanted(struct repairs *repairs, const struct change *change);
/* Once they were all applied. */
void repairs_end_unwanted(struct repairs *repairs);
/* Optional: those changes are wanted after all, in another engine that has the data from before them. It too
 * must outlast the repairs. */
void repairs_invert(struct repairs *repairs, struct engine *engine);

void repairs_take_later(struct repairs *repairs, const struct logged_change *logged);

/* Reports what is left, by database and name, and writes its commands unless `resp` is NULL. This drops what
 * has expired from the engine. */
void repairs_finish(struct repairs *repairs, struct resp *resp);
void repairs_free(struct repairs *repairs);
