/* The growth of a new server's resident memory, divided by the members loaded. */
#include "tools/bench/data/shapes.h"
#include "tools/bench/run/usage.h"
#include "tools/bench/run/workload.h"

static void measure_shape(struct trial *trial)
{
    const struct shape *shape = trial->argument;
    double before = usage_resident_bytes(trial);
    uint64_t members = shape->load(trial, &shape->collection);
    trial_settle(trial);
    trial_record(trial, trial->rows[0].name, (usage_resident_bytes(trial) - before) / (double)members);
}

#define SHAPE(shape, name, label, target)                                                                    \
    {                                                                                                        \
        measure_shape, {{name, label, BYTES_EACH, target}}, NULL, &shapes[shape], true                       \
    }

const struct workload memory_workload = {
    MEMORY,
    NO_PERSISTENCE,
    .steps =
        {
            SHAPE(IDS_SHAPE, "memory/ids", "a set of 4M integers below 50M", 8),
            SHAPE(WIDE_IDS_SHAPE, "memory/wide-ids", "a set of 2M random 63-bit integers", 2.2),
            SHAPE(NAMES_SHAPE, "memory/names", "a set of 2M names", 1.5),
            SHAPE(BOARD_SHAPE, "memory/board", "a sorted set of 1M names", 1.7),
            SHAPE(TAGS_SHAPE, "memory/tags", "500,000 sets of 6 words", 1.25),
            SHAPE(FRIENDS_SHAPE, "memory/friends", "3,000 sets of 1,000 integers", 3),
        },
};
