/* The time to the reply of one large operation. An input changes before each, so nothing can be cached. */
#include "base/clock.h"
#include "tools/bench/data/shapes.h"
#include "tools/bench/run/workload.h"

enum {
    MOST_REPEATS = 5,
    ENOUGH_MS = 50,
};

struct operation {
    const struct collection *inputs;
    const char *request;
    const char *peer_requests[4]; /* where the peers lack the command */
};

static void change_input(struct trial *trial, const struct collection *input, bool adds)
{
    if (input->scores)
        trial_ask(trial, adds ? "ZADD %s 1 -1" : "ZREM %s -1", input->key);
    else
        trial_ask(trial, adds ? "SADD %s -1" : "SREM %s -1", input->key);
}

static const struct response *run_operation(struct trial *trial, const struct operation *operation)
{
    if (trial->is_venn || !operation->peer_requests[0])
        return trial_ask(trial, "%s", operation->request);
    const struct response *response = NULL;
    for (const char *const *request = operation->peer_requests; *request; request++)
        response = trial_ask(trial, "%s", *request);
    return response;
}

static void measure_operation(struct trial *trial)
{
    const struct operation *operation = trial->argument;
    double spent_ms = 0;
    for (int repeat = 0; repeat < MOST_REPEATS && spent_ms < ENOUGH_MS; repeat++) {
        change_input(trial, operation->inputs, true);
        int64_t start_ns = clock_steady_ns();
        const struct response *size = run_operation(trial, operation);
        double took_ms = milliseconds_since(start_ns);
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

static void load_pair(struct trial *trial)
{
    const struct operation *operation = trial->argument;
    data_load(trial, &operation->inputs[0]);
    data_load(trial, &operation->inputs[1]);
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
    .load = load_pair,
    .steps =
        {
            OPERATION(id_inputs, "SINTERCARD 2 a b", "algebra/ids-intercard", "SINTERCARD, 2 x 1M ids", 25),
            OPERATION(id_inputs, "SINTERSTORE out a b", "algebra/ids-inter", "SINTERSTORE, 2 x 1M ids", 25),
            OPERATION(id_inputs, "SUNIONSTORE out a b", "algebra/ids-union", "SUNIONSTORE, 2 x 1M ids", 25),
            OPERATION(id_inputs, "SDIFFSTORE out a b", "algebra/ids-diff", "SDIFFSTORE, 2 x 1M ids", 25),
            EXPRESSION(id_inputs, "algebra/ids-query", "SQUERYCARD or three STOREs, 4 x 1M ids", 50),
        },
};

const struct workload name_algebra_workload = {
    ALGEBRA,
    SYNC_ALWAYS,
    .load = load_pair,
    .steps =
        {
            OPERATION(name_inputs, "SINTERCARD 2 a b", "algebra/names-intercard", "SINTERCARD, 2 x 1M names",
                      5),
            OPERATION(name_inputs, "SINTERSTORE out a b", "algebra/names-inter", "SINTERSTORE, 2 x 1M names",
                      4),
            OPERATION(name_inputs, "SUNIONSTORE out a b", "algebra/names-union", "SUNIONSTORE, 2 x 1M names",
                      4),
            OPERATION(name_inputs, "SDIFFSTORE out a b", "algebra/names-diff", "SDIFFSTORE, 2 x 1M names", 4),
            EXPRESSION(name_inputs, "algebra/names-query", "SQUERYCARD or three STOREs, 4 x 1M names", 5),
        },
};

const struct workload zset_algebra_workload = {
    ALGEBRA,
    SYNC_ALWAYS,
    .load = load_pair,
    .steps =
        {
            OPERATION(zset_inputs, "ZINTERSTORE out 2 y z", "algebra/zinter",
                      "ZINTERSTORE, 2 x 300,000 names", 4),
            OPERATION(zset_inputs, "ZUNIONSTORE out 2 y z", "algebra/zunion",
                      "ZUNIONSTORE, 2 x 300,000 names", 4),
        },
};
