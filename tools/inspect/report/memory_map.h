/* The report's map of memory: a box for each of the largest prefixes, and in it a tile for each of its
 * largest keys and longer prefixes. Whatever is left shares one more, so the areas always add up. */
#pragma once

#include "tools/inspect/keys/ranking.h"

enum {
    MAP_PART_LIMIT = 16
};

/* `prefixes` are those of depth 1: settled, by bytes and at most MAP_PART_LIMIT. `total` is of all keys. */
void memory_map_draw(struct buffer *html, struct engine *engine, const struct filter *filter,
                     struct slice separator, struct progress *progress, const struct ranking *prefixes,
                     struct key_stats total);
