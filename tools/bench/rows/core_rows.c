/* What heavy reads gain from a second core: their speed on two worker threads, over that on one. */
#include "tools/bench/data/shapes.h"
#include "tools/bench/run/scenario.h"
#include "tools/bench/run/workload.h"

static void measure_speedup(struct trial *trial)
{
    struct trial narrow = trial_start_another(trial, "--worker-threads 1");
    shapes_load_visitors(&narrow);
    trial_settle(&narrow);
    double narrow_speed = scenario_play(trial->argument, &narrow).bursts_per_second;
    trial_end(&narrow);
    trial_record(trial, trial->rows[0].name,
                 scenario_play(trial->argument, trial).bursts_per_second / narrow_speed);
}

#define READERS(count)                                                                                       \
    &(const struct scenario)                                                                                 \
    {                                                                                                        \
        {{"SUNIONCARD 30 " VISITORS, .clients = (count)}}, 1000                                              \
    }

const struct workload core_workload = {
    SHARING,
    NO_PEERS,
    .venn_flags = "--worker-threads 2",
    .load = shapes_load_visitors,
    .steps =
        {
            {measure_speedup,
             {{"cores/two-reads", "two SUNIONCARDs at once: speed on two workers, over one", RATIO, 1.6,
               AT_LEAST}},
             .argument = READERS(2)},
            {measure_speedup,
             {{"cores/one-read", "one SUNIONCARD: the same", RATIO, 1.6, AT_LEAST}},
             .argument = READERS(1)},
        },
};
