#include "tools/bench/manual.h"

#include "base/memory.h"
#include "base/require.h"
#include "tools/bench/report/report.h"
#include "tools/bench/sweep/tables.h"
#include "tools/harness/files.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char BEGIN_MARK[] =
    "<!-- `make performance` writes everything from here to the next comment. -->\n";
static const char END_MARK[] = "<!-- End of what `make performance` writes. -->\n";

/* Whole families, so that no bad row can be left out. Only the waits take too long for that: of those it has
 * the idle one, the README's example, and the three that have had the longest waits or the lowest factor. */
char *const manual_rows[] = {"memory",
                             "algebra",
                             "queries",
                             "roaring",
                             "writes",
                             "reads",
                             "snapshots",
                             "backup",
                             "stalls",
                             "sweep",
                             "waits/idle",
                             "waits/read",
                             "waits/four-readers",
                             "waits/reply-multi",
                             "waits/large-sadd"};
const size_t manual_row_count = COUNT_OF(manual_rows);

/* The lines of the README's table. */
static const struct {
    const char *title;
    enum section section;
    const char *example;
} headlines[] = {
    {"less memory", MEMORY, "memory/visitors"},
    {"faster algebra", ALGEBRA, "algebra/uuids-inter"},
    {"faster queries", QUERIES, "queries/uuids-facets"},
    {"faster durable writes", WRITES, "writes/sadd-uuids"},
    {"less CPU a read", READS, "reads/sismember-uuids"},
    {"cheaper restarts and snapshots, of 15M ids, names and words", SNAPSHOTS, "snapshots/restart"},
    {"shorter waits, at the 99th percentile", WAITS, "waits/read"},
};

static const struct figure *worst_of(const struct bench *bench, enum section section)
{
    const struct figure *worst = NULL;
    for (const struct figure *figure = bench->figures; figure < bench->figures + bench->figure_count;
         figure++) {
        double factor = report_factor(bench, figure);
        if (figure->section == section && !isnan(factor) && (!worst || factor < report_factor(bench, worst)))
            worst = figure;
    }
    return worst;
}

static void write_cell(const struct bench *bench, const struct figure *figure, struct buffer *out)
{
    REQUIRE(figure);
    report_times(report_factor(bench, figure), out);
    buffer_printf(out, ": %s |", figure->row->label);
}

static void write_library_headline(const struct bench *bench, struct buffer *out)
{
    const struct figure *bytes = bench_figure(bench, "roaring/bytes");
    double most_time = 0;
    for (const struct figure *figure = bench->figures; figure < bench->figures + bench->figure_count;
         figure++)
        if (figure->section == ROARING && figure != bytes)
            most_time = fmax(most_time, samples_median(&figure->samples[0]));
    report_paragraph(
        out,
        "On public sets of integers (%s), Venn takes at worst %.2f times the space of the CRoaring library, "
        "and %.2f times its time once the cost of a request is taken off.",
        (const char *)bench->data_set_names.data, samples_median(&bytes->samples[0]), most_time);
}

static void write_headlines(const struct bench *bench, const struct sweep *sweep, struct buffer *out)
{
    struct buffer peers = {0};
    report_peers(bench, &peers);
    report_paragraph(out, "Against %s, with every write durable:", (const char *)peers.data);
    buffer_free(&peers);
    buffer_printf(out, "\n| Venn has | for example | the worst row |\n| --- | --- | --- |\n");
    for (size_t i = 0; i < COUNT_OF(headlines); i++) {
        buffer_printf(out, "| %s | ", headlines[i].title);
        write_cell(bench, bench_figure(bench, headlines[i].example), out);
        buffer_printf(out, " ");
        write_cell(bench, worst_of(bench, headlines[i].section), out);
        buffer_printf(out, "\n");
    }
    tables_headline(sweep, out);
    buffer_printf(out, "\n");
    write_library_headline(bench, out);
}

static void write_tables(const struct bench *bench, const struct sweep *sweep, struct buffer *out)
{
    report_for_manual(bench, out);
    tables_summary(sweep, bench, out);
}

static void write_chart(const struct bench *bench, const struct sweep *sweep, struct buffer *out)
{
    (void)sweep;
    report_chart(bench, out);
}

static const struct file {
    const char *name;
    void (*write)(const struct bench *bench, const struct sweep *sweep, struct buffer *out);
    bool has_marks; /* or else all of it is written */
} files[] = {
    {"docs/performance.md", write_tables, true},
    {"README.md", write_headlines, true},
    {"docs/chart.svg", write_chart, false},
};

/* The text of a file that people write: what comes before the figures, and what comes after. */
struct prose {
    struct buffer content;
    struct slice before, after;
};

static struct prose read_prose(const char *root, const struct file *file)
{
    struct prose prose = {.before = SLICE(""), .after = SLICE("")};
    if (!file->has_marks)
        return prose;
    char *path = text_format("%s/%s", root, file->name);
    if (!files_read(path, &prose.content))
        err(EXIT_FAILURE, "can't read %s", path);
    const char *text = (const char *)prose.content.data, *begin = strstr(text, BEGIN_MARK);
    const char *end = begin ? strstr(begin, END_MARK) : NULL;
    if (!end)
        errx(EXIT_FAILURE, "%s lacks these lines around its figures:\n%s%s", path, BEGIN_MARK, END_MARK);
    prose.before = slice_of(text, (size_t)(begin - text) + strlen(BEGIN_MARK));
    prose.after = slice_of_text(end);
    memory_free(path);
    return prose;
}

void manual_check(const char *root)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct prose prose = read_prose(root, &files[i]);
        buffer_free(&prose.content);
    }
}

static struct buffer compose(const struct file *file, const struct bench *bench, const struct sweep *sweep,
                             const char *root)
{
    struct prose prose = read_prose(root, file);
    const char *gap = file->has_marks ? "\n" : "";
    struct buffer text = {0};
    buffer_append(&text, prose.before);
    buffer_printf(&text, "%s", gap);
    file->write(bench, sweep, &text);
    buffer_printf(&text, "%s", gap);
    buffer_append(&text, prose.after);
    buffer_free(&prose.content);
    return text;
}

void manual_write(const struct bench *bench, const struct sweep *sweep, const char *root)
{
    REQUIRE(bench->done_count == bench->figure_count && sweep->done_count == sweep->count);
    manual_check(root);
    char *drafts[COUNT_OF(files)];
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct buffer text = compose(&files[i], bench, sweep, root);
        drafts[i] = text_format("%s/%s.new", root, files[i].name);
        if (!files_write(drafts[i], buffer_slice(&text)))
            err(EXIT_FAILURE, "can't write %s", drafts[i]);
        buffer_free(&text);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char *path = text_format("%s/%s", root, files[i].name);
        if (rename(drafts[i], path) != 0)
            err(EXIT_FAILURE, "can't replace %s", path);
        memory_free(path);
        memory_free(drafts[i]);
    }
}
