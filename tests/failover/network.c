#include "tests/failover/network.h"

#include "base/buffer.h"
#include "base/memory.h"

#define WINDOW_SIZE (16 * KIB)

struct packet {
    size_t size;
    int64_t due_ns;
};

/* The two ends of a connection are neighbours. Each holds what is on its way to it. */
struct socket {
    size_t machine;
    bool is_open;
    bool is_broken;
    struct buffer bytes;
    size_t arrived_size;
    size_t dropped_size;   /* of the next bytes that are sent to it */
    struct buffer packets; /* that have not arrived. An empty one is the end */
    bool has_ended;
};

/* A transport has no room for a pointer. */
static struct network *the_network;

static struct socket *own_end(const struct transport *transport)
{
    return &the_network->sockets[transport->socket];
}

static struct socket *other_end(const struct transport *transport)
{
    return &the_network->sockets[transport->socket ^ 1];
}

static bool has_failed(struct transport *transport)
{
    if (own_end(transport)->is_broken)
        transport->failure = "the connection was reset";
    return transport->failure;
}

static size_t simulated_read(struct transport *transport, uint8_t *target, size_t room)
{
    struct socket *socket = own_end(transport);
    if (has_failed(transport))
        return 0;
    size_t size = MIN(room, socket->arrived_size);
    if (size > 0) {
        if (random_below(&the_network->random, 8) == 0)
            size = 1 + random_below(&the_network->random, size);
        memcpy(target, socket->bytes.data, size);
        buffer_consume(&socket->bytes, size);
        socket->arrived_size -= size;
        the_network->has_news[other_end(transport)->machine] |= socket->bytes.size + size >= WINDOW_SIZE;
    } else if (socket->has_ended) {
        transport->ended = transport->hung_up = true;
    }
    transport->readable = socket->arrived_size > 0 || socket->has_ended;
    return size;
}

static void send_packet(const struct transport *transport, struct slice bytes)
{
    struct socket *target = other_end(transport);
    size_t from = own_end(transport)->machine;
    if (the_network->is_mute(from) || !target->is_open)
        return;
    int64_t delay_ns = the_network->delay_ns[from][target->machine];
    struct packet packet = {bytes.size, the_network->now_ns + delay_ns};
    buffer_append(&target->bytes, bytes);
    buffer_append(&target->packets, slice_of(&packet, sizeof packet));
}

static size_t write_piece(struct transport *transport, struct slice bytes)
{
    if (has_failed(transport))
        return 0;
    struct socket *target = other_end(transport);
    size_t size = MIN(bytes.size, WINDOW_SIZE - target->bytes.size),
           dropped = MIN(size, target->dropped_size);
    transport->writable = size == bytes.size;
    target->dropped_size -= dropped;
    if (size > dropped)
        send_packet(transport, slice_of(bytes.data + dropped, size - dropped));
    return size;
}

static size_t simulated_write(struct transport *transport, const struct slice *pieces, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count && (i == 0 || transport->writable); i++)
        size += write_piece(transport, pieces[i]);
    return size;
}

static void simulated_notice(struct transport *transport, bool can_read, bool can_write)
{
    transport->readable |= can_read;
    transport->writable |= can_write;
}

static void simulated_end_output(struct transport *transport)
{
    send_packet(transport, SLICE(""));
}

static void simulated_close(struct transport *transport)
{
    struct socket *socket = own_end(transport);
    simulated_end_output(transport);
    socket->is_open = false;
    buffer_free(&socket->bytes);
    buffer_free(&socket->packets);
}

void network_open(struct network *network, uint64_t seed, bool (*is_mute)(size_t machine))
{
    *network = (struct network){.random = random_seeded(seed), .is_mute = is_mute};
    the_network = network;
}

void network_close(struct network *network)
{
    memory_free(network->sockets);
    the_network = NULL;
}

void network_connect(struct network *network, size_t from, size_t to, size_t answer_size,
                     struct transport ends[2])
{
    static const struct transport_class simulated = {simulated_read, simulated_write, simulated_notice,
                                                     simulated_end_output, simulated_close};
    size_t first = 0;
    while (first < network->socket_count &&
           (network->sockets[first].is_open || network->sockets[first + 1].is_open))
        first += 2;
    network->socket_count = MAX(network->socket_count, first + 2);
    network->sockets = memory_grow(network->sockets, &network->socket_capacity, network->socket_count,
                                   sizeof(struct socket));
    for (size_t i = 0; i < 2; i++) {
        network->sockets[first + i] =
            (struct socket){.machine = i ? to : from, .is_open = true, .dropped_size = i ? 0 : answer_size};
        ends[i] = (struct transport){&simulated, (int)(first + i), .writable = true};
    }
}

static void deliver(struct network *network, struct socket *socket)
{
    for (struct packet packet; socket->packets.size > 0; buffer_consume(&socket->packets, sizeof packet)) {
        memcpy(&packet, socket->packets.data, sizeof packet);
        if (packet.due_ns > network->now_ns)
            return;
        socket->arrived_size += packet.size;
        socket->has_ended |= packet.size == 0;
        network->has_news[socket->machine] = true;
    }
}

void network_advance(struct network *network, int64_t duration_ns)
{
    network->now_ns += duration_ns;
    for (size_t i = 0; i < network->socket_count; i++)
        if (!network->is_cut[network->sockets[i ^ 1].machine][network->sockets[i].machine])
            deliver(network, &network->sockets[i]);
}

void network_break_one(struct network *network)
{
    if (network->socket_count == 0)
        return;
    size_t chosen = random_below(&network->random, network->socket_count);
    for (size_t i = 0; i < 2; i++) {
        network->sockets[chosen ^ i].is_broken = true;
        network->has_news[network->sockets[chosen ^ i].machine] = true;
    }
}

void network_heal(struct network *network)
{
    memset(network->is_cut, 0, sizeof network->is_cut);
    memset(network->delay_ns, 0, sizeof network->delay_ns);
}
