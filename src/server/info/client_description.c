#include "server/info/client_description.h"

#include "server/state/server_state.h"

#include <inttypes.h>

enum {
    USUAL_LINE_SIZE = 400
};

const char *client_local_address(struct client *client)
{
    if (!client->local_address) {
        struct sockaddr_storage address = {0};
        socklen_t size = sizeof address;
        getsockname(client->transport.socket, (struct sockaddr *)&address, &size);
        char text[ADDRESS_SIZE];
        address_describe(&address, client->server->settings.unixsocket, text);
        client->local_address = memory_copy_text(text);
    }
    return client->local_address;
}

static void describe_flags(const struct client *client, struct buffer *out)
{
    const struct {
        bool set;
        uint8_t letter;
    } flags[] = {
        {client->monitoring.linked_list != NULL, 'O'},
        {client_is_subscribed(client), 'P'},
        {client->multi.open, 'x'},
        {client->state == CLIENT_BLOCKED || client->state == CLIENT_DEFERRED ||
             client->state == CLIENT_PAUSED,
         'b'},
        {client->state == CLIENT_IN_JOB, 'j'},
        {client->state == CLIENT_WAITING, 'w'},
        {client->multi.watch_broken, 'd'},
        {client->state == CLIENT_LEAVING, 'c'},
        {client->unix_socket, 'U'},
        {client->spared, 'e'},
    };
    size_t size_before = out->size;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].set)
            buffer_append_byte(out, flags[i].letter);
    if (out->size == size_before)
        buffer_append_byte(out, 'N');
}

static const char *or_empty(const char *label)
{
    return label ? label : "";
}

static void describe_memory(const struct client *client, struct buffer *out)
{
    const struct buffer *input = &client->input.bytes;
    const struct output *output = &client->output;
    size_t request_size = client->suspended ? client->suspended->size : 0;
    uint64_t in_blocks = output->tail_position - MIN(output->tail_position, output->sent_position);
    buffer_printf(out, " qbuf=%zu qbuf-free=%zu argv-mem=%zu multi-mem=%zu", client_unrun_size(client),
                  input->capacity - input->size, request_size, client->multi.size);
    buffer_printf(out, " rbs=%zu rbp=%zu obl=%" PRIu64 " oll=%zu omem=%" PRIu64 " tot-mem=%" PRIu64,
                  output->tail.capacity, output->tail.size, output_unsent(output) - in_blocks,
                  output->blocks.count, in_blocks,
                  sizeof *client + input->capacity + client->input.ahead.capacity + request_size +
                      client->multi.size + output->tail.capacity + in_blocks);
}

void client_describe(struct client *client, struct buffer *out)
{
    buffer_reserve(out, USUAL_LINE_SIZE);
    int64_t now_ns = client->server->now_ns;
    buffer_printf(
        out,
        "id=%" PRIu64 " addr=%s laddr=%s fd=%d name=%s age=%" PRId64 " idle=%" PRId64 " flags=", client->id,
        client->address, client_local_address(client), client->transport.socket, or_empty(client->name),
        (now_ns - client->created_at_ns) / NS_PER_SECOND, (now_ns - client->active_at_ns) / NS_PER_SECOND);
    describe_flags(client, out);
    buffer_printf(out, " db=%u sub=%zu psub=%zu ssub=0 multi=%" PRId64, client->database,
                  client->channels.count, client->patterns.count,
                  client->multi.open ? (int64_t)client->multi.block.count : -1);
    describe_memory(client, out);
    buffer_printf(out, " events=%s cmd=%s user=default redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
                  client->transport.writable ? "r" : "rw",
                  client->last_command ? client->last_command->full_name : "NULL",
                  client->reply.resp3 ? 3 : 2, or_empty(client->library_name),
                  or_empty(client->library_version));
}
