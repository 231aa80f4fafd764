/* Members come and go at a steady size. Memory and disk use must level off: the most of either in
 * the last third of the run is set against the most in the middle third. */
#include "base/clock.h"
#include "tools/bench/data/data.h"
#include "tools/bench/run/usage.h"
#include "tools/bench/run/workload.h"
#include "tools/harness/files.h"

enum {
    LIVE_MEMBERS = 200000,
    THIRD_MS = 5000,
    THIRDS = 3,
    TURNS_A_SAMPLE = 20,
};

static const struct collection churned[] = {
    {"ids", IDS, LIVE_MEMBERS, .range = UINT32_MAX},
    {"names", NAMES, LIVE_MEMBERS},
    {"board", NAMES, LIVE_MEMBERS, .scores = RANDOM_SCORES},
};

static void queue_change(struct trial *trial, const struct collection *collection, uint64_t first, bool adds)
{
    struct phrase request = {0};
    phrase_add_format(&request, "%c%s", collection->scores ? 'Z' : 'S', adds ? "ADD" : "REM");
    phrase_add(&request, slice_of_text(collection->key));
    for (uint64_t index = first; index < first + MEMBERS_A_COMMAND; index++) {
        if (adds && collection->scores)
            phrase_add_integer(&request, (int64_t)data_shuffle(index % SCORE_RANGE, SCORE_RANGE, 1));
        data_add_member(trial, collection, index, &request);
    }
    trial_queue(trial, &request);
    phrase_free(&request);
}

static void measure_churn(struct trial *trial)
{
    uint64_t live = 0, oldest = 0;
    for (size_t i = 0; i < COUNT_OF(churned); i++)
        live = data_load(trial, &churned[i]);
    double memory[THIRDS] = {0}, disk[THIRDS] = {0};
    double third_ms = (double)trial_scaled(trial, THIRD_MS);
    for (int third = 0; third < THIRDS; third++) {
        int64_t start_ns = clock_steady_ns();
        do {
            for (int turn = 0; turn < TURNS_A_SAMPLE; turn++, oldest += MEMBERS_A_COMMAND) {
                for (size_t i = 0; i < COUNT_OF(churned); i++) {
                    queue_change(trial, &churned[i], oldest + live, true);
                    queue_change(trial, &churned[i], oldest, false);
                }
            }
            trial_drain(trial);
            double resident = usage_resident_bytes(trial),
                   stored = (double)files_tree_bytes(trial->server->directory);
            memory[third] = MAX(memory[third], resident);
            disk[third] = MAX(disk[third], stored);
        } while (milliseconds_since(start_ns) < third_ms);
    }
    if (trial_ask(trial, "ZCARD board")->integer != (int64_t)live)
        trial_fail(trial, "the sorted set has changed its size");
    trial_record(trial, "churn/memory", memory[2] / memory[1]);
    trial_record(trial, "churn/disk", disk[2] / disk[1]);
}

/* The history and the snapshots' interval are cut to fit the run, so that it shows their steady state. */
const struct workload churn_workload = {
    CLIFFS,
    NO_PEERS,
    .venn_flags = "--history-max-size 16mb --snapshot-interval 1",
    .steps = {{measure_churn,
               {{"churn/memory", "steady churn: memory, last third over middle third", RATIO, 1.15, AT_MOST},
                {"churn/disk", "steady churn: disk, last third over middle third", RATIO, 1.25, AT_MOST}},
               .needs_new_server = true}},
};
