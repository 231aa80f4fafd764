/* The growth of a new server's resident memory, divided by the members or the keys loaded. */
#include "base/memory.h"
#include "base/random.h"
#include "base/require.h"
#include "tools/bench/data/people.h"
#include "tools/bench/data/shapes.h"
#include "tools/bench/run/usage.h"
#include "tools/bench/run/workload.h"
#include "tools/harness/child.h"

#include <pthread.h>

enum {
    TRIM_MS = 1500, /* in which an idle server gives back its buffers */
    DAYS = 30,
    SHORTEST_SESSION_SECONDS = 3600,
    SESSION_SECONDS_RANGE = 24 * 3600,
};

struct shape {
    /* Returns the number to divide by. */
    uint64_t (*load)(struct trial *trial, const struct collection *collection);
    const struct collection *collection;
};

/* A thread sits out a server's idle time, so that the next server can be loaded meanwhile. */
struct reading {
    pthread_t thread;
    double before, after; /* resident bytes */
    uint64_t count;
};

static void *read_when_trimmed(void *argument)
{
    const struct trial *trial = argument;
    struct reading *reading = trial->pending;
    sleep_ms(TRIM_MS);
    reading->after = usage_resident_bytes(trial);
    return NULL;
}

static void measure_shape(struct trial *trial)
{
    const struct shape *shape = trial->argument;
    struct reading *reading = trial->pending = memory_zeroed(1, sizeof *reading);
    reading->before = usage_resident_bytes(trial);
    reading->count = shape->load(trial, shape->collection);
    trial_settle(trial);
    REQUIRE(pthread_create(&reading->thread, NULL, read_when_trimmed, trial) == 0);
}

static void finish_shape(struct trial *trial)
{
    struct reading *reading = trial->pending;
    REQUIRE(pthread_join(reading->thread, NULL) == 0);
    trial_record(trial, trial->rows[0].name, (reading->after - reading->before) / (double)reading->count);
    memory_free(reading);
}

static uint64_t load_days(struct trial *trial, const struct collection *day)
{
    return data_load_numbered(trial, day, DAYS);
}

/* Makes a key for each member of `names`, with the request that `write` makes of its number and its name. */
static uint64_t load_keys(struct trial *trial, const struct collection *names,
                          void (*write)(uint64_t number, const char *name, struct phrase *request))
{
    uint64_t count = trial_scaled(trial, names->count);
    struct phrase member = {0}, request = {0};
    struct buffer name = {0};
    for (uint64_t i = 0; i < count; i++) {
        phrase_clear(&member);
        data_add_member(trial, names, i, &member);
        name.size = 0;
        buffer_printf(&name, "%s%.*s", names->key, (int)member.items->size, (const char *)member.items->data);
        phrase_clear(&request);
        write(i, (const char *)name.data, &request);
        trial_queue(trial, &request);
        data_keep_flowing(trial);
    }
    trial_drain(trial);
    phrase_free(&member);
    phrase_free(&request);
    buffer_free(&name);
    return count;
}

static void write_session(uint64_t number, const char *name, struct phrase *request)
{
    struct random random = random_seeded(number);
    phrase_add(request, SLICE("SET"));
    phrase_add(request, slice_of_text(name));
    people_add_session(number, request);
    phrase_add(request, SLICE("EX"));
    phrase_add_integer(request,
                       SHORTEST_SESSION_SECONDS + (int64_t)random_below(&random, SESSION_SECONDS_RANGE));
}

static uint64_t load_sessions(struct trial *trial, const struct collection *names)
{
    return load_keys(trial, names, write_session);
}

static void write_profile(uint64_t number, const char *name, struct phrase *request)
{
    phrase_add(request, SLICE("HSET"));
    phrase_add(request, slice_of_text(name));
    people_add_profile(number, request);
}

static uint64_t load_profiles(struct trial *trial, const struct collection *names)
{
    return load_keys(trial, names, write_profile);
}

#define STEP(name, label, target, load, data, small)                                                         \
    {                                                                                                        \
        measure_shape, {{name, label, BYTES_EACH, target}}, NULL, &(const struct shape){load, data}, true,   \
            small, finish_shape                                                                              \
    }

#define SHAPE(name, label, target, load, data) STEP("memory/" name, label, target, load, data, false)

/* Fixed costs weigh more on little data, so there Venn must only be no larger than its peers. */
#define TWO_SIZES(name, label, target, load, data)                                                           \
    SHAPE(name, label, target, load, data),                                                                  \
        STEP("small-memory/" name, "a tenth of: " label, 1, load, data, true)

const struct workload set_memory_workload = {
    MEMORY,
    NO_PERSISTENCE,
    .steps =
        {
            TWO_SIZES("visitors", "30 sets of 100,000 UUIDs, drawn from 500,000", 8, load_days,
                      DATA("visitors:", UUIDS, 100000, 500000)),
            TWO_SIZES("uuids", "a set of 1M UUIDs", 2.1, data_load, DATA("uuids", UUIDS, 1000000)),
            TWO_SIZES("uuid-friends", "40,000 sets of 50 UUIDs, drawn from 40,000", 2.3, data_load,
                      DATA("friends:", UUIDS, 40000, 40000, .each = 50)),
            TWO_SIZES("hex-digests", "a set of 1M SHA-1s in hex", 2.1, data_load,
                      DATA("digests", DIGESTS, 1000000)),
            TWO_SIZES("emails", "a set of 1M emails of common names and hosts", 1.8, data_load,
                      DATA("emails", EMAILS, 1000000, 20000000)),
            TWO_SIZES("ipv4", "a set of 1M dotted IPv4 addresses", 1.9, data_load,
                      DATA("addresses", ADDRESSES, 1000000)),
            TWO_SIZES("prefixed-ids", "a set of 1M user:N, with N below 20M", 2.4, data_load,
                      DATA("users", PREFIXED_IDS, 1000000, 20000000)),
            SHAPE("names", "a set of 2M names", 1.5, data_load, &shapes[NAMES_SHAPE]),
            SHAPE("tags", "500,000 sets of 6 words", 1.25, data_load, &shapes[TAGS_SHAPE]),
            TWO_SIZES("ids", "a set of 4M integers below 50M", 20, data_load, &shapes[IDS_SHAPE]),
            TWO_SIZES("snowflakes", "a set of 1M snowflakes", 5, data_load,
                      DATA("posts", SNOWFLAKES, 1000000, 10000000)),
            SHAPE("wide-ids", "a set of 2M random 63-bit integers", 2.2, data_load, &shapes[WIDE_IDS_SHAPE]),
            TWO_SIZES("follows", "200,000 sets of integers, long-tailed, 24 on average", 2.2, data_load,
                      DATA("follows:", IDS, 200000, 10000000, .each = LONG_TAILED)),
            SHAPE("friends", "3,000 sets of 1,000 integers", 3, data_load, &shapes[FRIENDS_SHAPE]),
        },
};

const struct workload other_memory_workload = {
    MEMORY,
    NO_PERSISTENCE,
    .steps =
        {
            SHAPE("board", "a sorted set of 1M names", 1.7, data_load, &shapes[BOARD_SHAPE]),
            TWO_SIZES("id-board", "a sorted set of 1M integers below 50M", 4.5, data_load,
                      DATA("board", IDS, 1000000, 50000000, .scores = RANDOM_SCORES)),
            TWO_SIZES("uuid-schedule", "a sorted set of 1M UUIDs, by times with milliseconds", 2.7, data_load,
                      DATA("schedule", UUIDS, 1000000, .scores = DUE_TIMES)),
            TWO_SIZES("timelines", "40,000 sorted sets of 50 snowflakes, by Unix seconds", 1.3, data_load,
                      DATA("timeline:", SNOWFLAKES, 40000, 10000000, .scores = POSTED_TIMES, .each = 50)),
            TWO_SIZES("sessions", "500,000 keys session:UUID, 60 B of JSON, a deadline", 1.5, load_sessions,
                      DATA("session:", UUIDS, 500000)),
            TWO_SIZES("profiles", "300,000 keys, each a hash of five short fields", 1.8, load_profiles,
                      DATA("user:", IDS, 300000, 10000000)),
            TWO_SIZES("queue", "a list of 1M snowflakes, oldest first", 1, data_load,
                      DATA("queue", SNOWFLAKES, 1000000, .is_ascending = true, .is_list = true)),
        },
};
