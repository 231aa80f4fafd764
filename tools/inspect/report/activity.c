#include "tools/inspect/report/activity.h"

#include "base/time_units.h"
#include "tools/common/time_text.h"
#include "tools/inspect/output/text.h"

#include <inttypes.h>

enum {
    FEWEST_BARS = 30,
    SHOWN_TIME_SIZE = sizeof "2026-03-01T14:05:09" - 1,
};

/* Each is a multiple of the one before, so bars merge exactly. */
static const struct {
    int64_t us;
    const char *name;
} widths[] = {
    {US_PER_SECOND, "second"},
    {2 * US_PER_SECOND, "2 seconds"},
    {10 * US_PER_SECOND, "10 seconds"},
    {30 * US_PER_SECOND, "30 seconds"},
    {US_PER_MINUTE, "minute"},
    {2 * US_PER_MINUTE, "2 minutes"},
    {10 * US_PER_MINUTE, "10 minutes"},
    {30 * US_PER_MINUTE, "30 minutes"},
    {US_PER_HOUR, "hour"},
    {3 * US_PER_HOUR, "3 hours"},
    {6 * US_PER_HOUR, "6 hours"},
    {US_PER_DAY, "day"},
    {7 * US_PER_DAY, "week"},
    {28 * US_PER_DAY, "4 weeks"},
    {364 * US_PER_DAY, "52 weeks"},
};

/* A time outside the chart counts at its nearest edge. */
static struct activity_bar *bar_at(struct activity *activity, int64_t time_us)
{
    int64_t offset_us = MAX(time_us, activity->start_us) - activity->start_us;
    size_t index = (size_t)MIN(offset_us / widths[activity->width_index].us, ACTIVITY_BAR_LIMIT - 1);
    activity->bar_count = MAX(activity->bar_count, index + 1);
    return &activity->bars[index];
}

static int64_t start_of_bar(const struct activity *activity, size_t index)
{
    return activity->start_us + (int64_t)index * widths[activity->width_index].us;
}

static void widen(struct activity *activity)
{
    struct activity narrow = *activity;
    activity->width_index++;
    activity->start_us -= activity->start_us % widths[activity->width_index].us;
    activity->bar_count = 0;
    memset(activity->bars, 0, sizeof activity->bars);
    for (size_t i = 0; i < narrow.bar_count; i++) {
        struct activity_bar *bar = bar_at(activity, start_of_bar(&narrow, i));
        bar->changes += narrow.bars[i].changes;
        bar->flush |= narrow.bars[i].flush;
    }
}

enum status activity_add(void *context, const struct logged_change *logged, struct error *error)
{
    struct activity *activity = context;
    int64_t time_us = logged->record->time_us;
    (void)error;
    if (!filter_admits_change(activity->filter, &logged->change))
        return STATUS_OK;
    if (activity->changes++ == 0)
        activity->start_us = time_us - time_us % widths[0].us;
    while (time_us >= start_of_bar(activity, ACTIVITY_BAR_LIMIT) &&
           activity->width_index + 1 < COUNT_OF(widths))
        widen(activity);
    struct activity_bar *bar = bar_at(activity, time_us);
    bar->changes++;
    if (logged->change.op == OP_FLUSHDB) {
        bar->flush = true;
        activity->last_flush = (struct moment){logged->record->lsn, time_us};
    }
    return STATUS_OK;
}

static void append_time(struct buffer *html, int64_t time_us)
{
    buffer_printf(html, "%.*sZ", SHOWN_TIME_SIZE, time_format(time_us).text);
}

static void draw_bar(struct buffer *html, const struct activity *activity, size_t index, uint64_t peak)
{
    const struct activity_bar *bar = &activity->bars[index];
    buffer_printf(html, "<div%s title=\"", bar->flush ? " class=\"flush\"" : "");
    append_time(html, start_of_bar(activity, index));
    buffer_printf(html, ": %s\">", text_of_count(bar->changes).text);
    if (bar->changes)
        buffer_printf(html, "<i style=\"height:%.1f%%\"></i>", 100 * (double)bar->changes / (double)peak);
    buffer_append(html, SLICE("</div>\n"));
}

void activity_draw(struct buffer *html, const struct activity *activity)
{
    size_t count = MAX(activity->bar_count, FEWEST_BARS);
    uint64_t peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = MAX(peak, activity->bars[i].changes);
    buffer_printf(html,
                  "<p>Changes in the retained log, a bar for each %s.</p>\n"
                  "<div class=\"peak\">%s</div>\n<div class=\"bars\">\n",
                  widths[activity->width_index].name, text_of_count(peak).text);
    for (size_t i = 0; i < count; i++)
        draw_bar(html, activity, i, peak);
    buffer_append(html, SLICE("</div>\n<div class=\"axis\"><span>"));
    append_time(html, activity->start_us);
    buffer_append(html, SLICE("</span><span>"));
    append_time(html, start_of_bar(activity, count));
    buffer_append(html, SLICE("</span></div>\n"));
    if (activity->last_flush.lsn)
        buffer_printf(html,
                      "<p class=\"flush\">Red shading marks a flush. The latest is LSN %" PRIu64
                      ", at <time>%s</time>.</p>\n",
                      activity->last_flush.lsn, time_format(activity->last_flush.time_us).text);
}
