#include "tools/inspect/report/memory_map.h"

#include "tools/inspect/keys/census.h"
#include "tools/inspect/output/text.h"
#include "tools/inspect/report/page.h"

#include <math.h>

enum {
    MAP_ASPECT = 2,      /* as the style has it */
    SLIVER_DIVISOR = 250 /* a part below this fraction of its whole would not show, and joins the rest */
};

struct box {
    double left, top, width, height;
};

/* Largest first, and then what they leave of the whole. */
struct parts {
    size_t count;
    struct part {
        const struct ranked *item; /* NULL for the rest */
        struct key_stats stats;
        struct box box;
    } items[MAP_PART_LIMIT + 1];
};

struct groups {
    const struct ranking *prefixes;
    struct slice separator;
    struct prefix_census longer[MAP_PART_LIMIT];
    struct ranking tiles[MAP_PART_LIMIT];
};

static void add_to_group(void *context, const struct stored_key *key)
{
    struct groups *groups = context;
    struct slice prefix = prefix_of(key->name, groups->separator, 1);
    for (size_t i = 0; i < groups->prefixes->count; i++) {
        if (!slice_equal(prefix, groups->prefixes->items[i].name))
            continue;
        struct slice longer = prefix_of(key->name, groups->separator, 2);
        if (longer.size > prefix.size)
            prefix_census_add(&groups->longer[i], longer, key_stats_of(key));
        else
            ranking_offer_key(&groups->tiles[i], key);
        return;
    }
}

/* Even the empty key with the empty value gets some area. */
static double weight_of(const struct part *part)
{
    return (double)MAX(part->stats.bytes, 1);
}

static double elongation(double area, double thickness)
{
    double length = area / thickness;
    return fmax(length / thickness, thickness / length);
}

/* Lays strips along the shorter side of the free space, each with as many parts as make them squarer. */
static void lay_out(struct parts *parts, struct box free)
{
    double weight_left = 0;
    for (size_t i = 0; i < parts->count; i++)
        weight_left += weight_of(&parts->items[i]);
    double scale = free.width * free.height / weight_left;
    for (size_t first = 0, end; first < parts->count; first = end) {
        bool wide = free.width >= free.height;
        double side = wide ? free.height : free.width;
        double thickness = 0, largest = 0, smallest = INFINITY, best = INFINITY;
        for (end = first; end < parts->count; end++) {
            double area = weight_of(&parts->items[end]) * scale;
            double thicker = thickness + area / side;
            largest = fmax(largest, area);
            smallest = fmin(smallest, area);
            double worst = fmax(elongation(largest, thicker), elongation(smallest, thicker));
            if (end > first && worst > best)
                break;
            best = worst;
            thickness = thicker;
        }
        double along = 0;
        for (size_t i = first; i < end; i++) {
            double length = weight_of(&parts->items[i]) * scale / thickness;
            parts->items[i].box = wide ? (struct box){free.left, free.top + along, thickness, length}
                                       : (struct box){free.left + along, free.top, length, thickness};
            along += length;
        }
        free = wide ? (struct box){free.left + thickness, free.top, free.width - thickness, free.height}
                    : (struct box){free.left, free.top + thickness, free.width, free.height - thickness};
    }
}

static struct parts divide(const struct ranking *largest, struct key_stats whole, struct box space)
{
    struct parts parts = {0};
    struct key_stats rest = whole;
    for (size_t i = 0; i < largest->count && largest->items[i].stats.bytes >= whole.bytes / SLIVER_DIVISOR;
         i++) {
        parts.items[parts.count++] = (struct part){&largest->items[i], .stats = largest->items[i].stats};
        rest.keys -= largest->items[i].stats.keys;
        rest.bytes -= largest->items[i].stats.bytes;
    }
    if (rest.keys)
        parts.items[parts.count++] = (struct part){.stats = rest};
    lay_out(&parts, (struct box){0, 0, space.width, space.height});
    return parts;
}

static const char *noun_of(const struct part *part)
{
    return part->stats.keys == 1 ? "key" : "keys";
}

static void append_name(struct buffer *html, const struct part *part)
{
    if (!part->item) {
        buffer_printf(html, "%s %s", text_of_count(part->stats.keys).text, noun_of(part));
    } else if (part->item->type != VALUE_NONE) {
        page_append_name(html, part->item->name);
    } else if (part->item->name.size == 0) {
        buffer_append(html, SLICE("(no prefix)"));
    } else {
        page_append_name(html, part->item->name);
        buffer_append_byte(html, '*');
    }
}

static void open_part(struct buffer *html, const char *classes, const struct part *part, struct box space)
{
    struct box box = part->box;
    struct cli_text size = cli_size(part->stats.bytes);
    buffer_printf(html,
                  "<div class=\"%s\" style=\"left:%.3f%%;top:%.3f%%;width:%.3f%%;height:%.3f%%\" title=\"",
                  classes, 100 * box.left / space.width, 100 * box.top / space.height,
                  100 * box.width / space.width, 100 * box.height / space.height);
    append_name(html, part);
    buffer_printf(html, "&#10;%s in %s %s\"><div class=\"label\"><bdi>", size.text,
                  text_of_count(part->stats.keys).text, noun_of(part));
    append_name(html, part);
    buffer_printf(html, "</bdi><span>%s</span></div>", size.text);
}

static void draw_tiles(struct buffer *html, const struct ranking *largest, const struct part *group)
{
    struct parts tiles = divide(largest, group->stats, group->box);
    buffer_append(html, SLICE("<div class=\"tiles\">\n"));
    for (size_t i = 0; i < tiles.count; i++) {
        open_part(html, "tile", &tiles.items[i], group->box);
        buffer_append(html, SLICE("</div>\n"));
    }
    buffer_append(html, SLICE("</div>"));
}

void memory_map_draw(struct buffer *html, struct engine *engine, const struct filter *filter,
                     struct slice separator, struct progress *progress, const struct ranking *prefixes,
                     struct key_stats total)
{
    struct groups groups = {prefixes, .separator = separator};
    for (size_t i = 0; i < prefixes->count; i++)
        groups.tiles[i].order = (struct order){ORDER_BY_BYTES, .top = MAP_PART_LIMIT};
    catalog_walk(engine, filter, progress, add_to_group, &groups);
    for (size_t i = 0; i < prefixes->count; i++)
        prefix_census_rank(&groups.longer[i], &groups.tiles[i]);

    struct box space = {0, 0, MAP_ASPECT, 1};
    struct parts parts = divide(prefixes, total, space);
    buffer_append(html, SLICE("<div class=\"map\">\n"));
    for (size_t i = 0; i < parts.count; i++) {
        const struct part *group = &parts.items[i];
        char classes[sizeof "group rest"] = "group rest";
        if (group->item)
            (void)snprintf(classes, sizeof classes, "group c%zu", i % PAGE_COLOR_COUNT);
        open_part(html, classes, group, space);
        if (group->item)
            draw_tiles(html, &groups.tiles[i], group);
        buffer_append(html, SLICE("</div>\n"));
    }
    buffer_append(html, SLICE("</div>\n"));
    for (size_t i = 0; i < prefixes->count; i++)
        ranking_free(&groups.tiles[i]);
}
