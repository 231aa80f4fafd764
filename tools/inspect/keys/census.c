#include "tools/inspect/keys/census.h"

#include "base/require.h"

#include <search.h>

#define STATS_COLUMNS "keys", "members", "bytes", "keys_without_deadline", "member_deadlines"

static void add_stats_cells(struct rows *rows, struct key_stats stats)
{
    rows_count(rows, stats.keys);
    rows_count(rows, stats.members);
    rows_size(rows, stats.bytes);
    rows_count(rows, stats.keys_without_deadline);
    rows_count(rows, stats.member_deadlines);
}

void census_add(void *context, const struct stored_key *key)
{
    struct census *census = context;
    struct key_stats stats = key_stats_of(key);
    const char *encoding = encoding_name(&key->info.value);
    struct census_line *lines = census->types[key->info.value.type];
    size_t i = 0;
    while (i < CENSUS_ENCODING_LIMIT && lines[i].encoding && strcmp(lines[i].encoding, encoding) != 0)
        i++;
    REQUIRE(i < CENSUS_ENCODING_LIMIT);
    lines[i].encoding = encoding;
    key_stats_add(&lines[i].stats, stats);
    key_stats_add(&census->databases[key->database], stats);
    key_stats_add(&census->total, stats);
}

void census_show_encodings(const struct census *census, struct sink *sink)
{
    struct ranking lines = {.order.by = ORDER_BY_BYTES};
    for (unsigned type = VALUE_STRING; type < VALUE_TYPE_LIMIT; type++)
        for (size_t i = 0; i < CENSUS_ENCODING_LIMIT && census->types[type][i].encoding; i++) {
            const struct census_line *line = &census->types[type][i];
            ranking_offer(&lines, (struct ranked){.name = slice_of_text(line->encoding),
                                                  .stats = line->stats,
                                                  .type = (uint8_t)type});
        }
    ranking_settle(&lines);
    struct rows rows;
    rows_begin(&rows, sink,
               (struct rows_layout){COLUMNS("type", "encoding", STATS_COLUMNS), .section = "encodings"});
    for (size_t i = 0; i < lines.count; i++) {
        rows_word(&rows, type_name(lines.items[i].type));
        rows_bytes(&rows, lines.items[i].name);
        add_stats_cells(&rows, lines.items[i].stats);
    }
    rows_end(&rows);
    ranking_free(&lines);
}

void census_show_databases(const struct census *census, struct sink *sink)
{
    struct rows rows;
    rows_begin(&rows, sink, (struct rows_layout){COLUMNS("db", STATS_COLUMNS), .section = "databases"});
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        if (census->databases[database].keys == 0)
            continue;
        rows_count(&rows, database);
        add_stats_cells(&rows, census->databases[database]);
    }
    rows_end(&rows);
}

/* Sets `*depth` to the number of separators that it took. */
static struct slice take_prefix(struct slice key, struct slice separator, uint64_t *depth)
{
    size_t end = 0;
    uint64_t taken = 0;
    for (; taken < *depth && end < key.size; taken++) {
        const uint8_t *found = memmem(key.data + end, key.size - end, separator.data, separator.size);
        if (!found)
            break;
        end = (size_t)(found - key.data) + separator.size;
    }
    *depth = taken;
    return slice_of(key.data, end);
}

struct slice prefix_of(struct slice key, struct slice separator, uint64_t depth)
{
    return take_prefix(key, separator, &depth);
}

struct prefix {
    struct slice name;
    struct key_stats stats;
};

static int compare_prefixes(const void *left, const void *right)
{
    return slice_compare(((const struct prefix *)left)->name, ((const struct prefix *)right)->name);
}

void prefix_census_add(struct prefix_census *census, struct slice name, struct key_stats stats)
{
    struct prefix wanted = {name, stats};
    struct prefix **slot = tsearch(&wanted, &census->tree, compare_prefixes);
    REQUIRE(slot);
    if (*slot != &wanted) {
        key_stats_add(&(*slot)->stats, stats);
        return;
    }
    *slot = arena_allocate(&census->arena, sizeof wanted);
    **slot = (struct prefix){arena_copy(&census->arena, name), stats};
}

static void offer_node(const void *node, VISIT visit, void *ranking)
{
    const struct prefix *prefix = *(const struct prefix *const *)node;
    if (visit == postorder || visit == leaf)
        ranking_offer(ranking, (struct ranked){.name = prefix->name, .stats = prefix->stats});
}

static void leave_to_arena(void *prefix)
{
    (void)prefix;
}

void prefix_census_rank(struct prefix_census *census, struct ranking *ranking)
{
    twalk_r(census->tree, offer_node, ranking);
    ranking_settle(ranking);
    tdestroy(census->tree, leave_to_arena);
    arena_free(&census->arena);
    *census = (struct prefix_census){0};
}

void show_keys(const struct ranking *keys, struct sink *sink)
{
    struct rows rows;
    rows_begin(&rows, sink,
               (struct rows_layout){COLUMNS("db", "key", "type", "encoding", "members", "bytes", "deadline",
                                            "member_deadlines"),
                                    .abridged = sink->format == FORMAT_HTML});
    for (size_t i = 0; i < keys->count; i++) {
        const struct ranked *key = &keys->items[i];
        rows_count(&rows, key->database);
        rows_bytes(&rows, key->name);
        rows_word(&rows, type_name(key->type));
        rows_word(&rows, key->encoding);
        rows_count(&rows, key->stats.members);
        rows_size(&rows, key->stats.bytes);
        rows_deadline(&rows, key->deadline_ms);
        rows_count(&rows, key->stats.member_deadlines);
    }
    rows_end(&rows);
}

void show_prefixes(const struct ranking *prefixes, struct slice separator, struct sink *sink)
{
    struct rows rows;
    rows_begin(&rows, sink,
               (struct rows_layout){COLUMNS("prefix", "depth", STATS_COLUMNS),
                                    .abridged = sink->format == FORMAT_HTML});
    for (size_t i = 0; i < prefixes->count; i++) {
        const struct ranked *prefix = &prefixes->items[i];
        uint64_t depth = UINT64_MAX;
        take_prefix(prefix->name, separator, &depth);
        if (depth == 0 && (sink->format == FORMAT_TABLE || sink->format == FORMAT_HTML))
            rows_word(&rows, "(no prefix)");
        else
            rows_bytes(&rows, prefix->name);
        rows_count(&rows, depth);
        add_stats_cells(&rows, prefix->stats);
    }
    rows_end(&rows);
}
