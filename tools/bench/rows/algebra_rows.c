/* The time to the reply of one large operation. An input changes before each, so nothing can be cached. */
#include "base/clock.h"
#include "tools/bench/data/shapes.h"
#include "tools/bench/run/workload.h"

enum {
    MOST_REPEATS = 5,
    ENOUGH_MS = 50,
};

struct operation {
    const struct collection *inputs; /* a pair or more, or one of many keys */
    const char *request;             /* those many keys follow it */
    const char *peer_requests[4];    /* where the peers lack the command */
};

static void change_input(struct trial *trial, const struct collection *input, bool adds)
{
    if (input->scores)
        trial_ask(trial, adds ? "ZADD %s 1 -1" : "ZREM %s -1", input->key);
    else
        trial_ask(trial, adds ? "SADD %s%s -1" : "SREM %s%s -1", input->key, input->each ? "0" : "");
}

static void queue_request(struct trial *trial, const char *line, const struct collection *inputs)
{
    struct phrase request = {0};
    phrase_split(&request, line);
    for (uint64_t i = 0; inputs->each && i < trial_scaled(trial, inputs->count); i++)
        data_add_key(inputs, i, &request);
    remote_queue(trial->client, request.items, request.count);
    phrase_free(&request);
}

/* Returns the last reply, and adds the time spent waiting for replies. */
static const struct response *run_operation(struct trial *trial, const struct operation *operation,
                                            double *took_ms)
{
    const char *const *requests =
        trial->is_venn || !operation->peer_requests[0] ? LIST(operation->request) : operation->peer_requests;
    const struct response *response = NULL;
    for (; *requests; requests++) {
        queue_request(trial, *requests, operation->inputs);
        int64_t start_ns = clock_steady_ns();
        response = trial_receive(trial);
        *took_ms += milliseconds_since(start_ns);
    }
    return response;
}

static void measure_operation(struct trial *trial)
{
    const struct operation *operation = trial->argument;
    double spent_ms = 0;
    for (int repeat = 0; repeat < MOST_REPEATS && spent_ms < ENOUGH_MS; repeat++) {
        change_input(trial, operation->inputs, true);
        double took_ms = 0;
        const struct response *size = run_operation(trial, operation, &took_ms);
        if (repeat == 0) {
            trial_note(trial, size);
            if (operation->inputs->scores)
                trial_note(trial, trial_ask(trial, "ZRANGE out 0 999 WITHSCORES"));
        }
        trial_record(trial, trial->rows[0].name, took_ms);
        spent_ms += took_ms;
        change_input(trial, operation->inputs, false);
        trial_ask(trial, "DEL out");
        trial_settle(trial);
    }
}

static void load_inputs(struct trial *trial)
{
    const struct operation *operation = trial->argument;
    if (operation->inputs->each)
        data_load(trial, operation->inputs);
    else
        shapes_load_pair(trial, operation->inputs);
}

static void load_afresh(struct trial *trial)
{
    trial_empty(trial);
    load_inputs(trial);
}

static void load_second_pair(struct trial *trial)
{
    const struct operation *operation = trial->argument;
    data_load(trial, &operation->inputs[2]);
    data_load(trial, &operation->inputs[3]);
}

#define OPERATION(inputs, request, name, label, target)                                                      \
    {                                                                                                        \
        measure_operation, {{name, label, MILLISECONDS, target}}, .argument = &(const struct operation)      \
        {                                                                                                    \
            inputs, request                                                                                  \
        }                                                                                                    \
    }

#define EXPRESSION(inputs, name, label, target)                                                              \
    {                                                                                                        \
        measure_operation, {{name, label, MILLISECONDS, target}}, load_second_pair,                          \
            &(const struct operation)                                                                        \
        {                                                                                                    \
            inputs, "SQUERYCARD 4 a b c d '($1 | $2) & $3 - $4'",                                            \
            {                                                                                                \
                "SUNIONSTORE out a b", "SINTERSTORE out out c", "SDIFFSTORE out out d"                       \
            }                                                                                                \
        }                                                                                                    \
    }

const struct workload id_algebra_workload = {
    ALGEBRA,
    SYNC_ALWAYS,
    .load = load_inputs,
    .steps =
        {
            OPERATION(id_inputs, "SINTERCARD 2 a b", "algebra/ids-intercard", "SINTERCARD, 2 x 1M ids", 100),
            OPERATION(id_inputs, "SINTERSTORE out a b", "algebra/ids-inter", "SINTERSTORE, 2 x 1M ids", 60),
            OPERATION(id_inputs, "SUNIONSTORE out a b", "algebra/ids-union", "SUNIONSTORE, 2 x 1M ids", 60),
            OPERATION(id_inputs, "SDIFFSTORE out a b", "algebra/ids-diff", "SDIFFSTORE, 2 x 1M ids", 60),
            EXPRESSION(id_inputs, "algebra/ids-query", "SQUERYCARD or three STOREs, 4 x 1M ids", 50),
        },
};

const struct workload name_algebra_workload = {
    ALGEBRA,
    SYNC_ALWAYS,
    .load = load_inputs,
    .steps =
        {
            OPERATION(name_inputs, "SINTERCARD 2 a b", "algebra/names-intercard", "SINTERCARD, 2 x 1M names",
                      100),
            OPERATION(name_inputs, "SINTERSTORE out a b", "algebra/names-inter", "SINTERSTORE, 2 x 1M names",
                      60),
            OPERATION(name_inputs, "SUNIONSTORE out a b", "algebra/names-union", "SUNIONSTORE, 2 x 1M names",
                      60),
            OPERATION(name_inputs, "SDIFFSTORE out a b", "algebra/names-diff", "SDIFFSTORE, 2 x 1M names",
                      60),
            EXPRESSION(name_inputs, "algebra/names-query", "SQUERYCARD or three STOREs, 4 x 1M names", 5),
        },
};

const struct workload uuid_algebra_workload = {
    ALGEBRA,
    SYNC_ALWAYS,
    .load = load_inputs,
    .steps =
        {
            OPERATION(uuid_inputs, "SINTERCARD 2 a b", "algebra/uuids-intercard", "SINTERCARD, 2 x 1M UUIDs",
                      100),
            OPERATION(uuid_inputs, "SINTERSTORE out a b", "algebra/uuids-inter", "SINTERSTORE, 2 x 1M UUIDs",
                      60),
            OPERATION(uuid_inputs, "SUNIONSTORE out a b", "algebra/uuids-union", "SUNIONSTORE, 2 x 1M UUIDs",
                      60),
            OPERATION(uuid_inputs, "SDIFFSTORE out a b", "algebra/uuids-diff", "SDIFFSTORE, 2 x 1M UUIDs",
                      60),
        },
};

const struct workload zset_algebra_workload = {
    ALGEBRA,
    SYNC_ALWAYS,
    .load = load_inputs,
    .steps =
        {
            OPERATION(zset_inputs, "ZINTERSTORE out 2 y z", "algebra/zinter",
                      "ZINTERSTORE, 2 x 300,000 names", 10),
            OPERATION(zset_inputs, "ZUNIONSTORE out 2 y z", "algebra/zunion",
                      "ZUNIONSTORE, 2 x 300,000 names", 10),
        },
};

/* Each name is in two of the sets, on average. */
static const struct collection many_sets = {"m", NAMES, 10000, 500000, .each = 100};

const struct workload many_sets_workload = {
    ALGEBRA,
    SYNC_ALWAYS,
    .load = load_inputs,
    .steps = {OPERATION(&many_sets, "SUNIONSTORE out", "algebra/many-union",
                        "SUNIONSTORE, 10,000 x 100 names", 3)},
};

#define SMALL(inputs, request, name, label, target)                                                          \
    {                                                                                                        \
        measure_operation, {{"small-algebra/" name, label, MILLISECONDS, target}}, load_afresh,              \
            &(const struct operation){inputs, request}, .is_small = true                                     \
    }

/* A round trip and a sync do not shrink with the data, so these have a tenth of the target, but at least 1.
 */
const struct workload small_algebra_workload = {
    ALGEBRA,
    SYNC_ALWAYS,
    .steps =
        {
            SMALL(id_inputs, "SINTERCARD 2 a b", "ids-intercard", "SINTERCARD, 2 x 100,000 ids", 10),
            SMALL(id_inputs, "SINTERSTORE out a b", "ids-inter", "SINTERSTORE, 2 x 100,000 ids", 6),
            SMALL(id_inputs, "SUNIONSTORE out a b", "ids-union", "SUNIONSTORE, 2 x 100,000 ids", 6),
            SMALL(id_inputs, "SDIFFSTORE out a b", "ids-diff", "SDIFFSTORE, 2 x 100,000 ids", 6),
            SMALL(uuid_inputs, "SINTERCARD 2 a b", "uuids-intercard", "SINTERCARD, 2 x 100,000 UUIDs", 10),
            SMALL(uuid_inputs, "SINTERSTORE out a b", "uuids-inter", "SINTERSTORE, 2 x 100,000 UUIDs", 6),
            SMALL(uuid_inputs, "SUNIONSTORE out a b", "uuids-union", "SUNIONSTORE, 2 x 100,000 UUIDs", 6),
            SMALL(uuid_inputs, "SDIFFSTORE out a b", "uuids-diff", "SDIFFSTORE, 2 x 100,000 UUIDs", 6),
            SMALL(zset_inputs, "ZINTERSTORE out 2 y z", "zinter", "ZINTERSTORE, 2 x 30,000 names", 1),
            SMALL(zset_inputs, "ZUNIONSTORE out 2 y z", "zunion", "ZUNIONSTORE, 2 x 30,000 names", 1),
            SMALL(&many_sets, "SUNIONSTORE out", "many-union", "SUNIONSTORE, 1,000 x 100 names", 1),
        },
};
