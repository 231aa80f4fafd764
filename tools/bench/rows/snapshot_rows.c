/* Snapshots, restarts and stalls, with all six shapes in one server. */
#include "base/clock.h"
#include "base/random.h"
#include "tools/bench/data/shapes.h"
#include "tools/bench/rows/backup_rows.h"
#include "tools/bench/run/samples.h"
#include "tools/bench/run/usage.h"
#include "tools/bench/run/workload.h"

enum {
    SCATTERED_WRITES = 1000,
    REWRITTEN_SCORES = 200000,
    GROWTH = 10,
    TIMED_SAVES = 7,
};

static double time_save(struct trial *trial)
{
    trial_queue_line(trial, "SAVE");
    return trial_drain(trial);
}

static void measure_save(struct trial *trial)
{
    shapes_scatter_writes(trial, SCATTERED_WRITES, (uint64_t)trial->round);
    struct written before = usage_written(trial);
    trial_record(trial, "snapshots/save-time", time_save(trial));
    trial_settle(trial);
    struct written after = usage_written(trial);
    trial_record(trial, "snapshots/save-bytes",
                 MAX(after.by_calls - before.by_calls, after.to_disk - before.to_disk) / MEGABYTE);
}

static void measure_restart(struct trial *trial)
{
    trial_record(trial, "snapshots/restart", trial_restart(trial));
    shapes_note(trial);
}

static void rewrite_scores(struct trial *trial, uint64_t seed)
{
    const struct collection *board = &shapes[BOARD_SHAPE];
    uint64_t size = trial_scaled(trial, board->count), count = MIN(size, REWRITTEN_SCORES);
    struct random random = random_seeded(seed);
    struct phrase request = {0};
    for (uint64_t done = 0; done < count;) {
        phrase_clear(&request);
        phrase_split(&request, "ZADD board");
        for (uint64_t end = MIN(count, done + MEMBERS_A_COMMAND); done < end; done++) {
            phrase_add_integer(&request, (int64_t)random_below(&random, SCORE_RANGE));
            data_add_member(trial, board, data_shuffle(done, size, seed), &request);
        }
        trial_queue(trial, &request);
        data_keep_flowing(trial);
    }
    trial_drain(trial);
    phrase_free(&request);
}

static void measure_background_save(struct trial *trial)
{
    /* Without changes before it, Venn's snapshot would be over before the writes began. */
    rewrite_scores(trial, 100 + 2 * (uint64_t)trial->round);
    trial_settle(trial);
    usage_reset_peak(trial);
    double before = usage_resident_bytes(trial);
    trial_ask(trial, "BGSAVE");
    rewrite_scores(trial, 101 + 2 * (uint64_t)trial->round);
    trial_settle(trial);
    /* The pages that a peer's fork has copied are not in its own resident size. */
    double extra = usage_peak_bytes(trial) - before + (double)trial_info(trial, "rdb_last_cow_size");
    trial_record(trial, "snapshots/bgsave-memory", extra / MEGABYTE);
}

struct stall {
    const struct collection *inputs;
    const char *request;
};

static void load_inputs(struct trial *trial)
{
    const struct stall *stall = trial->argument;
    shapes_load_pair(trial, stall->inputs);
}

static void measure_stall(struct trial *trial)
{
    const struct stall *stall = trial->argument;
    struct remote *bystander = trial_connect(trial);
    remote_queue_line(trial->client, stall->request);
    remote_flush(trial->client);
    double worst_ms = 0;
    do {
        int64_t start_ns = clock_steady_ns();
        if (!remote_call_line(bystander, "SISMEMBER ids 1"))
            trial_fail(trial, "the other client got no answer");
        double took_ms = milliseconds_since(start_ns);
        worst_ms = MAX(worst_ms, took_ms);
    } while (!remote_has_input(trial->client, 0));
    remote_close(bystander);
    trial_note(trial, trial_receive(trial));
    trial_record(trial, trial->rows[0].name, worst_ms);
    trial_ask(trial, "DEL out");
}

const struct workload snapshot_workload = {
    SNAPSHOTS,
    NO_PERSISTENCE,
    .load = shapes_load_all,
    .steps =
        {
            {measure_restart,
             {{"snapshots/restart", "start to first reply, after SAVE and kill -9", MILLISECONDS, 8}}},
            {measure_save,
             {{"snapshots/save-time", "SAVE after 1,000 scattered writes: time", MILLISECONDS, 10},
              {"snapshots/save-bytes", "SAVE after 1,000 scattered writes: bytes written", MEGABYTES, 15}}},
            {measure_backup,
             {{"backup/create", "a full backup, against loading an RDB file", MILLISECONDS, 1},
              {"backup/restore", "a restore, against loading an RDB file", MILLISECONDS, 1},
              {"backup/summary", "venn-inspect summary, against loading an RDB file", MILLISECONDS, 1},
              {"backup/growth", "a second backup after 1,000 writes, over the first", RATIO, 0.05, AT_MOST}}},
            {measure_background_save,
             {{"snapshots/bgsave-memory", "extra memory in a BGSAVE under 200,000 writes", MEGABYTES, 2}}},
            {measure_stall,
             {{"stalls/sunionstore", "another client's worst wait in SUNIONSTORE", MILLISECONDS, 30}},
             load_inputs,
             &(const struct stall){name_inputs, "SUNIONSTORE out a b"}},
            {measure_stall,
             {{"stalls/zunionstore", "another client's worst wait in ZUNIONSTORE", MILLISECONDS, 30}},
             load_inputs,
             &(const struct stall){zset_inputs, "ZUNIONSTORE out 2 y z"}},
        },
};

static double time_small_saves(struct trial *trial)
{
    struct samples times = {0};
    shapes_load_all(trial);
    for (uint64_t seed = 0; seed < TIMED_SAVES; seed++) {
        trial_settle(trial);
        shapes_scatter_writes(trial, SCATTERED_WRITES, seed);
        samples_add(&times, time_save(trial));
    }
    double median_ms = samples_median(&times);
    samples_free(&times);
    return median_ms;
}

static void measure_save_growth(struct trial *trial)
{
    double small_ms = time_small_saves(trial);
    struct trial large = trial_start_another(trial, "");
    large.scale *= GROWTH;
    trial_record(trial, trial->rows[0].name, time_small_saves(&large) / small_ms);
    trial_end(&large);
}

const struct workload save_growth_workload = {
    CLIFFS,
    NO_PEERS,
    .steps = {{measure_save_growth,
               {{"growth/save", "SAVE after 1,000 writes: at 150M members, over at 15M", RATIO, 2, AT_MOST}},
               .needs_new_server = true}},
};
