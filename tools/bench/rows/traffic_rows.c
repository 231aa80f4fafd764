/* Many small requests, of which redis-benchmark sends the pipelined ones. Reads and single writes are judged
 * by the server's CPU time, because on a small machine the load generator saturates first. */
#include "tools/bench/data/data.h"
#include "tools/bench/rows/writers.h"
#include "tools/bench/run/workload.h"
#include "tools/harness/files.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#define MEMBER "user:__rand_int__"

enum {
    MEMBER_RANGE = 2000000,
    READ_MEMBERS = 1300000,
    CLIENTS = 50,
    PIPELINE = 32,
    SAMPLED_READS = 200,
};

struct traffic {
    const char *request;
    uint64_t count;
    /* For a write, the request that counts what it made. For a read, its form with a number in it. */
    const char *check;
    uint64_t range; /* of __rand_int__, unscaled; 0 for that of the members */
};

static uint64_t range_of(const struct trial *trial, const struct traffic *traffic)
{
    return traffic->range ? traffic->range : trial_scaled(trial, MEMBER_RANGE);
}

static uint64_t count_of(const struct trial *trial, const struct traffic *traffic)
{
    /* Whole pipelines for all clients, so that exactly this many are sent. */
    uint64_t batch = (uint64_t)CLIENTS * PIPELINE;
    return (trial_scaled(trial, traffic->count) / batch + 1) * batch;
}

/* Returns the requests a second. */
static double generate(struct trial *trial, const struct traffic *traffic)
{
    struct buffer command = {0}, path = {0}, report = {0};
    buffer_printf(&command,
                  "exec redis-benchmark -h 127.0.0.1 -p %d --csv -c %d -P %d -n %" PRIu64 " -r %" PRIu64
                  " %s",
                  trial->server->port, CLIENTS, PIPELINE, count_of(trial, traffic), range_of(trial, traffic),
                  traffic->request);
    buffer_printf(&path, "%s/traffic", trial->server->root);
    const char *output = (const char *)path.data;
    files_remove_tree(output);
    pid_t child = child_start(&(struct child_options){
        .arguments = LIST("sh", "-c", (const char *)command.data), .output = output, .errors = output});
    int status = child_wait(child, INT_MAX);
    const char *line = files_read(output, &report) ? strstr((char *)report.data, traffic->request) : NULL;
    if (status != 0 || !line)
        trial_fail(trial, "redis-benchmark failed: %s", report.data ? (char *)report.data : "");
    double rate = strtod(line + strlen(traffic->request) + strlen("\",\""), NULL);
    buffer_free(&command);
    buffer_free(&path);
    buffer_free(&report);
    return rate;
}

static void measure_writes(struct trial *trial)
{
    const struct traffic *traffic = trial->argument;
    trial_empty(trial);
    trial_record(trial, trial->rows[0].name, generate(trial, traffic));
    /* The generator seeds itself, so the answer is known only within chance. */
    double count = (double)count_of(trial, traffic), range = (double)range_of(trial, traffic);
    double expected = strstr(traffic->request, "PUSH") ? count : range * (1 - exp(-count / range));
    double found = (double)trial_ask(trial, "%s", traffic->check)->integer;
    if (fabs(found - expected) > 6 * sqrt(expected))
        trial_fail(trial, "%s is %.0f, and should be near %.0f", traffic->check, found, expected);
}

static void measure_single_writes(struct trial *trial)
{
    struct writers writers = *(const struct writers *)trial->argument;
    writers.count = trial_scaled(trial, writers.count);
    trial_empty(trial);
    int64_t before_ns = trial_cpu_ns(trial);
    trial_record(trial, trial->rows[0].name, writers_run(trial, writers));
    trial_settle(trial);
    trial_record(trial, trial->rows[1].name,
                 (double)(trial_cpu_ns(trial) - before_ns) / (double)writers.count);
    if (trial_ask(trial, "SCARD set")->integer != (int64_t)writers.count)
        trial_fail(trial, "it lacks writes in %s", trial->rows[0].name);
}

static void measure_reads(struct trial *trial)
{
    const struct traffic *traffic = trial->argument;
    int64_t before_ns = trial_cpu_ns(trial);
    generate(trial, traffic);
    trial_record(trial, trial->rows[0].name,
                 (double)(trial_cpu_ns(trial) - before_ns) / (double)count_of(trial, traffic));
    for (uint64_t i = 0; i < SAMPLED_READS; i++)
        trial_queue_line(trial, traffic->check, (int)(i * range_of(trial, traffic) / SAMPLED_READS));
    trial_drain(trial);
}

static void load_set(struct trial *trial)
{
    data_load(trial, &(struct collection){"set", NUMBERED, READ_MEMBERS, MEMBER_RANGE, .seed = 1});
}

static void load_board(struct trial *trial)
{
    if (trial_ask(trial, "EXISTS board")->integer == 0)
        data_load(trial, &(struct collection){"board", NUMBERED, READ_MEMBERS, MEMBER_RANGE,
                                              .scores = RANDOM_SCORES});
}

static void load_strings(struct trial *trial)
{
    trial_empty(trial);
    uint64_t range = trial_scaled(trial, MEMBER_RANGE), count = trial_scaled(trial, READ_MEMBERS);
    struct phrase request = {0};
    for (uint64_t done = 0; done < count;) {
        phrase_clear(&request);
        phrase_add(&request, SLICE("MSET"));
        for (uint64_t end = MIN(count, done + MEMBERS_A_COMMAND); done < end; done++) {
            phrase_add_format(&request, "user:%012" PRIu64, data_shuffle(done, range, 1));
            phrase_add(&request, SLICE("value"));
        }
        trial_queue(trial, &request);
        data_keep_flowing(trial);
    }
    trial_drain(trial);
    phrase_free(&request);
}

#define SINGLE_WRITES(name, label, clients, count)                                                           \
    {                                                                                                        \
        measure_single_writes,                                                                               \
            {{name, label, PER_SECOND, 1}, {name "-cpu", label ": server CPU", CPU_NANOSECONDS, 1.2}},       \
            .argument = &(const struct writers)                                                              \
        {                                                                                                    \
            clients, count                                                                                   \
        }                                                                                                    \
    }

#define WRITE(name, label, target, ...)                                                                      \
    {                                                                                                        \
        measure_writes, {{name, label, PER_SECOND, target}}, .argument = &(const struct traffic)             \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

#define READ(name, label, target, load, request, ...)                                                        \
    {                                                                                                        \
        measure_reads, {{name, label, CPU_NANOSECONDS, target}}, load, &(const struct traffic)               \
        {                                                                                                    \
            request, __VA_ARGS__                                                                             \
        }                                                                                                    \
    }

const struct workload write_workload = {
    WRITES,
    SYNC_ALWAYS,
    .steps =
        {
            SINGLE_WRITES("writes/sadd-1", "SADD of numbered names, 1 client", 1, 6000),
            SINGLE_WRITES("writes/sadd-50", "SADD of numbered names, 50 clients", CLIENTS, 100000),
            WRITE("writes/sadd-pipelined", "SADD of numbered names, 50 clients, pipeline 32", 1.8,
                  "SADD set " MEMBER, 1000000, "SCARD set"),
            WRITE("writes/zadd-pipelined", "ZADD of numbered names, 50 clients, pipeline 32", 2.5,
                  "ZADD board __rand_int__ " MEMBER, 600000, "ZCARD board"),
        },
};

const struct workload read_workload = {
    READS,
    NO_PERSISTENCE,
    .steps =
        {
            READ("reads/sismember", "SISMEMBER, 1.3M numbered names", 1.8, load_set, "SISMEMBER set " MEMBER,
                 600000, "SISMEMBER set user:%012d"),
            READ("reads/zscore", "ZSCORE, 1.3M numbered names", 1.8, load_board, "ZSCORE board " MEMBER,
                 600000, "ZSCORE board user:%012d"),
            READ("reads/zrank", "ZRANK, 1.3M numbered names", 2.5, load_board, "ZRANK board " MEMBER, 300000,
                 "ZRANK board user:%012d"),
            READ("reads/zrangebyscore", "ZRANGEBYSCORE, 10 of 1.3M numbered names", 3, load_board,
                 "ZRANGEBYSCORE board __rand_int__ +inf LIMIT 0 10", 150000,
                 "ZRANGEBYSCORE board %d +inf LIMIT 0 10", SCORE_RANGE),
        },
};

const struct workload plain_command_workload = {
    CLIFFS,
    SYNC_ALWAYS,
    .steps =
        {
            WRITE("cliffs/set", "SET, 50 clients, pipeline 32", 1, "SET " MEMBER " value", 300000, "DBSIZE"),
            WRITE("cliffs/lpush", "LPUSH, 50 clients, pipeline 32", 1, "LPUSH list " MEMBER, 300000,
                  "LLEN list"),
            WRITE("cliffs/hset", "HSET, 50 clients, pipeline 32", 1, "HSET hash " MEMBER " value", 300000,
                  "HLEN hash"),
            READ("cliffs/get", "GET among 1.3M keys, 50 clients, pipeline 32", 1, load_strings, "GET " MEMBER,
                 400000, "GET user:%012d"),
        },
};
