/* `keys` and `prefixes`. */
#include "tools/inspect/keys/census.h"
#include "tools/inspect/verbs/inquiry.h"

static enum status walk_source(struct inquiry *inquiry, catalog_visitor *visit, void *context,
                               struct error *error)
{
    struct loaded loaded;
    enum status status = tool_source_load(&inquiry->source, inquiry->choice, &loaded, error);
    if (status != STATUS_OK)
        return status;
    catalog_walk(loaded.engine, &inquiry->filter, &inquiry->source.progress, visit, context);
    tool_source_leave_engine(loaded.engine);
    return STATUS_OK;
}

enum status inspect_keys(struct inquiry *inquiry, struct error *error)
{
    struct ranking keys = {.order = inquiry->order};
    enum status status = walk_source(inquiry, ranking_offer_key, &keys, error);
    ranking_settle(&keys);
    if (status == STATUS_OK)
        show_keys(&keys, &inquiry->sink);
    ranking_free(&keys);
    return status;
}

struct grouping {
    const struct inquiry *inquiry;
    struct prefix_census census;
};

static void add_to_prefix(void *context, const struct stored_key *key)
{
    struct grouping *grouping = context;
    struct slice prefix = prefix_of(key->name, grouping->inquiry->separator, grouping->inquiry->depth);
    prefix_census_add(&grouping->census, prefix, key_stats_of(key));
}

enum status inspect_prefixes(struct inquiry *inquiry, struct error *error)
{
    struct grouping grouping = {.inquiry = inquiry};
    struct ranking prefixes = {.order = inquiry->order};
    enum status status = walk_source(inquiry, add_to_prefix, &grouping, error);
    prefix_census_rank(&grouping.census, &prefixes);
    if (status == STATUS_OK)
        show_prefixes(&prefixes, inquiry->separator, &inquiry->sink);
    ranking_free(&prefixes);
    return status;
}
