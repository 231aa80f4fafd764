/* `report`: one HTML page, whose size does not depend on the data's. */
#include "tools/common/time_text.h"
#include "tools/inspect/keys/census.h"
#include "tools/inspect/output/text.h"
#include "tools/inspect/report/activity.h"
#include "tools/inspect/report/memory_map.h"
#include "tools/inspect/report/page.h"
#include "tools/inspect/verbs/inquiry.h"

#include <inttypes.h>

enum {
    DEFAULT_KEY_COUNT = 20
};

struct report {
    struct inquiry *inquiry;
    struct buffer html;
    struct census census;
    struct prefix_census prefix_census;
    struct ranking prefixes;
    struct ranking keys;
    struct activity activity;
};

static void count_key(void *context, const struct stored_key *key)
{
    struct report *report = context;
    census_add(&report->census, key);
    ranking_offer_key(&report->keys, key);
    prefix_census_add(&report->prefix_census, prefix_of(key->name, report->inquiry->separator, 1),
                      key_stats_of(key));
}

static void describe_scope(struct report *report, const struct loaded *loaded)
{
    static const char *const kinds[] = {[TOOL_SOURCE_DIRECTORY] = "A Venn data directory",
                                        [TOOL_SOURCE_BACKUP] = "A Venn backup",
                                        [TOOL_SOURCE_RDB] = "An RDB file"};
    const struct filter *filter = &report->inquiry->filter;
    struct buffer *html = &report->html;
    const struct tool_source *source = &report->inquiry->source;
    buffer_printf(html, "<p>%s", source->redis.is_aof ? "An append-only file" : kinds[source->kind]);
    if (loaded->range)
        buffer_printf(html, ", as of LSN %" PRIu64 " at <time>%s</time>", loaded->reached.lsn,
                      time_format(loaded->reached.time_us).text);
    buffer_append_byte(html, '.');
    if (filter->one_database)
        buffer_printf(html, " Only database %u.", filter->database);
    if (filter->type != VALUE_NONE)
        buffer_printf(html, " Only keys of type %s, except in the chart of writes.", type_name(filter->type));
    if (filter->pattern.data) {
        buffer_append(html, SLICE(" Only keys that match <code>"));
        page_append_name(html, filter->pattern);
        buffer_append(html, SLICE("</code>."));
    }
    buffer_append(html, SLICE("</p>\n"));
}

static void add_figures(struct report *report)
{
    struct key_stats total = report->census.total;
    const struct {
        const char *name;
        struct cli_text value;
    } figures[] = {
        {"Memory", cli_size(total.bytes)},
        {"Keys", text_of_count(total.keys)},
        {"Members", text_of_count(total.members)},
        {"Keys with a deadline", text_of_count(total.keys - total.keys_without_deadline)},
        {"Retained changes", text_of_count(report->activity.changes)},
    };
    buffer_append(&report->html, SLICE("<dl class=\"figures\">\n"));
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        buffer_printf(&report->html, "<div><dt>%s</dt><dd>%s</dd></div>\n", figures[i].name,
                      figures[i].value.text);
    buffer_append(&report->html, SLICE("</dl>\n"));
}

/* Ends the section before, and leaves the sink ready for a table. */
static struct sink *next_section(struct report *report, const char *title)
{
    buffer_printf(&report->html, "</section>\n<section>\n<h2>%s</h2>\n", title);
    sink_write(&report->inquiry->sink, &report->html);
    return &report->inquiry->sink;
}

static void add_sections(struct report *report, struct engine *engine)
{
    struct buffer *html = &report->html;
    bool has_keys = report->census.total.keys > 0;
    buffer_append(html, SLICE("<section>\n<h2>Memory by prefix</h2>\n"));
    if (has_keys) {
        buffer_append(html, SLICE("<p>Area is bytes in memory. Point at a tile for its figures.</p>\n"));
        struct inquiry *inquiry = report->inquiry;
        memory_map_draw(html, engine, &inquiry->filter, inquiry->separator, &inquiry->source.progress,
                        &report->prefixes, report->census.total);
        show_prefixes(&report->prefixes, inquiry->separator, next_section(report, "Largest prefixes"));
        show_keys(&report->keys, next_section(report, "Largest keys"));
        census_show_encodings(&report->census, next_section(report, "Encodings"));
        census_show_databases(&report->census, next_section(report, "Databases"));
    } else {
        buffer_append(html, SLICE("<p>There are no keys.</p>\n"));
    }
    next_section(report, "Writes over time");
    if (report->activity.changes)
        activity_draw(html, &report->activity);
    else
        buffer_append(html, SLICE("<p>No changes are retained.</p>\n"));
    buffer_append(html, SLICE("</section>\n"));
}

enum status inspect_report(struct inquiry *inquiry, struct error *error)
{
    struct report report = {
        inquiry,
        .prefixes.order = {ORDER_BY_BYTES, .top = MAP_PART_LIMIT},
        .keys.order = {ORDER_BY_BYTES, .top = inquiry->order.top ? inquiry->order.top : DEFAULT_KEY_COUNT},
        .activity.filter = &inquiry->filter,
    };
    struct loaded loaded;
    enum status status =
        changes_visit(&inquiry->source, inquiry->choice, activity_add, &report.activity, error);
    if (status == STATUS_OK)
        status = tool_source_load(&inquiry->source, inquiry->choice, &loaded, error);
    if (status != STATUS_OK)
        return status;
    catalog_walk(loaded.engine, &inquiry->filter, &inquiry->source.progress, count_key, &report);
    prefix_census_rank(&report.prefix_census, &report.prefixes);
    ranking_settle(&report.keys);

    page_begin(&report.html, slice_of_text(inquiry->source.path));
    describe_scope(&report, &loaded);
    add_figures(&report);
    add_sections(&report, loaded.engine);
    page_end(&report.html);
    sink_write(&inquiry->sink, &report.html);

    buffer_free(&report.html);
    ranking_free(&report.prefixes);
    ranking_free(&report.keys);
    tool_source_leave_engine(loaded.engine);
    return STATUS_OK;
}
