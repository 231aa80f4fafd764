#include "tools/bench/run/bench.h"

#include "base/clock.h"
#include "base/glob.h"
#include "base/memory.h"
#include "base/require.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

static const double SMALL_SHARE = 0.1;
static const char *const PEER_FLAGS = "--bind 127.0.0.1 --save ''";

bool bench_is_chosen(const char *name, char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct slice pattern = slice_of_text(patterns[i]);
        if (glob_match(pattern, slice_of_text(name), true) ||
            glob_match(pattern, slice_of(name, strcspn(name, "/")), true))
            return true;
    }
    return count == 0;
}

void bench_choose(struct bench *bench, char *const *patterns, size_t count)
{
    for (const struct workload *const *each = bench->workloads; *each; each++) {
        const struct workload *workload = *each;
        if (workload->needs_integer_sets && !bench->integer_sets)
            continue;
        for (const struct step *step = workload->steps; step->measure; step++) {
            for (const struct row *row = step->rows; row->name; row++) {
                if (!bench_is_chosen(row->name, patterns, count))
                    continue;
                bench->figures = memory_grow(bench->figures, &bench->figure_capacity, bench->figure_count + 1,
                                             sizeof *bench->figures);
                bench->figures[bench->figure_count++] =
                    (struct figure){row, step->is_small ? SMALL_SIZES : workload->section};
            }
        }
    }
}

static struct instance *create_peer(const struct bench *bench, const char *program)
{
    struct instance *server = instance_create(program, bench->directory);
    /* Debian's redis-check-rdb is the whole server under this name. */
    server->name = "redis-server";
    phrase_split(&server->flags, PEER_FLAGS);
    return server;
}

static bool read_name(struct instance *server, struct contender *peer)
{
    instance_launch(server);
    struct remote *client = instance_await(server) ? remote_connect(server->port) : NULL;
    const struct response *info = client ? remote_call_line(client, "INFO server") : NULL;
    struct slice version;
    bool is_valkey = info && response_info_field(info, "valkey_version", &version);
    bool is_known = is_valkey || (info && response_info_field(info, "redis_version", &version));
    if (is_known)
        snprintf(peer->name, sizeof peer->name, "%s %.*s", is_valkey ? "Valkey" : "Redis", (int)version.size,
                 (const char *)version.data);
    remote_close(client);
    return is_known;
}

bool bench_add_peer(struct bench *bench, const char *program)
{
    struct contender peer = {.program = program};
    struct instance *server = create_peer(bench, program);
    bool runs = bench->contender_count < MOST_CONTENDERS && read_name(server, &peer);
    instance_destroy(server);
    for (size_t i = 0; i < bench->contender_count; i++)
        if (strcmp(bench->contenders[i].name, peer.name) == 0)
            return true;
    if (runs)
        bench->contenders[bench->contender_count++] = peer;
    return runs;
}

static void note_version(struct trial *trial)
{
    struct slice version;
    if (!response_info_field(trial_ask(trial, "INFO server"), "venn_version", &version))
        version = SLICE("(version unknown)");
    buffer_printf(&trial->bench->venn_version, "%.*s", (int)version.size, (const char *)version.data);
}

void bench_begin_trial(struct trial *trial, const struct workload *workload)
{
    const struct bench *bench = trial->bench;
    const char *program = bench->contenders[trial->contender].program;
    const char *flags = trial->is_venn ? workload->venn_flags : workload->peer_flags;
    trial->server = trial->is_venn ? instance_create(program, bench->directory) : create_peer(bench, program);
    if (!trial->is_venn && workload->persistence == SYNC_ALWAYS)
        phrase_split(&trial->server->flags, "--appendonly yes --appendfsync always");
    if (flags)
        phrase_split(&trial->server->flags, flags);
    trial_restart(trial);
    if (trial->is_venn && bench->venn_version.size == 0)
        note_version(trial);
    if (workload->load)
        workload->load(trial);
    trial_settle(trial);
}

static void prepare_step(struct trial *trial, const struct workload *workload, const struct step *step)
{
    if (step->needs_new_server)
        trial_end(trial);
    trial->scale = trial->bench->scale * (step->is_small ? SMALL_SHARE : 1);
    trial->rows = step->rows;
    trial->argument = step->argument;
    if (!trial->server)
        bench_begin_trial(trial, workload);
    if (step->prepare) {
        step->prepare(trial);
        trial_settle(trial);
    }
}

static void run_step(struct trial *trials, size_t count, const struct workload *workload,
                     const struct step *step)
{
    for (size_t i = 0; i < count; i++)
        prepare_step(&trials[i], workload, step);
    for (int round = 0; round < (step->needs_new_server ? 1 : trials->bench->rounds); round++) {
        for (struct trial *trial = trials; trial < trials + count; trial++) {
            trial->round = round;
            step->measure(trial);
            if (!step->finish)
                trial_settle(trial);
        }
        for (struct trial *trial = trials; trial < trials + count; trial++) {
            if (step->finish)
                step->finish(trial);
            if (trial->answers != trials[0].answers)
                trial_fail(trial, "its answers differ from Venn's in %s", step->rows[0].name);
        }
    }
}

static size_t wanted_rows(const struct bench *bench, const struct step *step)
{
    size_t count = 0;
    for (const struct row *row = step->rows; row->name; row++)
        count += bench_figure(bench, row->name) != NULL;
    return count;
}

/* The files that one workload has deleted would otherwise hold up the syncs of the next one's first
 * contender. */
static void let_disk_settle(const struct bench *bench)
{
    enum {
        DISCARD_MS = 1000
    };
    int folder = open(bench->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(folder >= 0);
    syncfs(folder);
    close(folder);
    sleep_ms((int)(DISCARD_MS * fmin(bench->scale, 1)));
}

void bench_run(struct bench *bench)
{
    int64_t start_ns = clock_steady_ns();
    for (const struct workload *const *each = bench->workloads; *each; each++) {
        const struct workload *workload = *each;
        size_t count = workload->persistence == NO_PEERS ? 1 : bench->contender_count;
        struct trial trials[MOST_CONTENDERS] = {{.bench = bench, .is_venn = true}};
        for (size_t j = 1; j < count; j++)
            trials[j] = (struct trial){.bench = bench, .contender = j};
        for (const struct step *step = workload->steps; step->measure; step++) {
            if (wanted_rows(bench, step) == 0)
                continue;
            if (!trials[0].server)
                let_disk_settle(bench);
            fprintf(stderr, "[%3.0f s, row %zu of %zu] %s\n", milliseconds_since(start_ns) / 1000,
                    bench->done_count + 1, bench->figure_count, bench->figures[bench->done_count].row->name);
            run_step(trials, count, workload, step);
            bench->done_count += wanted_rows(bench, step);
            bench->on_progress(bench->progress_context);
        }
        for (size_t j = 0; j < count; j++)
            trial_end(&trials[j]);
    }
}

void bench_free(struct bench *bench)
{
    for (size_t i = 0; i < bench->figure_count; i++) {
        for (size_t j = 0; j < bench->contender_count; j++)
            samples_free(&bench->figures[i].samples[j]);
        buffer_free(&bench->figures[i].by_data_set);
    }
    memory_free(bench->figures);
    buffer_free(&bench->venn_version);
    buffer_free(&bench->library_name);
    buffer_free(&bench->data_set_names);
}
