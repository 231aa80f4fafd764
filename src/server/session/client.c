#include "server/session/client.h"

#include "base/log.h"
#include "base/memory.h"
#include "server/loop.h"
#include "server/server.h"
#include "server/session/blocking.h"
#include "server/session/client_budget.h"
#include "server/session/multi.h"
#include "server/session/pubsub.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* An idle client keeps no buffers. */
#define IDLE_NS NS_PER_SECOND
/* A client that lingers past its output limit is closed if it reads nothing for so long. */
#define LINGER_MS (60 * MS_PER_SECOND)
/* A longer request than this can only lie in the client's own input, which stays put while it waits. */
#define COPIED_REQUEST_SIZE ((size_t)2 * RESP_LINE_LIMIT)

struct client *client_create(struct server *server, int socket, bool unix_socket)
{
    struct client *client = memory_zeroed(1, sizeof *client);
    client->server = server;
    client->socket = socket;
    client->unix_socket = unix_socket;
    client->id = ++server->last_client_id;
    client->created_at_ns = client->active_at_ns = server->now_ns;
    client->authenticated = !server->settings.requirepass[0];
    client->reply = (struct reply){.out = &client->output.tail, .accept = handover_accept, .context = client};
    linked_list_append(&server->clients, &client->link);
    server->counters.connections++;
    loop_watch_client(server->loop, client);
    return client;
}

/* It stays in the other modules' lists until it is reaped: one of them may be in the middle of a walk. */
void client_close(struct client *client)
{
    if (client->closed)
        return;
    client->closed = true;
    if (client->socket >= 0)
        close(client->socket);
    linked_list_remove(&client->link);
    linked_list_remove(&client->input.ready);
    linked_list_remove(&client->sending);
    linked_list_append(&client->server->dying, &client->sending);
}

int client_surrender(struct client *client)
{
    int socket = client->socket;
    loop_forget(client->server->loop, socket);
    client->socket = -1;
    client_close(client);
    return socket;
}

static void queue_for_sending(struct client *client)
{
    if (!client->socket_full)
        linked_list_append(&client->server->sending, &client->sending);
}

void client_leave(struct client *client)
{
    blocking_leave(client);
    linked_list_remove(&client->waiting.link);
    client->state = CLIENT_LEAVING;
    queue_for_sending(client);
}

static void detach(struct client *client)
{
    blocking_leave(client);
    multi_discard(client);
    pubsub_leave(client);
    linked_list_remove(&client->held);
    linked_list_remove(&client->waiting.link);
    linked_list_remove(&client->deferred_reply.link);
    linked_list_remove(&client->monitoring);
    push_queue_drop_backlog(client);
}

void clients_reap(struct server *server)
{
    for (struct link *link = server->dying.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, sending);
        detach(client);
        if (client->state == CLIENT_IN_JOB || !output_discard(&client->output))
            continue;
        linked_list_remove(link);
        buffer_free(&client->input.bytes);
        buffer_free(&client->input.ahead);
        memory_free(client->suspended);
        memory_free(client->name);
        memory_free(client->library_name);
        memory_free(client->library_version);
        memory_free(client);
    }
}

bool client_needs_login(const struct client *client)
{
    return !client->authenticated && client->server->settings.requirepass[0];
}

static bool only_listens(const struct client *client)
{
    return client_is_subscribed(client) || client->monitoring.linked_list;
}

static const struct output_limit *client_output_limit(const struct client *client)
{
    static const struct output_limit before_login = {.hard = 256 * KIB};
    if (client_needs_login(client))
        return &before_login;
    return &client->server->settings.output_limits[only_listens(client) ? OUTPUT_PUBSUB : OUTPUT_NORMAL];
}

static void note_past_limit(struct client *client)
{
    struct counters *counters = &client->server->counters;
    bool past_budget = client->handover.passed_budget;
    log_warning("Closed the connection from %s: its unsent replies passed %s", client->address,
                past_budget ? "maxmemory-clients" : "client-output-buffer-limit, or the memory that is left");
    ++*(past_budget ? &counters->evicted_clients : &counters->output_limit_disconnections);
}

static void close_past_output_limit(struct client *client)
{
    note_past_limit(client);
    client_close(client);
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
    bool waits_for_us =
        client->output.gate_count > 0 || (client->state != CLIENT_ACTIVE && client->state != CLIENT_LEAVING);
    return timeout_ms && idle_ns / NS_PER_MS >= timeout_ms && !waits_for_us && !only_listens(client);
}

void clients_sweep(struct server *server)
{
    for (struct link *link = server->clients.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, link);
        int64_t idle_ns = server->now_ns - client->active_at_ns;
        if (stayed_past_soft_limit(client, server->now_ns)) {
            close_past_output_limit(client);
        } else if (has_idled_out(client, idle_ns)) {
            client_close(client);
        } else if (idle_ns >= IDLE_NS) {
            if (client->output.tail.size == 0)
                buffer_free(&client->output.tail);
            if (client->input.bytes.size == 0)
                buffer_free(&client->input.bytes);
        }
    }
}

void client_suspend(struct client *client, const struct request *request, enum client_state state)
{
    if (!client->suspended)
        client->suspended = request_copy(request, request->size <= COPIED_REQUEST_SIZE);
    client->state = state;
    if (client->input.readable && !client->closed)
        linked_list_append(&client->server->ready, &client->input.ready);
}

void client_resume(struct client *client)
{
    memory_free(client->suspended);
    client->suspended = NULL;
    client->active_at_ns = client->server->now_ns;
    if (client->state != CLIENT_LEAVING)
        client->state = CLIENT_ACTIVE;
    if (!client->closed && (client_has_unread_input(client) || client->input.bytes.size > 0))
        linked_list_append(&client->server->ready, &client->input.ready);
}

static inline uint64_t begin_reply_within(struct client *client, size_t room)
{
    const struct output *output = &client->output;
    uint64_t hard = client_output_limit(client)->hard;
    uint64_t last_position = hard && hard <= INT64_MAX ? output->sent_position + hard : INT64_MAX;
    client->reply.limit =
        MIN(last_position - MIN(last_position, output->tail_position), output->tail.size + room);
    return output_end(output);
}

NOT_INLINED static uint64_t begin_reply_in_scarce_memory(struct client *client)
{
    return begin_reply_within(client, memory_guard_buffer_room(client->server));
}

uint64_t client_reply_begin(struct client *client)
{
    const struct server *server = client->server;
    if (!server->memory.ample_room || server->jobs.running.count > 0)
        return begin_reply_in_scarce_memory(client);
    return begin_reply_within(client, server->memory.ample_room);
}

void client_reply_end(struct client *client, uint64_t position, uint64_t lsn)
{
    struct server *server = client->server;
    if (client->closed)
        return;
    if (client->reply.overflowed) {
        close_past_output_limit(client);
    } else if (lsn > server->released_lsn) {
        output_hold(&client->output, position, lsn);
        linked_list_append(&server->held, &client->held);
    } else {
        queue_for_sending(client);
    }
    output_settle(&client->output);
    client_budget_spend(server, output_end(&client->output) - position);
}

bool client_can_hold(struct client *client, size_t size)
{
    uint64_t hard = client_output_limit(client)->hard;
    if (!client->closed && hard &&
        output_unsent(&client->output) + push_queue_backlog_size(client) + size > hard)
        close_past_output_limit(client);
    return !client->closed;
}

NOT_INLINED static void answer_with_care(struct client *client, uint64_t position, uint64_t lsn)
{
    if (client->reply_mode != REPLIES_ON) {
        const struct command_entry *entry = client->last_command;
        bool pushes = entry && (entry->command->flags & PUSHES);
        if (!pushes && position >= client->output.tail_position)
            client->output.tail.size = position - client->output.tail_position;
        if (client->reply_mode != REPLIES_OFF)
            client->reply_mode = client->reply_mode == REPLIES_SKIP_NEXT ? REPLIES_SKIP : REPLIES_ON;
    }
    if (handover_end_answer(client, position) && !client->closed) {
        note_past_limit(client);
        (handover_is_owed(client) ? handover_linger : client_close)(client);
    }
    client_reply_end(client, position, lsn);
    /* A command may answer another client, as CLIENT UNBLOCK does, before its own transaction has ended. */
    if (client->server->push_queue.count > 0 && !client->server->running)
        push_queue_deliver(client->server, MAX(lsn, output_awaited_lsn(&client->output)));
}

void client_answer(struct client *client, uint64_t position, uint64_t lsn)
{
    bool is_plain = client->reply_mode == REPLIES_ON && !client->reply.overflowed &&
                    !client->handover.promised && !client->handover.passed_limit &&
                    client->server->push_queue.count == 0;
    (is_plain ? client_reply_end : answer_with_care)(client, position, lsn);
}

/* Returns whether the socket took everything. */
static bool send_bytes(struct client *client, struct slice bytes)
{
    struct server *server = client->server;
    ssize_t sent = send(client->socket, bytes.data, bytes.size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
        client_close(client);
        return false;
    }
    if (sent > 0) {
        output_advance(&client->output, (size_t)sent);
        client->active_at_ns = server->now_ns;
        server->counters.output_bytes += (size_t)sent;
        server->counters.writes++;
    }
    client->socket_full = sent < (ssize_t)bytes.size;
    if (client->socket_full && !client->watches_writability)
        loop_watch_writability(server->loop, client);
    return !client->socket_full;
}

static void send_output(struct client *client)
{
    linked_list_remove(&client->sending);
    /* An overrunning script's client has half a reply, which no gate holds yet. */
    if (client->socket_full || client == client->server->running)
        return;
    struct slice bytes = output_peek(&client->output);
    for (size_t sent = 0; bytes.size > 0 && sent < OUTPUT_SEND_LIMIT; bytes = output_peek(&client->output)) {
        if (!send_bytes(client, bytes))
            return;
        sent += bytes.size;
    }
    if (bytes.size > 0)
        queue_for_sending(client);
    if (client->state != CLIENT_LEAVING || output_unsent(&client->output) > 0)
        return;
    if (client->handover.lingers && !client->handover.input_ended)
        shutdown(client->socket, SHUT_WR);
    else
        client_close(client);
}

void clients_send(struct server *server)
{
    uint64_t lsn = server_releasable_lsn(server);
    for (struct link *link = lsn > server->released_lsn ? server->held.first : NULL, *next; link;
         link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, held);
        if (output_release(&client->output, lsn))
            queue_for_sending(client);
        if (client->output.gate_count == 0)
            linked_list_remove(link);
    }
    bool has_moved = lsn != server->released_lsn;
    server->released_lsn = lsn;
    push_queue_release(server, has_moved);
    for (size_t left = server->sending.count; left > 0 && server->sending.first; left--)
        send_output(CONTAINER_OF(server->sending.first, struct client, sending));
}

/* Epoll reports only edges, so `readable` stays set until the socket is known to be empty. */
size_t client_receive(struct client *client, uint8_t *target, size_t room)
{
    struct server *server = client->server;
    struct client_input *input = &client->input;
    ssize_t received = recv(client->socket, target, room, 0);
    input->hung_up |= received == 0;
    input->readable = received == (ssize_t)room || (received >= 0 && input->hung_up);
    if (received < 0 && errno != EAGAIN)
        client_close(client);
    if (received <= 0)
        return 0;
    size_t size = (size_t)received;
    if (client_unrun_size(client) % POURING_SIZE + size >= POURING_SIZE)
        input->pouring_until_ns = server->now_ns + POURING_NS;
    client->active_at_ns = server->now_ns;
    server->counters.input_bytes += size;
    server->counters.reads++;
    return size;
}
