/* Loads that leave work for the background as fast as they can. What is left undone must stay small. */
#include "tools/bench/data/data.h"
#include "tools/bench/run/scenario.h"
#include "tools/bench/run/usage.h"
#include "tools/bench/run/workload.h"

enum {
    SETS_A_BURST = 100
};

static void measure_garbage(struct trial *trial)
{
    static const struct scenario scenario = {
        {{"MULTI; SUNIONSTORE tmp in1 in2; DEL tmp; EXEC", .clients = 20}}, 3000};
    data_load_numbered(trial, &(struct collection){"in", NAMES, 100000}, 2);
    trial_settle(trial);
    usage_reset_peak(trial);
    double before = usage_resident_bytes(trial);
    scenario_play(&scenario, trial);
    trial_record(trial, trial->rows[0].name, (usage_peak_bytes(trial) - before) / MEGABYTE);
}

/* A key lives for a second, so those of the last second are all that should be left. */
static void measure_expiry(struct trial *trial)
{
    static const struct scenario scenario = {
        {{"SET key:" SERIAL " value PX 1000", .clients = 50, .pipeline = SETS_A_BURST}}, 5000};
    double alive = scenario_play(&scenario, trial).bursts_per_second * SETS_A_BURST;
    trial_record(trial, trial->rows[0].name, (double)trial_ask(trial, "DBSIZE")->integer / alive);
}

const struct workload backlog_workload = {
    SHARING,
    SYNC_ALWAYS,
    .steps =
        {
            {measure_garbage,
             {{"backlog/garbage", "extra memory while 20 clients store and delete a union in MULTI",
               MEGABYTES, 200, AT_MOST}},
             .needs_new_server = true},
            {measure_expiry,
             {{"backlog/expiry",
               "keys held after 5 s of pipelined SET PX 1000 from 50 clients, over those alive", RATIO, 1.5,
               AT_MOST}},
             .needs_new_server = true},
        },
};
