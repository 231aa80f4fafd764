/* INFO's sections about the process and its clients. */
#include "base/memory.h"
#include "server/info/info.h"
#include "server/script/script.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

void info_server(struct info *info)
{
    const struct server *server = info->server;
    uint64_t uptime_s = (uint64_t)((server->now_ns - server->started_at_ns) / NS_PER_SECOND);

    info_put_text(info, "redis_version", REDIS_VERSION);
    info_put_text(info, "venn_version", VENN_VERSION);
    info_put_text(info, "redis_mode", "standalone");
    info_put_text(info, "os", "%s", server->stats->system);
    info_put_number(info, "arch_bits", sizeof(void *) * CHAR_BIT);
    info_put_text(info, "multiplexing_api", "epoll");
    info_put_number(info, "process_id", (uint64_t)getpid());
    info_put_text(info, "process_supervised", getenv("NOTIFY_SOCKET") ? "systemd" : "no");
    info_put_text(info, "run_id", "%s", server->stats->run_id);
    info_put_number(info, "tcp_port", (uint64_t)server->settings.port);
    info_put_number(info, "server_time_usec",
                    (uint64_t)((server->now_ns + server->wall_offset_ns) / NS_PER_US));
    info_put_number(info, "uptime_in_seconds", uptime_s);
    info_put_number(info, "uptime_in_days", uptime_s / SECONDS_PER_DAY);
    info_put_text(info, "executable", "%s", server->stats->executable);
    info_put_text(info, "config_file", "%s", server->settings.config_file);
}

struct client_totals {
    uint64_t largest_input, largest_output;
    uint64_t memory;
};

static struct client_totals total_clients(const struct server *server)
{
    struct client_totals totals = {.memory = server->clients.count * sizeof(struct client)};
    for (struct link *link = server->buffering.first; link; link = link->next) {
        const struct client *client = CONTAINER_OF(link, struct client, buffering);
        uint64_t input = client->input.bytes.capacity + client->input.ahead.capacity;
        uint64_t output = output_unsent(&client->output);

        totals.largest_input = MAX(totals.largest_input, input);
        totals.largest_output = MAX(totals.largest_output, output);
        totals.memory += input + output + client->multi.size;
    }
    return totals;
}

void info_clients(struct info *info)
{
    const struct server *server = info->server;
    struct client_totals totals = total_clients(server);
    info_put_number(info, "connected_clients", server->clients.count);
    info_put_number(info, "maxclients", (uint64_t)server->settings.max_clients);
    info_put_number(info, "client_recent_max_input_buffer", totals.largest_input);
    info_put_number(info, "client_recent_max_output_buffer", totals.largest_output);
    info_put_number(info, "blocked_clients",
                    server->blocking.keys.client_count + server->deferred.count + server->pause.held.count);
    info_put_number(info, "tracking_clients", 0);
    info_put_number(info, "pubsub_clients", server->pubsub.client_count);
    info_put_number(info, "watching_clients", server->watches.client_count);
    info_put_number(info, "clients_in_timeout_table", server->blocking.timeouts.count);
    info_put_number(info, "total_watched_keys", server->watches.names.count);
    info_put_number(info, "total_blocking_keys", server->blocking.keys.names.count);
    struct scheduler_stats scheduler =
        server->engine ? scheduler_stats(server->engine) : (struct scheduler_stats){0};
    info_put_number(info, "running_jobs", scheduler.jobs);
    info_put_number(info, "jobs_standing_by", scheduler.standing_by);
    info_put_number(info, "waiting_clients", scheduler.waiting + server->jobs.postponed.count);
}

/* The bytes, and the same again as "name_human". */
static void info_size(struct info *info, const char *name, uint64_t bytes)
{
    info_put_number(info, name, bytes);
    if (bytes < KIB) {
        buffer_printf(&info->text, "%s_human:%" PRIu64 "B\r\n", name, bytes);
        return;
    }
    double scaled = (double)bytes / (double)KIB;
    const char *unit = "KMGTPE";
    for (; scaled >= (double)KIB; unit++)
        scaled /= (double)KIB;
    unsigned hundredths = (unsigned)lrint(100 * scaled);
    buffer_printf(&info->text, "%s_human:%u.%u%u%s\r\n", name, hundredths / 100, hundredths / 10 % 10,
                  hundredths % 10, (char[]){*unit, '\0'});
}

void info_memory(struct info *info)
{
    struct server_stats *stats = info->server->stats;
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t used = memory_used(), resident = allowance_measure(info->server->memory.meter).all_resident;
    struct scripting_stats scripts = scripting_stats(info->server->scripting);
    uint64_t clients = total_clients(info->server).memory;
    uint64_t overhead = MIN(stats->startup_memory + clients + scripts.memory, used);
    stats->peak_memory = MAX(stats->peak_memory, used);

    info_size(info, "used_memory", used);
    info_size(info, "used_memory_rss", resident);
    info_size(info, "used_memory_peak", stats->peak_memory);
    info_put_text(info, "used_memory_peak_perc", "%.2f%%", 100.0 * (double)used / (double)stats->peak_memory);
    info_put_number(info, "used_memory_startup", stats->startup_memory);
    info_put_number(info, "used_memory_overhead", overhead);
    info_put_number(info, "used_memory_dataset", used - overhead);
    info_size(info, "total_system_memory", (uint64_t)sysconf(_SC_PHYS_PAGES) * page_size);
    info_size(info, "used_memory_lua", scripts.memory);
    info_put_number(info, "number_of_cached_scripts", scripts.script_count);
    info_size(info, "maxmemory", info->server->memory.limit);
    if (info->server->memory.limit > 0)
        info_put_number(info, "memory_room",
                        (uint64_t)MAX(memory_guard_room(info->server, MEMORY_FOR_SMALL_WRITES), 0));
    info_put_text(info, "maxmemory_policy", "noeviction");
    info_put_text(info, "mem_fragmentation_ratio", "%.2f", (double)resident / (double)used);
    info_put_text(info, "mem_fragmentation_bytes", "%" PRId64, (int64_t)resident - (int64_t)used);
    info_put_number(info, "mem_clients_normal", clients);
    info_put_number(info, "mem_views",
                    info->server->engine ? scheduler_stats(info->server->engine).viewed_size : 0);
    info_put_number(info, "mem_dictionary", info->engine.dictionary_size);
    info_put_number(info, "dictionary_members", info->engine.dictionary_members);
    info_put_text(info, "mem_allocator", "libc");
    info_put_number(info, "lazyfree_pending_objects", info->engine.values_to_free);
}

void info_stats(struct info *info)
{
    const struct server *server = info->server;
    const struct counters *now = &server->counters;
    const struct rate_sample *oldest = &server->stats->samples[RATE_SAMPLES - 1];
    double seconds = (double)MAX(server->now_ns - oldest->at_ns, NS_PER_MS) / (double)NS_PER_SECOND;

    info_put_number(info, "total_connections_received", now->connections);
    info_put_number(info, "total_commands_processed", now->commands);
    info_put_text(info, "instantaneous_ops_per_sec", "%.0f",
                  (double)(now->commands - oldest->counters.commands) / seconds);
    info_put_number(info, "total_net_input_bytes", now->input_bytes);
    info_put_number(info, "total_net_output_bytes", now->output_bytes);
    info_put_text(info, "instantaneous_input_kbps", "%.2f",
                  (double)(now->input_bytes - oldest->counters.input_bytes) / (double)KIB / seconds);
    info_put_text(info, "instantaneous_output_kbps", "%.2f",
                  (double)(now->output_bytes - oldest->counters.output_bytes) / (double)KIB / seconds);
    info_put_number(info, "rejected_connections", now->rejected_connections);
    info_put_number(info, "expired_keys", info->engine.expired_keys - server->stats->at_reset.expired_keys);
    info_put_number(info, "expired_subkeys",
                    info->engine.expired_members - server->stats->at_reset.expired_members);
    info_put_number(info, "evicted_keys", 0);
    info_put_number(info, "evicted_clients", now->evicted_clients);
    info_put_number(info, "evicted_scripts", scripting_stats(server->scripting).evicted);
    info_put_number(info, "keyspace_hits", now->keyspace_hits);
    info_put_number(info, "keyspace_misses", now->keyspace_misses);
    info_put_number(info, "pubsub_channels", server->pubsub.channels.names.count);
    info_put_number(info, "pubsub_patterns", server->pubsub.patterns.names.count);
    info_put_number(info, "latest_fork_usec", 0);
    info_put_number(info, "total_forks", 0);
    info_put_number(info, "total_error_replies", now->error_replies);
    info_put_number(info, "total_reads_processed", now->reads);
    info_put_number(info, "total_writes_processed", now->writes);
    info_put_number(info, "client_query_buffer_limit_disconnections", now->input_limit_disconnections);
    info_put_number(info, "client_output_buffer_limit_disconnections", now->output_limit_disconnections);
    info_put_number(info, "total_jobs", now->jobs);
    info_put_number(info, "total_client_visits", now->client_visits);
}

static void info_usage(struct info *info, int who, const char *system_name, const char *user_name)
{
    struct rusage usage;
    getrusage(who, &usage);
    info_put_text(info, system_name, "%ld.%06ld", usage.ru_stime.tv_sec, usage.ru_stime.tv_usec);
    info_put_text(info, user_name, "%ld.%06ld", usage.ru_utime.tv_sec, usage.ru_utime.tv_usec);
}

void info_cpu(struct info *info)
{
    info_usage(info, RUSAGE_SELF, "used_cpu_sys", "used_cpu_user");
    info_usage(info, RUSAGE_CHILDREN, "used_cpu_sys_children", "used_cpu_user_children");
    info_usage(info, RUSAGE_THREAD, "used_cpu_sys_main_thread", "used_cpu_user_main_thread");
}

void info_commandstats(struct info *info)
{
    const struct server *server = info->server;
    for (size_t i = 0; i < command_table_count(server->commands); i++) {
        const struct command_counters *counters = &server->command_counters[i];
        if (!counters->calls && !counters->rejected && !counters->failed)
            continue;
        buffer_printf(&info->text,
                      "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64
                      ",usec_per_call=%.2f,rejected_calls=%" PRIu64 ",failed_calls=%" PRIu64 "\r\n",
                      command_table_entry(server->commands, i)->full_name, counters->calls,
                      counters->duration_ns / NS_PER_US,
                      (double)counters->duration_ns / NS_PER_US / (double)MAX(counters->calls, 1),
                      counters->rejected, counters->failed);
    }
}

void info_errorstats(struct info *info)
{
    const struct server_stats *stats = info->server->stats;
    for (size_t i = 0; i < stats->error_code_count; i++)
        buffer_printf(&info->text, "errorstat_%s:count=%" PRIu64 "\r\n", stats->errors[i].code,
                      stats->errors[i].count);
}

void info_cluster(struct info *info)
{
    info_put_number(info, "cluster_enabled", 0);
}
