#include "server/stats/stats.h"

#include "base/memory.h"
#include "server/stats/monitor.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

static void restart_samples(struct server_stats *stats)
{
    int64_t now_ns = clock_steady_ns();
    for (size_t i = 0; i < RATE_SAMPLES; i++)
        stats->samples[i] = (struct rate_sample){.at_ns = now_ns};
}

static void describe_process(struct server_stats *stats)
{
    struct utsname system;
    uname(&system);
    stats->system = text_format("%s %s %s", system.sysname, system.release, system.machine);
    char path[PATH_MAX];
    int size = (int)readlink("/proc/self/exe", path, sizeof path);
    stats->executable = text_format("%.*s", MAX(size, 0), path);
}

struct server_stats *stats_create(struct server *server)
{
    struct server_stats *stats = memory_zeroed(1, sizeof *stats);
    stats->server = server;
    stats->startup_memory = stats->peak_memory = memory_used();
    uint8_t id[RUN_ID_SIZE / 2];
    random_from_system(id, sizeof id);
    for (size_t i = 0; i < sizeof id; i++)
        snprintf(stats->run_id + 2 * i, 3, "%02x", id[i]);
    describe_process(stats);
    restart_samples(stats);
    return stats;
}

void stats_destroy(struct server_stats *stats)
{
    slowlog_trim(&stats->slowlog, 0);
    memory_free(stats->system);
    memory_free(stats->executable);
    memory_free(stats);
}

void stats_tick(struct server_stats *stats)
{
    size_t used = memory_used();
    stats->peak_memory = MAX(stats->peak_memory, used);
    memmove(stats->samples + 1, stats->samples, (RATE_SAMPLES - 1) * sizeof stats->samples[0]);
    stats->samples[0] = (struct rate_sample){stats->server->now_ns, stats->server->counters};
}

int64_t stats_last_save_s(const struct server *server)
{
    int64_t time_ms = server->engine ? engine_snapshot_time_ms(server->engine) : 0;
    if (time_ms)
        return time_ms / MS_PER_SECOND;
    return (server->started_at_ns + server->wall_offset_ns) / NS_PER_SECOND;
}

void stats_reset_counters(struct server_stats *stats)
{
    struct server *server = stats->server;
    server->counters = (struct counters){0};
    memset(server->command_counters, 0,
           command_table_count(server->commands) * sizeof *server->command_counters);
    stats->error_code_count = 0;
    if (server->engine)
        engine_stats(server->engine, &stats->at_reset);
    stats->peak_memory = memory_used();
    restart_samples(stats);
}

void stats_observe(struct server_stats *stats, struct client *client, const struct request *request,
                   int64_t duration_ns, bool from_script)
{
    struct server *server = stats->server;
    const struct command *command = request->entry->command;
    int64_t threshold_us = server->settings.slowlog_threshold_us;
    /* A slow MULTI block shows as its slow commands, and a slow script as itself. */
    if (threshold_us >= 0 && duration_ns / NS_PER_US >= threshold_us && !from_script &&
        !(command->flags & RUNS_QUEUE))
        slowlog_add(&stats->slowlog, client, request, duration_ns / NS_PER_US);

    if (server->monitors.count && !(command->flags & (ADMIN | RUNS_SCRIPT)) && !server->busy)
        monitor_show(server, client, request, from_script);
}

void stats_count_error(struct server_stats *stats, struct slice reply)
{
    size_t end = 1;
    while (end < MIN(reply.size, ERROR_CODE_SIZE) && (isalnum(reply.data[end]) || reply.data[end] == '_'))
        end++;
    bool has_code = end > 1 && end < reply.size && reply.data[end] == ' ';
    struct slice code = has_code ? slice_of(reply.data + 1, end - 1) : SLICE("ERR");

    size_t at = 0;
    while (at < stats->error_code_count && !slice_equal(code, slice_of_text(stats->errors[at].code)))
        at++;
    if (at == ERROR_CODE_LIMIT)
        return;
    if (at == stats->error_code_count) {
        stats->errors[stats->error_code_count++] = (struct error_count){0};
        slice_copy(stats->errors[at].code, code);
    }
    stats->errors[at].count++;
}
