/* Seeded requests that change every type in every encoding, on a few keys with known names. Some fail,
 * and some change nothing. */
#pragma once

#include "base/random.h"
#include "tools/harness/phrase.h"

enum {
    WORKLOAD_DATABASES = 2,
    WORKLOAD_KEYS_A_TYPE = 4,
};

struct workload {
    struct random random;
    size_t most_items;        /* that one request adds */
    int64_t shortest_life_ms; /* of a deadline; the longest is twenty times that */
};

/* Each replaces what `request` holds. */
void workload_write(struct workload *workload, struct phrase *request);
void workload_read(struct workload *workload, struct phrase *request);
/* From a form of the caller's own. workload.c has their notation. */
void workload_expand(struct workload *workload, const char *form, struct phrase *request);
