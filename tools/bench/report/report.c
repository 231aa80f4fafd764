#include "tools/bench/report/report.h"

#include "base/require.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LINE_WIDTH = 120
};

const char *const section_titles[SECTION_COUNT] = {
    [MEMORY] = "Memory a member, or a key",
    [ALGEBRA] = "Algebra",
    [QUERIES] = "Queries, against the best sequence of stock commands",
    [ROARING] = "Public sets of integers, against CRoaring",
    [WRITES] = "Durable writes",
    [READS] = "Server CPU a read",
    [SNAPSHOTS] = "Snapshots and stalls, with 15M members",
    [REPLICAS] = "With one replica",
    [WAITS] = "Waits beside a heavy command, at the 99th percentile",
    [SHARING] = "Sharing the cores, and keeping up",
    [REPLICA_LAG] = "A replica under heavy work",
    [GROUPS] = "A group of three",
    [CLIFFS] = "No cliffs",
    [SMALL_SIZES] = "At a tenth of the size",
};

static const char *const unit_suffixes[] = {
    [BYTES_EACH] = " B",       [MEGABYTES] = " MB", [MILLISECONDS] = " ms",
    [CPU_NANOSECONDS] = " ns", [PER_SECOND] = "/s", [RATIO] = "",
};

double report_best_peer(const struct bench *bench, const struct figure *figure)
{
    double best = NAN;
    for (size_t i = 1; i < bench->contender_count; i++)
        best = (figure->row->unit == PER_SECOND ? fmax : fmin)(best, samples_median(&figure->samples[i]));
    return best;
}

double report_factor(const struct bench *bench, const struct figure *figure)
{
    double ours = samples_median(&figure->samples[0]), theirs = report_best_peer(bench, figure);
    return figure->row->unit == PER_SECOND ? ours / theirs : theirs / ours;
}

static void append_grouped(uint64_t value, struct buffer *out)
{
    if (value >= 1000) {
        append_grouped(value / 1000, out);
        buffer_printf(out, ",%03u", (unsigned)(value % 1000));
    } else {
        buffer_printf(out, "%u", (unsigned)value);
    }
}

/* Appends three significant digits, with commas between thousands. */
static void append_number(double value, struct buffer *out)
{
    if (!isfinite(value) || value < 100) {
        buffer_printf(out, "%.*f", value < 10 ? 2 : 1, value);
        return;
    }
    double step = pow(10, floor(log10(value)) - 2);
    append_grouped((uint64_t)(round(value / step) * step), out);
}

void report_quantity(double value, enum unit unit, struct buffer *out)
{
    append_number(value, out);
    buffer_printf(out, "%s", unit_suffixes[unit]);
}

void report_times(double factor, struct buffer *out)
{
    if (isnan(factor))
        return;
    append_number(factor, out);
    buffer_printf(out, "x");
}

void report_peers(const struct bench *bench, struct buffer *out)
{
    buffer_printf(out, "%s", bench->contender_count > 2 ? "the better of " : "");
    for (size_t i = 1; i < bench->contender_count; i++)
        buffer_printf(out, "%s%s", i > 1 ? " and " : "", bench->contenders[i].name);
}

void report_paragraph(struct buffer *out, const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    REQUIRE(vasprintf(&text, format, values) >= 0);
    va_end(values);
    for (char *line = text, *space; strlen(line) > LINE_WIDTH && (space = memrchr(line, ' ', LINE_WIDTH + 1));
         line = space + 1)
        *space = '\n';
    buffer_printf(out, "%s\n", text);
    free(text);
}

static bool is_missed(const struct bench *bench, const struct figure *figure)
{
    const struct row *row = figure->row;
    if (row->target_kind == OVER_PEERS)
        return report_factor(bench, figure) < row->target;
    double ours = samples_median(&figure->samples[0]);
    return row->target_kind == AT_MOST ? ours > row->target : ours < row->target;
}

static void write_target(const struct bench *bench, const struct figure *figure, struct buffer *out)
{
    const struct row *row = figure->row;
    if (row->target_kind == OVER_PEERS)
        buffer_printf(out, " %gx", row->target);
    else
        buffer_printf(out, " at %s %g%s", row->target_kind == AT_MOST ? "most" : "least", row->target,
                      unit_suffixes[row->unit]);
    buffer_printf(out, "%s |", is_missed(bench, figure) ? ", **missed**" : "");
}

static void write_row(const struct bench *bench, const struct figure *figure, bool has_target,
                      struct buffer *out)
{
    const struct row *row = figure->row;
    buffer_printf(out, "| %s | `%s` |", row->label, row->name);
    for (size_t i = 0; i < bench->contender_count; i++) {
        buffer_printf(out, " ");
        if (figure->samples[i].count > 0)
            report_quantity(samples_median(&figure->samples[i]), row->unit, out);
        buffer_printf(out, " |");
    }
    buffer_printf(out, " ");
    if (row->unit != RATIO)
        report_times(report_factor(bench, figure), out);
    buffer_printf(out, " |");
    if (has_target)
        write_target(bench, figure, out);
    buffer_printf(out, "\n");
}

static void write_columns(const struct bench *bench, bool has_targets, struct buffer *out)
{
    buffer_printf(out, "\n| workload | row |");
    for (size_t i = 0; i < bench->contender_count; i++)
        buffer_printf(out, " %s |", bench->contenders[i].name);
    buffer_printf(out, " factor |%s\n| --- | --- |", has_targets ? " target |" : "");
    for (size_t i = 0; i < bench->contender_count + 1 + has_targets; i++)
        buffer_printf(out, " ---: |");
    buffer_printf(out, "\n");
}

static void write_section(const struct bench *bench, enum section section, bool has_targets,
                          struct buffer *out)
{
    struct buffer rows = {0}, by_data_set = {0};
    for (const struct figure *figure = bench->figures; figure < bench->figures + bench->done_count;
         figure++) {
        if (figure->section != section)
            continue;
        write_row(bench, figure, has_targets, &rows);
        buffer_append(&by_data_set, buffer_slice(&figure->by_data_set));
    }
    if (rows.size > 0)
        buffer_printf(out, "\n### %s\n", section_titles[section]);
    /* The rows give only the worst of the data sets, to hold against a target. */
    if (rows.size > 0 && (has_targets || by_data_set.size == 0)) {
        write_columns(bench, has_targets, out);
        buffer_append(out, buffer_slice(&rows));
    }
    if (by_data_set.size > 0)
        buffer_printf(out,
                      "\n| workload | data set | Venn | %s | Venn over CRoaring |\n| --- | --- | ---: | ---: "
                      "| ---: |\n%.*s",
                      (const char *)bench->library_name.data, (int)by_data_set.size,
                      (const char *)by_data_set.data);
    buffer_free(&rows);
    buffer_free(&by_data_set);
}

void report_conditions(const struct bench *bench, struct buffer *out)
{
    char date[sizeof "2000-01-01"] = "";
    strftime(date, sizeof date, "%F", gmtime_r(&bench->date, &(struct tm){0}));
    report_paragraph(out,
                     "Venn %s was measured on %s, on %s. A figure is the median of %d round%s, but memory is "
                     "measured once.",
                     (const char *)bench->venn_version.data, date, bench->machine, bench->rounds,
                     bench->rounds > 1 ? "s" : "");
    if (bench->scale != 1)
        buffer_printf(out, "The sizes were %g times those that the labels give.\n", bench->scale);
}

static void write_sections(const struct bench *bench, bool has_targets, struct buffer *out)
{
    report_conditions(bench, out);
    for (enum section section = 0; section < SECTION_COUNT; section++)
        write_section(bench, section, has_targets, out);
}

void report_markdown(const struct bench *bench, struct buffer *out)
{
    write_sections(bench, true, out);
    size_t met = 0;
    for (size_t i = 0; i < bench->done_count; i++)
        met += !is_missed(bench, &bench->figures[i]);
    if (bench->contender_count > 1 && bench->done_count > 0)
        buffer_printf(out, "\n%zu of %zu targets are met. A factor is over the better peer.\n", met,
                      bench->done_count);
}

void report_for_manual(const struct bench *bench, struct buffer *out)
{
    write_sections(bench, false, out);
}
