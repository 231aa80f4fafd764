#include "server/info/admin.h"

#include "base/memory.h"
#include "commands/call.h"
#include "server/config/quoting.h"
#include "server/info/redaction.h"
#include "server/script/script.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    /* Of one MONITOR line, before quoting, so that watching a huge request does not stall the server. */
    MONITOR_LINE_LIMIT = 64 * KIB
};

static void restart_samples(struct admin *admin)
{
    for (size_t i = 0; i < RATE_SAMPLES; i++)
        admin->samples[i] = (struct rate_sample){.at_ns = clock_steady_ns()};
}

struct admin *admin_create(struct server *server)
{
    struct admin *admin = memory_zeroed(1, sizeof *admin);
    admin->server = server;
    admin->startup_memory = admin->peak_memory = memory_used();
    uint8_t id[RUN_ID_SIZE / 2];
    random_from_system(id, sizeof id);
    for (size_t i = 0; i < sizeof id; i++)
        snprintf(admin->run_id + 2 * i, 3, "%02x", id[i]);
    restart_samples(admin);
    return admin;
}

void admin_destroy(struct admin *admin)
{
    slowlog_trim(&admin->slowlog, 0);
    memory_free(admin);
}

void admin_tick(struct admin *admin)
{
    size_t used = memory_used();
    admin->peak_memory = MAX(admin->peak_memory, used);
    memmove(admin->samples + 1, admin->samples, (RATE_SAMPLES - 1) * sizeof admin->samples[0]);
    admin->samples[0] = (struct rate_sample){admin->server->now_ns, admin->server->counters};
}

int64_t admin_last_save_s(const struct server *server, const struct engine_stats *stats)
{
    if (stats->snapshot_time_ms)
        return stats->snapshot_time_ms / MS_PER_SECOND;
    return (server->started_at_ns + server->wall_offset_ns) / NS_PER_SECOND;
}

void admin_reset_counters(struct admin *admin)
{
    struct server *server = admin->server;
    server->counters = (struct counters){0};
    memset(server->command_counters, 0,
           command_table_count(server->commands) * sizeof *server->command_counters);
    admin->error_code_count = 0;
    if (server->engine)
        engine_stats(server->engine, &admin->at_reset);
    admin->peak_memory = memory_used();
    restart_samples(admin);
}

static void tell_monitors(struct server *server, const struct client *client, const struct request *request,
                          bool from_script)
{
    if (from_script && scripting_push_queue_is_full(server))
        return;
    int64_t time_us = (server->now_ns + server->wall_offset_ns) / NS_PER_US;
    struct buffer *line = push_queue_compose(&server->push_queue);
    buffer_printf(line, "+%" PRId64 ".%06" PRId64 " [%u %s]", time_us / US_PER_SECOND,
                  time_us % US_PER_SECOND, client->database, from_script ? "lua" : client->address);
    size_t room = MONITOR_LINE_LIMIT;
    for (size_t i = 0; i < request->count; i++) {
        struct slice word = redacted_word(request, i);
        buffer_append_byte(line, ' ');
        append_quoted(line, slice_of(word.data, MIN(word.size, room)));
        if (word.size >= room) {
            buffer_append(line, SLICE(" \"...\""));
            break;
        }
        room -= word.size + 1;
    }
    buffer_append(line, SLICE("\r\n"));
    for (struct link *link = server->monitors.first; link; link = link->next)
        push_queue_address(&server->push_queue, CONTAINER_OF(link, struct client, monitoring));
}

void admin_observe(struct admin *admin, struct client *client, const struct request *request,
                   int64_t duration_ns, bool from_script)
{
    struct server *server = admin->server;
    const struct command *command = request->entry->command;
    int64_t threshold_us = server->settings.slowlog_threshold_us;
    /* A slow MULTI block shows as its slow commands, and a slow script as itself. */
    if (threshold_us >= 0 && duration_ns / NS_PER_US >= threshold_us && !from_script &&
        strcmp(command->name, "exec") != 0)
        slowlog_add(&admin->slowlog, client, request, duration_ns / NS_PER_US);
    bool announced = command->keys.counted && strcmp(request->entry->group, "scripting") == 0;
    if (server->monitors.count && !(command->flags & ADMIN) && !announced && !server->busy)
        tell_monitors(server, client, request, from_script);
}

void admin_announce_script(const struct call *call)
{
    if (call->client->server->monitors.count == 0)
        return;
    struct slice *words = arena_allocate(&call->transaction->arena, (call->count + 1) * sizeof *words);
    words[0] = slice_of_text(call->command->name);
    memcpy(words + 1, call->args, call->count * sizeof *words);
    struct request request = {.words = words, .count = call->count + 1};
    tell_monitors(call->client->server, call->client, &request, false);
}

void admin_count_error(struct admin *admin, struct slice reply)
{
    size_t end = 1;
    while (end < MIN(reply.size, ERROR_CODE_SIZE) && (isalnum(reply.data[end]) || reply.data[end] == '_'))
        end++;
    bool has_code = end > 1 && end < reply.size && reply.data[end] == ' ';
    struct slice code = has_code ? slice_of(reply.data + 1, end - 1) : SLICE("ERR");

    size_t at = 0;
    while (at < admin->error_code_count && !slice_equal(code, slice_of_text(admin->errors[at].code)))
        at++;
    if (at == ERROR_CODE_LIMIT)
        return;
    if (at == admin->error_code_count) {
        admin->errors[admin->error_code_count++] = (struct error_count){0};
        slice_copy(admin->errors[at].code, code);
    }
    admin->errors[at].count++;
}
