#include "tools/bench/sweep/sweep.h"

#include "base/clock.h"
#include "base/memory.h"
#include "tools/bench/sweep/commands.h"
#include "tools/bench/sweep/coverage.h"
#include "tools/bench/sweep/tools.h"

#include <stdio.h>

enum {
    ROWS_BETWEEN_REPORTS = 10
};

/* A peer rewrites no AOF, and sends a snapshot without waiting for more replicas. */
static const struct workload servers = {
    .persistence = SYNC_ALWAYS, .peer_flags = "--auto-aof-rewrite-percentage 0 --repl-diskless-sync-delay 0"};

static const struct {
    unsigned flag;
    const char *suffix;
} ways[] = {{0, ""}, {IN_RESP3, "-resp3"}, {IN_MULTI, "-multi"}, {IN_LUA, "-lua"}};

static void offer(struct sweep *sweep, struct sweep_row row, char *const *patterns, size_t count)
{
    if (!bench_is_chosen(row.name, patterns, count)) {
        memory_free(row.name);
        return;
    }
    sweep->rows = memory_grow(sweep->rows, &sweep->capacity, sweep->count + 1, sizeof row);
    sweep->rows[sweep->count++] = row;
}

struct sweep sweep_choose(char *const *patterns, size_t count)
{
    struct sweep sweep = {0};
    for (const struct sweep_family *family = sweep_families; family->name; family++) {
        for (const struct sweep_workload *workload = family->workloads; workload->name; workload++) {
            for (size_t i = 0; i < COUNT_OF(ways); i++) {
                if ((workload->flags & ways[i].flag) != ways[i].flag)
                    continue;
                struct sweep_row row = {
                    text_format("sweep/%s-%s%s", family->name, workload->name, ways[i].suffix),
                    workload->request, .workload = workload, .way = ways[i].flag,
                    .is_of_sets = family->is_of_sets};
                offer(&sweep, row, patterns, count);
            }
        }
    }
    for (const struct tool_workload *tool = tool_workloads; tool->name; tool++)
        offer(&sweep,
              (struct sweep_row){text_format("sweep/tool-%s", tool->name), tool->ours, tool->theirs,
                                 .tool = tool},
              patterns, count);
    return sweep;
}

static struct dataset dataset_for(const struct sweep *sweep, double scale)
{
    struct dataset dataset = dataset_at_scale(scale);
    for (size_t i = 0; i < sweep->count; i++) {
        const struct sweep_workload *workload = sweep->rows[i].workload;
        dataset.wants_all |= !workload || workload->flags & SAVES;
        if (workload) {
            dataset_want(&dataset, workload->before);
            dataset_want(&dataset, workload->request);
        }
    }
    return dataset;
}

static void start_servers(struct trial *trials, struct bench *bench, const struct dataset *dataset,
                          bool for_tools)
{
    for (size_t i = 0; i < bench->contender_count; i++) {
        trial_end(&trials[i]);
        trials[i] = (struct trial){.bench = bench, .contender = i, .is_venn = i == 0, .scale = bench->scale};
        bench_begin_trial(&trials[i], &servers);
    }
    coverage_check(&trials[0]);
    dataset_load(dataset, trials);
    for (size_t i = 0; i < bench->contender_count; i++) {
        if (for_tools)
            tools_prepare(&trials[i], dataset);
        trial_settle(&trials[i]);
    }
}

void sweep_run(struct sweep *sweep, struct bench *bench)
{
    int64_t start_ns = clock_steady_ns();
    struct dataset dataset = dataset_for(sweep, bench->scale);
    struct trial trials[MOST_CONTENDERS] = {{0}};
    for (size_t i = 0; i < sweep->count; i++) {
        struct sweep_row *row = &sweep->rows[i];
        /* The tools get new servers, whose logs do not hold what the other rows have written. */
        if (i == 0 || (row->tool && !row[-1].tool))
            start_servers(trials, bench, &dataset, row->tool);
        fprintf(stderr, "[%3.0f s, row %zu of %zu] %s\n", milliseconds_since(start_ns) / 1000, i + 1,
                sweep->count, row->name);
        if (row->tool)
            tools_measure(row, trials);
        else
            commands_measure(row, &dataset, trials);
        if (++sweep->done_count % ROWS_BETWEEN_REPORTS == 0)
            bench->on_progress(bench->progress_context);
    }
    for (size_t i = 0; i < bench->contender_count; i++)
        trial_end(&trials[i]);
}

void sweep_free(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->count; i++) {
        for (size_t j = 0; j < MOST_CONTENDERS; j++)
            samples_free(&sweep->rows[i].samples[j]);
        memory_free(sweep->rows[i].name);
    }
    memory_free(sweep->rows);
}
