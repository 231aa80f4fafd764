#include "tools/bench/report/report.h"

#include "tools/harness/files.h"

#include <math.h>
#include <unistd.h>

const char *const section_titles[SECTION_COUNT] = {
    [MEMORY] = "Memory a member, or a key",
    [ALGEBRA] = "Algebra",
    [ROARING] = "Integer sets: Venn over CRoaring, on the worst data set",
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

/* Returns whether the target is missed. */
static bool write_row(const struct bench *bench, const struct figure *figure, struct buffer *out)
{
    const struct row *row = figure->row;
    buffer_printf(out, "| %s | `%s` |", row->label, row->name);
    for (size_t i = 0; i < bench->contender_count; i++) {
        buffer_printf(out, " ");
        if (figure->samples[i].count > 0)
            report_quantity(samples_median(&figure->samples[i]), row->unit, out);
        buffer_printf(out, " |");
    }
    bool is_missed;
    if (row->target_kind != OVER_PEERS) {
        double ours = samples_median(&figure->samples[0]);
        is_missed = row->target_kind == AT_MOST ? ours > row->target : ours < row->target;
        buffer_printf(out, " | at %s %g%s", row->target_kind == AT_MOST ? "most" : "least", row->target,
                      unit_suffixes[row->unit]);
    } else {
        double factor = report_factor(bench, figure);
        is_missed = factor < row->target;
        buffer_printf(out, " ");
        if (!isnan(factor))
            append_number(factor, out);
        buffer_printf(out, "%s | %gx", isnan(factor) ? "" : "x", row->target);
    }
    buffer_printf(out, "%s |\n", is_missed ? ", **missed**" : "");
    return is_missed;
}

static void write_heading(const struct bench *bench, enum section section, struct buffer *out)
{
    buffer_printf(out, "\n### %s\n\n| workload | row |", section_titles[section]);
    for (size_t i = 0; i < bench->contender_count; i++)
        buffer_printf(out, " %s |", bench->contenders[i].name);
    buffer_printf(out, " factor | target |\n| --- | --- |");
    for (size_t i = 0; i < bench->contender_count + 2; i++)
        buffer_printf(out, " ---: |");
    buffer_printf(out, "\n");
}

static void write_machine(struct buffer *out)
{
    struct buffer processors = {0};
    const char *model =
        files_read("/proc/cpuinfo", &processors) ? strstr((char *)processors.data, "model name") : NULL;
    model = model ? model + strcspn(model, ":") + strlen(": ") : "unknown model";
    buffer_printf(out, "%ld cores (%.*s)", sysconf(_SC_NPROCESSORS_ONLN), (int)strcspn(model, "\n"), model);
    buffer_free(&processors);
}

/* Returns the number of targets that are missed. */
static size_t write_section(const struct bench *bench, enum section section, struct buffer *out)
{
    size_t written = 0, missed = 0;
    struct buffer remarks = {0};
    for (const struct figure *figure = bench->figures; figure < bench->figures + bench->figure_count;
         figure++) {
        if (figure->section != section)
            continue;
        if (written++ == 0)
            write_heading(bench, section, out);
        missed += write_row(bench, figure, out);
        buffer_append(&remarks, buffer_slice(&figure->remarks));
    }
    if (remarks.size > 0)
        buffer_printf(out, "\n%.*s", (int)remarks.size, (const char *)remarks.data);
    buffer_free(&remarks);
    return missed;
}

void report_conditions(const struct bench *bench, struct buffer *out)
{
    buffer_printf(out, "Medians of %d rounds at scale %g, on ", bench->rounds, bench->scale);
    write_machine(out);
    buffer_printf(out, ".\n");
}

void report_markdown(const struct bench *bench, struct buffer *out)
{
    report_conditions(bench, out);
    if (bench->figure_count == 0)
        return;
    buffer_printf(out, "Memory is measured once. A factor is over the better peer, and labels give the "
                       "sizes at scale 1.\n");
    size_t missed = 0;
    for (enum section section = 0; section < SECTION_COUNT; section++)
        missed += write_section(bench, section, out);
    if (bench->contender_count > 1)
        buffer_printf(out, "\n%zu of %zu targets are met.\n", bench->figure_count - missed,
                      bench->figure_count);
}
