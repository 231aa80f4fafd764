#include "server/clients/clients.h"

#include "base/memory.h"
#include "server/clients/client_output.h"
#include "server/clients/deferred_reply.h"
#include "server/clients/handover.h"
#include "server/clients/push_queue.h"
#include "server/state/multi.h"
#include "server/state/pubsub.h"
#include "server/state/waiters.h"

/* An idle client keeps no buffers. */
#define IDLE_NS NS_PER_SECOND
/* A client that lingers past its output limit is closed if it reads nothing for so long. */
#define LINGER_MS (60 * MS_PER_SECOND)

enum {
    ACCEPTS_PER_TURN = 32 /* for each listening socket */
};

static void create(struct server *server, struct transport transport, const struct sockaddr_storage *peer)
{
    struct client *client = memory_zeroed(1, sizeof *client);
    client->server = server;
    client->transport = transport;
    client->unix_socket = peer->ss_family == AF_UNIX;
    char address[ADDRESS_SIZE];
    address_describe(peer, server->settings.unixsocket, address);
    client->address = memory_copy_text(address);

    client->created_at_ns = client->active_at_ns = server->now_ns;
    client->authenticated = !server->settings.requirepass[0];
    client->reply = (struct reply){
        .out = &client->output.tail, .accept = handover_accept, .lend = client_lend, .context = client};
    client_enlist(client);
    server->counters.connections++;
    transport_watch(&client->transport, &server->poller, (epoll_data_t){.ptr = client});
    if (client->transport.failure)
        client_close(client);
}

static void admit(struct server *server, size_t descriptor_room, struct transport transport,
                  const struct sockaddr_storage *peer)
{
    const struct settings *settings = &server->settings;
    const char *refusal = NULL;
    if (server->clients.count >= MIN((size_t)settings->max_clients, descriptor_room))
        refusal = "-ERR max number of clients reached\r\n";
    else if (!settings->requirepass[0] && !address_is_local(peer))
        refusal =
            "-DENIED This server is in protected mode: it has no password, so it serves only clients on "
            "its own loopback or Unix socket. Set requirepass to let others in.\r\n";
    if (!refusal) {
        create(server, transport, peer);
        return;
    }
    transport_write(&transport, slice_of_text(refusal));
    transport_close(&transport);
    server->counters.rejected_connections++;
}

static bool accept_from(struct server *server, struct listeners *listeners, size_t index)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct transport transport;
        struct sockaddr_storage peer = {0};
        enum status status =
            listeners_accept(listeners, index, server->settings.keepalive_ms, &transport, &peer);
        if (status == STATUS_NOT_FOUND)
            return false;
        if (status == STATUS_OK)
            admit(server, listeners->descriptor_room, transport, &peer);
    }
    return true;
}

bool clients_accept(struct server *server, struct listeners *listeners)
{
    bool more = false;
    for (size_t i = 0; i < listeners->count; i++)
        more |= accept_from(server, listeners, i);
    return more;
}

/* Returns whether more may be written. */
static bool send_pieces(struct client *client)
{
    struct server *server = client->server;
    struct slice pieces[OUTPUT_PIECES];
    size_t sent = transport_write_pieces(&client->transport, pieces, output_peek(&client->output, pieces));
    if (client->transport.failure) {
        client_close(client);
        return false;
    }
    if (sent > 0) {
        output_advance(&client->output, sent);
        client->active_at_ns = server->now_ns;
        server->counters.output_bytes += sent;
        server->counters.writes++;
    }
    return client->transport.writable;
}

static void send_output(struct client *client)
{
    linked_list_remove(&client->sending);
    /* An overrunning script's client has half a reply, which no gate holds yet. */
    if (!client->transport.writable || client == client->server->running)
        return;
    if (output_sendable(&client->output) > 0 && !send_pieces(client))
        return;
    if (output_sendable(&client->output) > 0)
        client_queue_for_sending(client);
    if (output_unsent(&client->output) < STREAM_WINDOW / 2)
        client_job_go_on(client);
    if (client->state != CLIENT_LEAVING || output_unsent(&client->output) > 0)
        return;
    if (client->handover.lingers && !client->handover.input_ended)
        transport_end_output(&client->transport);
    else
        client_close(client);
}

void clients_send(struct server *server)
{
    uint64_t lsn = server->engine ? engine_durable_lsn(server->engine) : 0;
    for (struct queue_item *due; (due = priority_queue_take(&server->held, (int64_t)lsn));) {
        struct client *client = CONTAINER_OF(due, struct client, held);
        server->counters.client_visits++;
        output_release(&client->output, lsn);
        client_queue_for_sending(client);
        if (client->output.gate_count > 0)
            priority_queue_put(&server->held, due, (int64_t)client->output.gates[0].lsn);
    }
    bool has_moved = lsn != server->released_lsn;
    server->released_lsn = lsn;
    push_queue_release(server, has_moved);
    for (size_t left = server->sending.count; left > 0 && server->sending.first; left--)
        send_output(CONTAINER_OF(server->sending.first, struct client, sending));
}

static void detach(struct client *client)
{
    waiters_remove(client);
    multi_discard(client);
    pubsub_leave_all(client);
    priority_queue_remove(&client->server->held, &client->held);
    client_forget_work(client);
    deferred_reply_forget(client);
    linked_list_remove(&client->paused);
    linked_list_remove(&client->monitoring);
    push_queue_drop_backlog(client);
}

void clients_reap(struct server *server)
{
    for (struct link *link = server->dying.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, sending);
        if (client_has_job(client))
            continue;
        detach(client);
        if (!output_discard(&client->output) || client->pins > 0)
            continue;
        linked_list_remove(link);
        buffer_free(&client->input.bytes);
        buffer_free(&client->input.ahead);
        memory_free(client->suspended);
        memory_free(client->address);
        memory_free(client->local_address);
        memory_free(client->name);
        memory_free(client->library_name);
        memory_free(client->library_version);
        memory_free(client);
    }
}

void clients_end_loans(struct server *server)
{
    for (struct link *link = server->clients.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, link);
        if (output_lent_size(&client->output) > memory_guard_buffer_room(server))
            client_close_past_output_limit(client);
        else
            output_end_loans(&client->output);
    }
    for (struct link *link = server->dying.first; link; link = link->next)
        while (!output_discard(&CONTAINER_OF(link, struct client, sending)->output))
            continue;
}

static bool stayed_past_soft_limit(struct client *client, int64_t now_ns)
{
    const struct output_limit *limit = client_output_limit(client);
    if (!limit->soft || client->handover.lingers || output_unsent(&client->output) <= limit->soft) {
        client->past_soft_limit_ns = 0;
        return false;
    }
    if (!client->past_soft_limit_ns)
        client->past_soft_limit_ns = now_ns;
    return (now_ns - client->past_soft_limit_ns) / NS_PER_MS >= limit->soft_ms;
}

static bool has_idled_out(const struct client *client, int64_t idle_ns)
{
    int64_t timeout_ms = client->handover.lingers ? LINGER_MS : client->server->settings.idle_timeout_ms;
    bool is_suspended = client->state != CLIENT_ACTIVE && client->state != CLIENT_LEAVING;
    bool waits_for_us = client->output.gate_count > 0 || (is_suspended && !client_job_stands_by(client));
    return timeout_ms && idle_ns / NS_PER_MS >= timeout_ms && !waits_for_us && !client_only_listens(client);
}

static void free_spare_buffers(struct client *client)
{
    if (client->output.tail.size == 0)
        buffer_free(&client->output.tail);
    if (client->input.bytes.size == 0)
        buffer_free(&client->input.bytes);
    if (client_buffered_size(client) == 0 && !client->handover.lingers)
        linked_list_remove(&client->buffering);
}

static void tend_idle(struct client *client)
{
    /* It may leave a long reply unread, and still expect its next requests to run. */
    if (client_job_stands_by(client) && client->input.backlog) {
        client->wants_whole_replies = true;
        client_job_go_on(client);
    }
    free_spare_buffers(client);
}

static void sweep(struct client *client)
{
    struct server *server = client->server;
    int64_t idle_ns = server->now_ns - client->active_at_ns;
    output_copy_excerpts(&client->output, STREAM_WINDOW);
    if (stayed_past_soft_limit(client, server->now_ns))
        client_close_past_output_limit(client);
    else if (has_idled_out(client, idle_ns))
        client_close(client);
    else if (idle_ns >= IDLE_NS)
        tend_idle(client);
}

/* Only the idle timeout concerns a client without buffers. */
void clients_sweep(struct server *server)
{
    bool all = server->settings.idle_timeout_ms;
    for (struct link *link = all ? server->clients.first : server->buffering.first, *next; link;
         link = next) {
        next = link->next;
        sweep(all ? CONTAINER_OF(link, struct client, link) : CONTAINER_OF(link, struct client, buffering));
    }
}
