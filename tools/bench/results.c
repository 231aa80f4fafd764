#include "tools/bench/results.h"

#include "base/memory.h"
#include "tools/bench/report/report.h"
#include "tools/bench/sweep/tables.h"
#include "tools/harness/files.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

/* Empties the content. */
static void save(const char *folder, const char *name, struct buffer *content)
{
    char *path = text_format("%s/%s", folder, name);
    if (!files_write(path, buffer_slice(content)))
        err(EXIT_FAILURE, "can't write %s", path);
    memory_free(path);
    content->size = 0;
}

static void write_progress(const struct bench *bench, const struct sweep *sweep, struct buffer *out)
{
    size_t done = bench->done_count + sweep->done_count, wanted = bench->figure_count + sweep->count;
    if (done < wanted)
        buffer_printf(out, "**This run has not finished:** it has measured %zu of %zu rows.\n\n", done,
                      wanted);
}

void results_save(const struct bench *bench, const struct sweep *sweep, const char *folder)
{
    struct buffer text = {0};
    write_progress(bench, sweep, &text);
    report_markdown(bench, &text);
    if (sweep->done_count > 0)
        tables_summary(sweep, bench, &text);
    save(folder, "results.md", &text);
    if (sweep->done_count > 0) {
        write_progress(bench, sweep, &text);
        report_conditions(bench, &text);
        tables_whole(sweep, bench, &text);
        save(folder, "sweep.md", &text);
    }
    if (bench->contender_count > 1 && bench->done_count > 0) {
        report_chart(bench, &text);
        save(folder, "chart.svg", &text);
    }
    buffer_free(&text);
}

void results_print(const struct bench *bench, const struct sweep *sweep)
{
    struct buffer text = {0};
    report_markdown(bench, &text);
    if (sweep->done_count > 0)
        tables_whole(sweep, bench, &text);
    puts((char *)text.data);
    fflush(stdout);
    buffer_free(&text);
}
