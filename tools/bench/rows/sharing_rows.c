/* What a command costs among many other clients, over what it costs without them. */
#include "tools/bench/data/shapes.h"
#include "tools/bench/run/scenario.h"
#include "tools/bench/run/workload.h"

enum {
    WAITERS = 1000,
    FEW_READERS = 8,
    MANY_READERS = 4000,
    FUTURE_JOBS = 1000,
    MOST_ATTEMPTS = 200,
};

static void measure_job_among_readers(struct trial *trial)
{
    const struct client_group job = {"ZUNIONSTORE out 2 y z"},
                              readers = {"ZSCORE y user:" SERIAL, .clients = 50, .pipeline = 100};
    double alone_ms = scenario_play(&(struct scenario){{job}, 1000}, trial).median_ms;
    trial_settle(trial);
    trial_record(trial, trial->rows[0].name,
                 scenario_play(&(struct scenario){{job, readers}}, trial).median_ms / alone_ms);
}

static double cost_of_future_jobs(struct trial *trial)
{
    trial_ask(trial, "DEL jobs");
    int64_t before_ns = trial_cpu_ns(trial);
    for (int i = 0; i < FUTURE_JOBS; i++)
        trial_ask(trial, "ZADD jobs 4000000000 job:%d", i);
    return (double)(trial_cpu_ns(trial) - before_ns);
}

static void measure_waiters(struct trial *trial)
{
    double alone = cost_of_future_jobs(trial);
    struct remote *waiters[WAITERS];
    size_t count = MIN(WAITERS, trial_scaled(trial, WAITERS));
    for (size_t i = 0; i < count; i++) {
        waiters[i] = trial_connect(trial);
        remote_queue_line(waiters[i], "BZPOPDUE jobs 0");
        remote_flush(waiters[i]);
    }
    for (int attempt = 0; trial_info(trial, "blocked_clients") < (int64_t)count; attempt++) {
        if (attempt == MOST_ATTEMPTS)
            trial_fail(trial, "not all the clients in BZPOPDUE are blocked");
        trial_settle(trial);
    }
    trial_record(trial, trial->rows[0].name, cost_of_future_jobs(trial) / alone);
    for (size_t i = 0; i < count; i++)
        remote_close(waiters[i]);
}

static void load_modest_sets(struct trial *trial)
{
    data_load_numbered(trial, &(struct collection){"modest", WIDE_IDS, 25000, .range = 50000}, 2);
}

static double cost_of_heavy_read(struct trial *trial, unsigned clients)
{
    int64_t before_ns = trial_cpu_ns(trial);
    size_t reads =
        scenario_play(&(struct scenario){{{"SINTERCARD 2 modest1 modest2", .clients = clients}}, 1000}, trial)
            .bursts;
    return (double)(trial_cpu_ns(trial) - before_ns) / (double)reads;
}

static void measure_many_readers(struct trial *trial)
{
    double few = cost_of_heavy_read(trial, FEW_READERS);
    unsigned many = (unsigned)MIN(MANY_READERS, trial_scaled(trial, MANY_READERS));
    trial_record(trial, trial->rows[0].name, cost_of_heavy_read(trial, many) / few);
}

const struct workload sharing_workload = {
    SHARING,
    NO_PEERS,
    .steps =
        {
            {measure_job_among_readers,
             {{"sharing/readers", "ZUNIONSTORE beside 50 pipelining readers, over alone", RATIO, 2.5,
               AT_MOST}},
             shapes_load_large_zsets},
            {measure_waiters,
             {{"sharing/waiters", "CPU of a ZADD that is not due: 1,000 clients in BZPOPDUE, over none",
               RATIO, 1.5, AT_MOST}}},
            {measure_many_readers,
             {{"sharing/many-clients", "CPU of a heavy read: from 4,000 clients, over from 8", RATIO, 1.5,
               AT_MOST}},
             load_modest_sets},
        },
};
