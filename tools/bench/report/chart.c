#include "tools/bench/report/report.h"

#include <math.h>

/* In pixels. */
enum {
    WIDTH = 930,
    MARGIN = 20,
    TOP = 86,
    LINE = 20,
    BAR = 13,
    BASELINE = 11, /* of text, below the top of a bar */
    SECTION_GAP = 10,
    LEVEL_X = 400, /* where a factor of 1 lies */
    DECADE = 120,
    MOST_DECADES = 3,
    GAP = 6,
};

/* The later sections guard against bad cases, and mostly have targets of their own. */
static bool is_charted(const struct bench *bench, const struct figure *figure)
{
    return figure->section <= REPLICAS && !isnan(report_factor(bench, figure));
}

static void draw_bar(const struct bench *bench, const struct figure *figure, int y, struct buffer *out)
{
    double factor = report_factor(bench, figure);
    /* A loss runs to the left, as far as there is room before the label. */
    double length = fmax(-2 * MARGIN, DECADE * fmin(log10(factor), MOST_DECADES));
    buffer_printf(out, "<text x='%d' y='%d'>%s</text>\n", MARGIN, y + BASELINE, figure->row->label);
    buffer_printf(out, "<rect x='%.1f' y='%d' width='%.1f' height='%d' rx='2' fill='%s'/>\n",
                  LEVEL_X + fmin(length, 0), y, fabs(length), BAR, factor >= 1 ? "#2f6fde" : "#d1453b");
    buffer_printf(out, "<text x='%.1f' y='%d' font-weight='bold'>", LEVEL_X + fmax(length, 0) + GAP,
                  y + BASELINE);
    report_times(factor, out);
    buffer_printf(out, "</text>\n");
    buffer_printf(out, "<text x='%d' y='%d' text-anchor='end' fill='#59636e'>", WIDTH - MARGIN, y + BASELINE);
    report_quantity(samples_median(&figure->samples[0]), figure->row->unit, out);
    buffer_printf(out, " vs ");
    report_quantity(report_best_peer(bench, figure), figure->row->unit, out);
    buffer_printf(out, "</text>\n");
}

/* Returns where the bars end. */
static int draw_bars(const struct bench *bench, struct buffer *out)
{
    int y = TOP;
    enum section section = SECTION_COUNT;
    for (const struct figure *figure = bench->figures; figure < bench->figures + bench->done_count;
         figure++) {
        if (!is_charted(bench, figure))
            continue;
        if (figure->section != section) {
            y += section == SECTION_COUNT ? 0 : SECTION_GAP;
            section = figure->section;
            buffer_printf(out, "<text x='%d' y='%d' font-size='13' font-weight='bold'>%s</text>\n", MARGIN,
                          y + BASELINE, section_titles[section]);
            y += LINE;
        }
        draw_bar(bench, figure, y, out);
        y += LINE;
    }
    return y;
}

static void draw_frame(const struct bench *bench, int bottom, struct buffer *out)
{
    buffer_printf(out, "<rect width='100%%' height='100%%' rx='6' fill='#fff'/>\n");
    buffer_printf(out, "<text x='%d' y='%d' font-size='17' font-weight='bold'>Venn against ", MARGIN,
                  MARGIN + BASELINE);
    report_peers(bench, out);
    buffer_printf(
        out,
        "</text>\n<text x='%d' y='%d' fill='#59636e'>Times smaller or faster, on a logarithmic scale. "
        "Venn syncs every write before it answers.</text>\n",
        MARGIN, MARGIN + BASELINE + LINE);
    for (int decade = 0; decade < MOST_DECADES; decade++) {
        int x = LEVEL_X + decade * DECADE;
        buffer_printf(out, "<path d='M%d %dV%d' stroke='%s'/>\n", x, TOP, bottom,
                      decade ? "#e4e8ec" : "#8c959f");
        buffer_printf(out, "<text x='%d' y='%d' text-anchor='middle' fill='#59636e'>%gx</text>\n", x,
                      TOP - GAP, pow(10, decade));
    }
    buffer_printf(out, "<text x='%d' y='%d' text-anchor='end' fill='#59636e'>Venn vs peer</text>\n",
                  WIDTH - MARGIN, TOP - GAP);
}

void report_chart(const struct bench *bench, struct buffer *out)
{
    struct buffer bars = {0};
    int bottom = draw_bars(bench, &bars);
    buffer_printf(out,
                  "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
                  "font-family='system-ui, sans-serif' font-size='12' fill='#1f2328'>\n",
                  WIDTH, bottom + MARGIN, WIDTH, bottom + MARGIN);
    draw_frame(bench, bottom, out);
    buffer_append(out, buffer_slice(&bars));
    buffer_printf(out, "</svg>\n");
    buffer_free(&bars);
}
