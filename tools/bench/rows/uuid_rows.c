/* Small requests about UUIDs, which redis-benchmark can't make. They come in one client's deep pipeline. */
#include "base/time_units.h"
#include "tools/bench/data/data.h"
#include "tools/bench/run/workload.h"

#include <inttypes.h>

enum {
    WRITTEN = 300000,
    HELD = 1300000,
    KNOWN = 2000000, /* so that about two lookups in three find their member */
    LOOKUPS = 400000,
    FRIEND_LISTS = 40000,
    FRIENDS = 50,
};

struct requests {
    const char *command;
    const struct collection *data;
};

/* Queues the command for `count` different members of the data's range, in another order than the loading's.
 */
static void queue_requests(struct trial *trial, uint64_t count, bool has_scores)
{
    const struct requests *requests = trial->argument;
    uint64_t range = data_range(trial, requests->data), seed = ~(uint64_t)trial->round;
    struct phrase request = {0};
    for (uint64_t i = 0; i < count; i++) {
        phrase_clear(&request);
        phrase_add(&request, slice_of_text(requests->command));
        phrase_add(&request, slice_of_text(requests->data->key));
        if (has_scores)
            phrase_add_integer(&request, (int64_t)data_shuffle(i % SCORE_RANGE, SCORE_RANGE, 0));
        members_add(requests->data->members, data_shuffle(i, range, seed), &request);
        trial_queue(trial, &request);
    }
    phrase_free(&request);
}

static void load_afresh(struct trial *trial)
{
    const struct requests *requests = trial->argument;
    trial_empty(trial);
    data_load(trial, requests->data);
}

static void time_writes(struct trial *trial)
{
    const struct requests *requests = trial->argument;
    uint64_t count = trial_scaled(trial, WRITTEN);
    queue_requests(trial, count, requests->data->scores != NO_SCORES);
    trial_record(trial, trial->rows[0].name, (double)count * MS_PER_SECOND / trial_drain(trial));
}

static void measure_additions(struct trial *trial)
{
    trial_empty(trial);
    time_writes(trial);
}

static void measure_removals(struct trial *trial)
{
    load_afresh(trial);
    trial_settle(trial);
    time_writes(trial);
}

static void time_queued_reads(struct trial *trial)
{
    double count = (double)trial->queued;
    int64_t before_ns = trial_cpu_ns(trial);
    trial_drain(trial);
    trial_record(trial, trial->rows[0].name, (double)(trial_cpu_ns(trial) - before_ns) / count);
}

static void measure_lookups(struct trial *trial)
{
    queue_requests(trial, trial_scaled(trial, LOOKUPS), false);
    time_queued_reads(trial);
}

static void measure_listings(struct trial *trial)
{
    const struct requests *requests = trial->argument;
    uint64_t keys = trial_scaled(trial, requests->data->count);
    for (uint64_t i = 0; i < keys; i++)
        trial_queue_line(trial, "%s %s%" PRIu64, requests->command, requests->data->key, i);
    time_queued_reads(trial);
}

#define WRITE(measure, name, label, target, command, data)                                                   \
    {                                                                                                        \
        measure, {{name, label, PER_SECOND, target}}, NULL, &(const struct requests)                         \
        {                                                                                                    \
            command, data                                                                                    \
        }                                                                                                    \
    }

#define READ(measure, name, label, target, command, data)                                                    \
    {                                                                                                        \
        measure, {{name, label, CPU_NANOSECONDS, target}}, load_afresh, &(const struct requests)             \
        {                                                                                                    \
            command, data                                                                                    \
        }                                                                                                    \
    }

const struct workload uuid_write_workload = {
    WRITES,
    SYNC_ALWAYS,
    .steps =
        {
            WRITE(measure_additions, "writes/sadd-uuids", "SADD of 300,000 UUIDs, in one pipeline", 1.8,
                  "SADD", DATA("set", UUIDS)),
            WRITE(measure_removals, "writes/srem-uuids", "SREM of 300,000 UUIDs, in one pipeline", 1.8,
                  "SREM", DATA("set", UUIDS, WRITTEN, WRITTEN)),
            WRITE(measure_additions, "writes/zadd-uuids", "ZADD of 300,000 UUIDs, in one pipeline", 2.5,
                  "ZADD", DATA("board", UUIDS, .scores = RANDOM_SCORES)),
        },
};

const struct workload uuid_read_workload = {
    READS,
    NO_PERSISTENCE,
    .steps =
        {
            READ(measure_lookups, "reads/sismember-uuids", "SISMEMBER, 1.3M UUIDs", 1.8, "SISMEMBER",
                 DATA("set", UUIDS, HELD, KNOWN)),
            READ(measure_lookups, "reads/zscore-uuids", "ZSCORE, 1.3M UUIDs", 1.8, "ZSCORE",
                 DATA("board", UUIDS, HELD, KNOWN, .scores = RANDOM_SCORES)),
            READ(measure_listings, "reads/smembers-uuids", "SMEMBERS, 40,000 sets of 50 UUIDs", 1.8,
                 "SMEMBERS", DATA("friends:", UUIDS, FRIEND_LISTS, FRIEND_LISTS, .each = FRIENDS)),
        },
};
