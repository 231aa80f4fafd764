/* Keys added up by type and encoding, by database, and by prefix; and the tables that show them. */
#pragma once

#include "tools/inspect/keys/ranking.h"
#include "tools/inspect/output/rows.h"

enum {
    CENSUS_ENCODING_LIMIT = 8 /* names that one type's encodings have */
};

/* All zeros is an empty one. */
struct census {
    struct key_stats total;
    struct key_stats databases[DATABASE_COUNT];
    struct census_line {
        const char *encoding; /* NULL from the first that is unused */
        struct key_stats stats;
    } types[VALUE_TYPE_LIMIT][CENSUS_ENCODING_LIMIT];
};

/* A catalog_visitor for a struct census. */
void census_add(void *context, const struct stored_key *key);

void census_show_encodings(const struct census *census, struct sink *sink);
void census_show_databases(const struct census *census, struct sink *sink);

/* Up to and including the separator number `depth`, or the last one of a key that has fewer. */
struct slice prefix_of(struct slice key, struct slice separator, uint64_t depth);

/* All zeros is an empty one. Its memory grows with the number of different prefixes. */
struct prefix_census {
    void *tree;
    struct arena arena;
};

void prefix_census_add(struct prefix_census *census, struct slice name, struct key_stats stats);
/* Offers every prefix to the ranking, settles that, and leaves the census empty. */
void prefix_census_rank(struct prefix_census *census, struct ranking *ranking);

/* Both take a settled ranking. */
void show_keys(const struct ranking *keys, struct sink *sink);
void show_prefixes(const struct ranking *prefixes, struct slice separator, struct sink *sink);
