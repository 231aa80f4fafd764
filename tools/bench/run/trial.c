#include "tools/bench/run/trial.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/require.h"
#include "base/time_units.h"
#include "tools/bench/run/bench.h"
#include "tools/harness/files.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    REPLY_TIMEOUT_MS = 600000,
    QUIET_MS = 20,
    QUIET_CPU_NS = 2000000,
};

void trial_fail(const struct trial *trial, const char *format, ...)
{
    struct buffer log = {0};
    if (files_read(trial->server->log, &log))
        fputs((const char *)log.data, stderr);
    fprintf(stderr, "venn-bench: %s: ", trial->bench->contenders[trial->contender].name);
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

uint64_t trial_scaled(const struct trial *trial, uint64_t size)
{
    return (uint64_t)MAX(1, (double)size * trial->scale);
}

void trial_record(struct trial *trial, const char *row, double value)
{
    struct figure *figure = bench_figure(trial->bench, row);
    if (figure)
        samples_add(&figure->samples[trial->contender], value);
}

double milliseconds_since(int64_t start_ns)
{
    return (double)(clock_steady_ns() - start_ns) / NS_PER_MS;
}

struct response *trial_receive(struct trial *trial)
{
    struct response *response = remote_receive(trial->client);
    if (!response || response->kind == RESPONSE_ERROR)
        trial_fail(trial, "%s", response ? response_text(response) : "the server did not answer");
    return response;
}

static void queue_formatted(struct trial *trial, const char *format, va_list values)
{
    char *line;
    REQUIRE(vasprintf(&line, format, values) >= 0);
    remote_queue_line(trial->client, line);
    free(line);
}

struct response *trial_ask(struct trial *trial, const char *format, ...)
{
    REQUIRE(trial->queued == 0);
    va_list values;
    va_start(values, format);
    queue_formatted(trial, format, values);
    va_end(values);
    return trial_receive(trial);
}

static uint64_t digest(const struct response *response)
{
    uint64_t sum = hash_bytes(&(struct hash_key){{response->kind, response->count}}, response->text);
    for (size_t i = 0; i < response->count; i++)
        sum += digest(&response->items[i]);
    return sum;
}

void trial_note(struct trial *trial, const struct response *response)
{
    trial->answers = trial->answers * 3 + digest(response);
}

void trial_queue(struct trial *trial, const struct phrase *request)
{
    remote_queue(trial->client, request->items, request->count);
    trial->queued++;
}

void trial_queue_line(struct trial *trial, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    queue_formatted(trial, format, values);
    va_end(values);
    trial->queued++;
}

double trial_drain(struct trial *trial)
{
    int64_t start_ns = clock_steady_ns();
    for (; trial->queued > 0; trial->queued--)
        trial_note(trial, trial_receive(trial));
    return milliseconds_since(start_ns);
}

int64_t trial_info(struct trial *trial, const char *field)
{
    struct slice value;
    if (!response_info_field(trial_ask(trial, "INFO"), field, &value))
        return 0;
    return strtoll((const char *)value.data, NULL, 10);
}

int64_t trial_cpu_ns(const struct trial *trial)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(trial->server->pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        trial_fail(trial, "can't read the server's CPU time");
    return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

void trial_settle(struct trial *trial)
{
    for (bool is_busy = true; is_busy;) {
        is_busy = trial_info(trial, "rdb_bgsave_in_progress") || trial_info(trial, "aof_rewrite_in_progress");
        int64_t before_ns = trial_cpu_ns(trial);
        sleep_ms(QUIET_MS);
        is_busy |= trial_cpu_ns(trial) - before_ns > QUIET_CPU_NS;
    }
}

void trial_empty(struct trial *trial)
{
    trial_ask(trial, "FLUSHALL SYNC");
    trial_settle(trial);
}

double trial_restart(struct trial *trial)
{
    instance_kill(trial->server);
    remote_close(trial->client);
    int64_t start_ns = clock_steady_ns();
    instance_launch(trial->server);
    bool is_ready = instance_await(trial->server);
    double took_ms = milliseconds_since(start_ns);
    if (!is_ready || !(trial->client = remote_connect(trial->server->port)))
        trial_fail(trial, "the server did not start");
    trial->client->timeout_ms = REPLY_TIMEOUT_MS;
    return took_ms;
}

struct trial trial_start_another(const struct trial *trial, const char *flags)
{
    struct trial another = *trial;
    another.client = NULL;
    another.server = instance_create(trial->server->program, trial->bench->directory);
    another.server->name = trial->server->name;
    for (size_t i = 0; i < trial->server->flags.count; i++)
        phrase_add(&another.server->flags, trial->server->flags.items[i]);
    phrase_split(&another.server->flags, flags);
    trial_restart(&another);
    return another;
}

void trial_follow(struct trial *replica, const struct trial *primary)
{
    trial_ask(replica, "REPLICAOF 127.0.0.1 %d", primary->server->port);
    for (struct slice status;
         !response_info_field(trial_ask(replica, "INFO replication"), "master_link_status", &status) ||
         !slice_is(status, "up");)
        sleep_ms(2);
}

void trial_end(struct trial *trial)
{
    remote_close(trial->client);
    if (trial->server)
        instance_destroy(trial->server);
    trial->client = NULL;
    trial->server = NULL;
}

void trial_end_replica(struct trial *replica)
{
    if (remote_call_line(replica->client, "SHUTDOWN NOSAVE"))
        trial_fail(replica, "its replica did not stop");
    trial_end(replica);
}

struct remote *trial_connect(const struct trial *trial)
{
    struct remote *client = remote_connect(trial->server->port);
    if (!client)
        trial_fail(trial, "the server refused a connection");
    return client;
}
