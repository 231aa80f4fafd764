#include "server/stats/monitor.h"

#include "server/clients/push_queue.h"
#include "server/config/quoting.h"

#include <inttypes.h>

enum {
    /* Of one MONITOR line, before quoting, so that watching a huge request does not stall the server. */
    MONITOR_LINE_LIMIT = 64 * KIB
};

void monitor_show(struct server *server, const struct client *client, const struct request *request,
                  bool from_script)
{
    if (from_script && push_queue_is_full(server))
        return;
    int64_t time_us = (server->now_ns + server->wall_offset_ns) / NS_PER_US;
    struct buffer *line = push_queue_compose(&server->push_queue);
    buffer_printf(line, "+%" PRId64 ".%06" PRId64 " [%u %s]", time_us / US_PER_SECOND,
                  time_us % US_PER_SECOND, client->database, from_script ? "lua" : client->address);
    size_t room = MONITOR_LINE_LIMIT;
    for (size_t i = 0; i < request->count; i++) {
        struct slice word = request_shown_word(request, i);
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

void monitor_show_script(const struct call *call)
{
    if (call->client->server->monitors.count == 0)
        return;
    struct slice *words = arena_allocate(&call->transaction->arena, (call->count + 1) * sizeof *words);
    words[0] = slice_of_text(call->command->name);
    memcpy(words + 1, call->args, call->count * sizeof *words);
    struct request request = {.words = words, .count = call->count + 1};
    monitor_show(call->client->server, call->client, &request, false);
}
