#include "tools/bench/sweep/tables.h"

#include "base/memory.h"
#include "tools/bench/report/report.h"

#include <math.h>
#include <stdlib.h>

enum {
    SUMMARY_ROWS = 10,
    SUMMARY_TOOLS = 3,
    SHOWN_REQUEST_SIZE = 72,
};

/* Over the better peer; NAN if none took part. */
static double factor_of(const struct sweep_row *row)
{
    double best = NAN;
    for (size_t i = 1; i < MOST_CONTENDERS; i++)
        best = fmin(best, samples_median(&row->samples[i]));
    return best / samples_median(&row->samples[0]);
}

/* Rows without a factor come last. */
static int compare_rows(const void *a, const void *b)
{
    const struct sweep_row *first = a, *second = b;
    double left = fmin(factor_of(first), INFINITY), right = fmin(factor_of(second), INFINITY);
    return left != right ? (left > right) - (left < right) : strcmp(first->name, second->name);
}

/* The rows of tools, or the others, worst first. Only the array is the caller's to free. */
static struct sweep ranked(const struct sweep *sweep, bool of_tools)
{
    struct sweep part = {memory_zeroed(sweep->count, sizeof *part.rows)};
    for (size_t i = 0; i < sweep->done_count; i++)
        if ((sweep->rows[i].tool != NULL) == of_tools)
            part.rows[part.count++] = sweep->rows[i];
    qsort(part.rows, part.count, sizeof *part.rows, compare_rows);
    return part;
}

static void write_code(const char *text, struct buffer *out)
{
    buffer_printf(out, "`");
    for (size_t i = 0; text[i] && i < SHOWN_REQUEST_SIZE; i++)
        buffer_printf(out, "%s%c", text[i] == '|' ? "\\" : "", text[i]);
    buffer_printf(out, "%s`", strlen(text) > SHOWN_REQUEST_SIZE ? "..." : "");
}

static void write_row(const struct sweep_row *row, const struct bench *bench, struct buffer *out)
{
    buffer_printf(out, "| `%s` | ", row->name);
    write_code(row->request, out);
    if (row->stock) {
        buffer_printf(out, " against ");
        write_code(row->stock, out);
    }
    for (size_t i = 0; i < bench->contender_count; i++) {
        buffer_printf(out, " | ");
        if (row->samples[i].count > 0)
            report_quantity(samples_median(&row->samples[i]), row->tool ? MILLISECONDS : CPU_NANOSECONDS,
                            out);
    }
    buffer_printf(out, " | ");
    report_times(factor_of(row), out);
    buffer_printf(out, " |\n");
}

static void write_rows(const struct sweep *part, size_t most, const struct bench *bench, struct buffer *out)
{
    if (part->count == 0)
        return;
    buffer_printf(out, "\n| row | request |");
    for (size_t i = 0; i < bench->contender_count; i++)
        buffer_printf(out, " %s |", bench->contenders[i].name);
    buffer_printf(out, " factor |\n| --- | --- |");
    for (size_t i = 0; i <= bench->contender_count; i++)
        buffer_printf(out, " ---: |");
    buffer_printf(out, "\n");
    for (size_t i = 0; i < MIN(part->count, most); i++)
        write_row(&part->rows[i], bench, out);
}

struct mean {
    size_t compared, behind;
    double factor;
};

static struct mean mean_of(const struct sweep *part, bool only_sets)
{
    struct mean mean = {0};
    double logarithms = 0;
    for (const struct sweep_row *row = part->rows; row < part->rows + part->count; row++) {
        double factor = factor_of(row);
        if (isnan(factor) || (only_sets && !row->is_of_sets))
            continue;
        mean.compared++;
        mean.behind += factor < 1;
        logarithms += log(factor);
    }
    mean.factor = exp(logarithms / (double)mean.compared);
    return mean;
}

static void write_mean(const char *title, const struct sweep *part, bool only_sets, struct buffer *out)
{
    struct mean mean = mean_of(part, only_sets);
    if (mean.compared == 0)
        return;
    buffer_printf(out, "| %s | %zu | %zu | ", title, mean.compared, mean.behind);
    report_times(mean.factor, out);
    buffer_printf(out, " |\n");
}

static void write_section(const struct sweep *sweep, const struct bench *bench, bool is_whole,
                          struct buffer *out)
{
    struct sweep commands = ranked(sweep, false), tools = ranked(sweep, true);
    buffer_printf(out, "\n### The sweep: server CPU a command, worst first\n");
    if (bench->contender_count > 1) {
        buffer_printf(out, "\n| workloads | compared | Venn is behind on | geometric mean |\n"
                           "| --- | ---: | ---: | ---: |\n");
        write_mean("set and sorted-set commands", &commands, true, out);
        write_mean("all commands", &commands, false, out);
        write_mean("the tools, by the clock", &tools, false, out);
    }
    write_rows(&commands, is_whole ? SIZE_MAX : SUMMARY_ROWS, bench, out);
    if (tools.count > 0) {
        buffer_printf(out, "\n### The tools: time by the clock, worst first\n");
        write_rows(&tools, is_whole ? SIZE_MAX : SUMMARY_TOOLS, bench, out);
    }
    memory_free(commands.rows);
    memory_free(tools.rows);
}

void tables_summary(const struct sweep *sweep, const struct bench *bench, struct buffer *out)
{
    write_section(sweep, bench, false, out);
}

void tables_headline(const struct sweep *sweep, struct buffer *out)
{
    struct sweep commands = ranked(sweep, false);
    struct mean mean = mean_of(&commands, false);
    buffer_printf(out, "| less CPU a command, over all commands | ");
    report_times(mean.factor, out);
    buffer_printf(out, ": the geometric mean of %zu workloads, on small keys and large ones | ",
                  mean.compared);
    report_times(factor_of(commands.rows), out);
    buffer_printf(out, ": ");
    write_code(commands.rows->request, out);
    buffer_printf(out, " |\n");
    memory_free(commands.rows);
}

void tables_whole(const struct sweep *sweep, const struct bench *bench, struct buffer *out)
{
    write_section(sweep, bench, true, out);
    buffer_printf(out, "\n### Not timed\n\n| commands | reason |\n| --- | --- |\n");
    for (const struct sweep_omission *omission = sweep_omissions; omission->names; omission++) {
        buffer_printf(out, "| ");
        write_code(omission->names, out);
        buffer_printf(out, " | %s |\n", omission->reason);
    }
}
