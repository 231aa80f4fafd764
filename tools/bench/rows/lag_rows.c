/* A replica that has heavy work of its own, or from its primary, must keep up and keep serving. */
#include "tools/bench/data/shapes.h"
#include "tools/bench/run/scenario.h"
#include "tools/bench/run/workload.h"

#include <inttypes.h>

enum {
    RATE = 1000,
    EXPIRING = 200000,
    EXPIRY_LEAD_MS = 1000,
    LIST_SIZE = 6000000,
    SMALL_WRITES = 5000,
};

/* Returns once the replica shows all the writes before it. */
#define SHOWN "WAIT 1 0"

/* `figure` plays the scenario, while the server has a replica. */
struct lag_step {
    double (*figure)(struct trial *trial, const struct scenario *scenario);
    struct scenario scenario;
};

static void measure_with_replica(struct trial *trial)
{
    const struct lag_step *step = trial->argument;
    struct trial replica = trial_start_another(trial, "");
    trial_follow(&replica, trial);
    trial_settle(&replica);
    trial->replica = &replica;
    trial_record(trial, trial->rows[0].name, step->figure(trial, &step->scenario));
    trial->replica = NULL;
    trial_end_replica(&replica);
}

static double p99_wait(struct trial *trial, const struct scenario *scenario)
{
    return scenario_play(scenario, trial).p99_ms;
}

static double worst_wait_in_expiry(struct trial *trial, const struct scenario *scenario)
{
    uint64_t count = trial_scaled(trial, EXPIRING);
    trial_ask(trial, "SADD expiring lasting");
    trial_ask(trial, "SADDEX expiring PX %" PRIu64 " MEMBERS %" PRIu64 " <names %" PRIu64 ">",
              MIN(EXPIRY_LEAD_MS, trial_scaled(trial, EXPIRY_LEAD_MS)), count, count);
    trial_ask(trial, SHOWN);
    return scenario_play(scenario, trial).worst_ms;
}

static double time_over_plain_writes(struct trial *trial, const struct scenario *scenario)
{
    struct scenario plain = *scenario;
    plain.groups[0].requests = "SET from value; SET to value";
    double plain_ms = scenario_play(&plain, trial).median_ms;
    return scenario_play(scenario, trial).median_ms / plain_ms;
}

static void load_list(struct trial *trial)
{
    trial_ask(trial, "DEL list");
    for (uint64_t done = 0; done < trial_scaled(trial, LIST_SIZE); done += 2) {
        trial_queue_line(trial, "RPUSH list <bytes 100> 1");
        data_keep_flowing(trial);
    }
    trial_drain(trial);
}

/* clang-format off */
#define LAG_STEP(name, label, unit, most, prepare, figure, ...) \
    {measure_with_replica, {{name, label, unit, most, AT_MOST}}, prepare, \
     &(const struct lag_step){figure, {{__VA_ARGS__}}}}

#define REMOVAL(name, command, source, arguments, prepare) \
    LAG_STEP(name, "p99 of GET there while it applies a large " command, MILLISECONDS, 5, prepare, p99_wait, \
             {"GET other", RATE, .is_on_replica = true}, \
             {"COPY " source " cut REPLACE; " command " cut " arguments "; " SHOWN})

const struct workload lag_workload = {
    REPLICA_LAG,
    NO_PEERS,
    .load = shapes_load_large_zsets,
    .steps = {
        LAG_STEP("lag/mass-expiry", "worst lag while 200,000 members of a polled set expire",
                 MILLISECONDS, 250, NULL, worst_wait_in_expiry,
                 {"SET other " SERIAL "; " SHOWN, RATE / 10},
                 {"SCARD expiring", .is_on_replica = true}),
        LAG_STEP("lag/long-read", "p99 of SET on the primary beside a long read and snapshots there",
                 MILLISECONDS, 25, NULL, p99_wait,
                 {"SET other " SERIAL, RATE},
                 {"ZUNION 2 y z", .is_on_replica = true},
                 {"ZADD y 1 new:" SERIAL, 10},
                 {"BGSAVE", 5, .is_on_replica = true}),
        REMOVAL("lag/zremrange", "ZREMRANGEBYRANK", "y", "1 -2", NULL),
        REMOVAL("lag/ltrim", "LTRIM", "list", "0 0", load_list),
        REMOVAL("lag/lrem", "LREM", "list", "0 1", load_list),
        LAG_STEP("lag/renames", "5,000 RENAMEs until a busy replica shows them, over as many SETs",
                 RATIO, 2, NULL, time_over_plain_writes,
                 {"SET from value; RENAME from to", .pipeline = SMALL_WRITES, .ending = SHOWN},
                 {"GET other", .clients = 10, .pipeline = 100, .is_on_replica = true}),
    },
};
/* clang-format on */
