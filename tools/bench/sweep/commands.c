#include "tools/bench/sweep/commands.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/time_units.h"
#include "tools/bench/sweep/meter.h"
#include "tools/bench/sweep/template.h"

#include <math.h>

enum {
    /* A round takes the slowest contender the usual time. It takes it up to the longest, if the fastest would
     * otherwise have less than the shortest. */
    USUAL_NS = 25 * NS_PER_MS,
    LONGEST_NS = 80 * NS_PER_MS,
    SHORTEST_NS = 2 * NS_PER_MS,
    FEWEST_REPETITIONS = 64, /* at a tiny scale, unless they take long */
    MOST_REPETITIONS = 32768,
    MOST_RESTORED_REPETITIONS = 4096,
    MOST_PASS_BYTES = 8 * MIB,
    CHECK_GROWTH = 16,
    MOST_CHECKED_REPETITIONS = 256,
    MOST_DISTURBED_PASSES = 10,
};

static const char CALLING_SCRIPT[] = "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))";

enum stage {
    BEFORE,
    REQUEST,
    STOCK,
    UNDO,
    STAGE_COUNT,
};

struct entrant {
    struct trial *trial;
    struct remote *client, *listener;
    enum stage timed; /* REQUEST or STOCK */
    bool is_out;      /* a peer that lacks the command */
    struct tally tally;
    double pass_ns;
};

struct measurement {
    struct sweep_row *row;
    unsigned flags;
    struct scope scope;
    struct template templates[STAGE_COUNT];
    struct batch batches[STAGE_COUNT];
    bool reloads;
    uint64_t next_repetition, most_a_pass, most_a_round;
    struct entrant entrants[MOST_CONTENDERS];
    size_t entrant_count;
};

/* For memory_free. */
static char *request_in_way(const char *request, unsigned way)
{
    if (way == IN_MULTI)
        return text_format("MULTI; %s; EXEC", request);
    if (way != IN_LUA)
        return memory_copy_text(request);
    int name_size = (int)strcspn(request, " ");
    const char *key = request + name_size + 1;
    int key_size = (int)strcspn(key, " ");
    return text_format("EVALSHA '%s' 1 %.*s %.*s%s", CALLING_SCRIPT, key_size, key, name_size, request,
                       key + key_size);
}

static void parse_templates(struct measurement *measurement)
{
    const struct sweep_workload *workload = measurement->row->workload;
    struct scope *scope = &measurement->scope;
    measurement->reloads = workload->undo && strcmp(workload->undo, RELOAD) == 0;
    char *request = request_in_way(workload->request, measurement->row->way);
    const char *lines[STAGE_COUNT] = {workload->before, request, workload->stock,
                                      measurement->reloads ? NULL : workload->undo};
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        template_parse(&measurement->templates[stage], lines[stage], scope);
    memory_free(request);
    bool restores = workload->before || workload->undo;
    measurement->most_a_round = workload->flags & SINGLY ? 1
                                : restores               ? MOST_RESTORED_REPETITIONS
                                                         : MOST_REPETITIONS;
    measurement->most_a_pass =
        MIN(measurement->most_a_round, restores ? scope_distinct_repetitions(scope) : UINT64_MAX);
}

/* Returns the number of repetitions, which may be fewer than wanted. */
static uint64_t build_pass(struct measurement *measurement, uint64_t wanted)
{
    struct batch *batches = measurement->batches;
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        batch_clear(&batches[stage]);
    for (size_t bytes = 0;
         batches->repetitions < MIN(wanted, measurement->most_a_pass) && bytes < MOST_PASS_BYTES;) {
        uint64_t repetition = measurement->next_repetition++;
        for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
            template_fill(&measurement->templates[stage], &measurement->scope, repetition, &batches[stage]);
            batch_end_repetition(&batches[stage]);
        }
        scope_clean_up(&measurement->scope, repetition, measurement->reloads, &batches[UNDO]);
        bytes = batches[BEFORE].bytes.size + batches[REQUEST].bytes.size;
    }
    phrase_split(&batches[UNDO].request, "DEL result");
    batch_end_request(&batches[UNDO]);
    return batches->repetitions;
}

/* Returns whether a snapshot fell into the timing. */
static bool run_pass(struct measurement *measurement, struct entrant *entrant, bool checks)
{
    struct trial *trial = entrant->trial;
    const struct batch *batches = measurement->batches, *timed = &batches[entrant->timed];
    pipeline_pour(trial->client, &batches[BEFORE], &entrant->tally);
    struct meter start = meter_start(trial);
    trial->answers = 0;
    if (checks)
        pipeline_check(trial, entrant->client, timed, measurement->row->workload->stock, &entrant->tally);
    else
        pipeline_run(entrant->client, entrant->listener, timed, &entrant->tally);
    bool saw_snapshot;
    entrant->pass_ns = meter_stop(trial, start, &saw_snapshot);
    pipeline_pour(trial->client, &batches[UNDO], &entrant->tally);
    return saw_snapshot && !(measurement->flags & SAVES);
}

static void fail_on_error(const struct measurement *measurement, const struct entrant *entrant)
{
    if (entrant->tally.error[0])
        trial_fail(entrant->trial, "%s: %s", measurement->row->name, entrant->tally.error);
}

/* Venn has taken the same request, so such an error is no mistake in the workload. */
static bool lacks_request(const struct entrant *entrant)
{
    if (entrant->trial->is_venn)
        return false;
    for (const char *const *sign =
             LIST("unknown command", "unknown subcommand", "syntax error", "wrong number of arguments");
         *sign; sign++)
        if (strstr(entrant->tally.error, *sign))
            return true;
    return false;
}

static void check_entrant(struct measurement *measurement, struct entrant *entrant)
{
    struct sweep_row *row = measurement->row;
    run_pass(measurement, entrant, true);
    if (lacks_request(entrant) && row->workload->stock) {
        entrant->tally = (struct tally){0};
        entrant->timed = STOCK;
        row->stock = row->workload->stock;
        run_pass(measurement, entrant, true);
    }
    entrant->is_out = lacks_request(entrant);
    if (entrant->is_out)
        return;
    fail_on_error(measurement, entrant);
    if (!(measurement->flags & VARIES) && entrant->trial->answers != measurement->entrants->trial->answers)
        trial_fail(entrant->trial, "its answers differ from Venn's in %s", row->name);
}

/* Compares the answers in ever longer passes, which also warm the servers up and show how long a repetition
 * takes. Returns how many repetitions make a round. */
static uint64_t check_and_calibrate(struct measurement *measurement)
{
    double share = fmin(measurement->entrants->trial->scale, 1);
    double most_checked = fmax(MOST_CHECKED_REPETITIONS * share, CHECK_GROWTH);
    for (uint64_t wanted = 1;; wanted *= CHECK_GROWTH) {
        uint64_t count = build_pass(measurement, wanted);
        double slowest_ns = 1, fastest_ns = INFINITY;
        for (size_t i = 0; i < measurement->entrant_count; i++) {
            struct entrant *entrant = &measurement->entrants[i];
            if (!entrant->is_out)
                check_entrant(measurement, entrant);
            if (!entrant->is_out) {
                slowest_ns = fmax(slowest_ns, entrant->pass_ns);
                fastest_ns = fmin(fastest_ns, entrant->pass_ns);
            }
        }
        if (count == wanted && (double)count < most_checked && slowest_ns * CHECK_GROWTH < LONGEST_NS)
            continue;
        double passes = fmax(USUAL_NS / slowest_ns, fmin(SHORTEST_NS / fastest_ns, LONGEST_NS / slowest_ns));
        double repetitions = ceil(fmin(passes * (double)count, (double)measurement->most_a_round));
        return (uint64_t)fmax(repetitions * share, fmin(repetitions, FEWEST_REPETITIONS));
    }
}

static void run_round(struct measurement *measurement, uint64_t repetitions)
{
    double total_ns[MOST_CONTENDERS] = {0};
    for (uint64_t done = 0, disturbed = 0; done < repetitions;) {
        uint64_t count = build_pass(measurement, repetitions - done);
        bool is_disturbed = false;
        for (size_t i = 0; i < measurement->entrant_count; i++) {
            struct entrant *entrant = &measurement->entrants[i];
            if (entrant->is_out)
                continue;
            is_disturbed |= run_pass(measurement, entrant, false);
            fail_on_error(measurement, entrant);
        }
        disturbed = is_disturbed ? disturbed + 1 : 0;
        if (disturbed == MOST_DISTURBED_PASSES)
            trial_fail(measurement->entrants->trial, "%s: a snapshot falls into every pass",
                       measurement->row->name);
        if (is_disturbed)
            continue;
        for (size_t i = 0; i < measurement->entrant_count; i++)
            total_ns[i] += measurement->entrants[i].pass_ns;
        done += count;
    }
    for (size_t i = 0; i < measurement->entrant_count; i++)
        if (!measurement->entrants[i].is_out)
            samples_add(&measurement->row->samples[i], total_ns[i] / (double)repetitions);
}

static void check_hits(const struct measurement *measurement, const struct entrant *entrant)
{
    const struct tally *tally = &entrant->tally;
    bool is_right = measurement->flags & NOTHING     ? tally->hits == 0
                    : measurement->flags & SOMETIMES ? tally->hits > 0
                                                     : tally->hits == tally->repetitions;
    if (!is_right && !entrant->is_out)
        trial_fail(entrant->trial, "%s: %zu of %zu requests hit", measurement->row->name, tally->hits,
                   tally->repetitions);
}

static struct remote *connect_and_send(struct trial *trial, const char *line)
{
    struct remote *client = trial_connect(trial);
    const struct response *response = remote_call_line(client, line);
    if (!response || response->kind == RESPONSE_ERROR)
        trial_fail(trial, "%s failed", line);
    return client;
}

/* The timed client is new, so that nothing of an earlier row's connection is left. */
static struct entrant enter(struct measurement *measurement, struct trial *trial)
{
    const struct sweep_row *row = measurement->row;
    struct entrant entrant = {trial, connect_and_send(trial, row->way == IN_RESP3 ? "HELLO 3" : "PING"),
                              .timed = REQUEST};
    if (row->workload->listener)
        entrant.listener = connect_and_send(trial, row->workload->listener);
    pipeline_pour(trial->client, &measurement->scope.scripts, &entrant.tally);
    return entrant;
}

void commands_measure(struct sweep_row *row, const struct dataset *dataset, struct trial *trials)
{
    const struct bench *bench = trials->bench;
    struct measurement measurement = {
        row,
        row->workload->flags,
        {dataset, trials},
        /* Each row begins at other keys, which the one before has not left in the cache. */
        .next_repetition = (uint32_t)hash_bytes(&(struct hash_key){{0}}, slice_of_text(row->name)),
        .entrant_count = bench->contender_count};
    parse_templates(&measurement);
    for (size_t i = 0; i < bench->contender_count; i++)
        measurement.entrants[i] = enter(&measurement, &trials[i]);
    int64_t keys = trial_ask(trials, "DBSIZE")->integer;
    uint64_t repetitions = check_and_calibrate(&measurement);
    for (int round = 0; round < bench->rounds; round++)
        run_round(&measurement, repetitions);
    if (trial_ask(trials, "DBSIZE")->integer != keys)
        trial_fail(trials, "%s has changed the number of keys", row->name);
    for (size_t i = 0; i < bench->contender_count; i++) {
        check_hits(&measurement, &measurement.entrants[i]);
        remote_close(measurement.entrants[i].client);
        remote_close(measurement.entrants[i].listener);
    }
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        template_free(&measurement.templates[stage]);
        batch_free(&measurement.batches[stage]);
    }
    batch_free(&measurement.scope.scripts);
}
