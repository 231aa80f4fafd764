/* A run of the benchmark: who takes part, which rows are wanted, and their samples. */
#pragma once

#include "tools/bench/run/samples.h"
#include "tools/bench/run/workload.h"

#include <time.h>

enum {
    MOST_CONTENDERS = 6,
    CONTENDER_NAME_SIZE = 40,
};

struct contender {
    char name[CONTENDER_NAME_SIZE];
    const char *program;
};

struct figure {
    const struct row *row;
    enum section section;
    struct samples samples[MOST_CONTENDERS];
    struct buffer by_data_set; /* of a ROARING row: lines of a Markdown table */
};

struct bench {
    const struct workload *const *workloads;      /* NULL ends the list */
    struct contender contenders[MOST_CONTENDERS]; /* Venn first */
    size_t contender_count;
    double scale;
    int rounds;
    const char *directory;    /* for the servers' files */
    const char *integer_sets; /* a folder of data sets; may be NULL */
    const char *croaring;     /* the shared library to compare them with */
    struct figure *figures;   /* in the order of the run */
    size_t figure_count, figure_capacity, done_count;
    /* Called now and then, when more rows are done. */
    void (*on_progress)(void *context);
    void *progress_context;
    /* What the reports tell of the run. The buffers are filled as it goes. */
    time_t date;
    const char *machine;
    struct buffer venn_version, library_name, data_set_names;
};

/* Whether a row's name matches any of the globs, or starts with one and a slash; true if there is none. */
bool bench_is_chosen(const char *name, char *const *patterns, size_t count);
/* Wants the rows that are so chosen. */
void bench_choose(struct bench *bench, char *const *patterns, size_t count);

/* Adds a Redis or a Valkey, unless that version takes part already. False if it does not run. */
MUST_USE bool bench_add_peer(struct bench *bench, const char *program);

/* Starts the trial's server as the workload asks, and loads its data. */
void bench_begin_trial(struct trial *trial, const struct workload *workload);

void bench_run(struct bench *bench);
void bench_free(struct bench *bench);

/* NULL if the row is not wanted. */
static inline struct figure *bench_figure(const struct bench *bench, const char *row)
{
    for (size_t i = 0; i < bench->figure_count; i++)
        if (strcmp(bench->figures[i].row->name, row) == 0)
            return &bench->figures[i];
    return NULL;
}
