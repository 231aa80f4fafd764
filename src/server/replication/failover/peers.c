#include "server/replication/failover/peers.h"

#include "base/memory.h"
#include "server/replication/state/own_log.h"

#define LINGER_NS NS_PER_SECOND

enum {
    /* A candidate's client waits this long to hear that a member is silent. */
    LONGEST_DIAL_MS = 3000,
    PEER_LIMIT = 4 * MEMBER_LIMIT,
};

static struct peer *add_peer(struct replication *replication, struct endpoint address)
{
    struct peer *peer = memory_zeroed(1, sizeof *peer);
    peer->address = address;
    linked_list_append(&replication->peers.links, &peer->link);
    return peer;
}

static void remove_peer(struct replication *replication, struct peer *peer)
{
    dial_abandon(replication, &peer->dial);
    wire_close(&peer->wire);
    linked_list_remove(&peer->link);
    memory_free(peer);
}

void peers_destroy(struct replication *replication)
{
    while (replication->peers.links.first)
        remove_peer(replication, peer_of(replication->peers.links.first));
    buffer_free(&replication->peers.greeting);
}

static void dial_member(struct replication *replication, const struct endpoint *address)
{
    const struct server *server = replication->server;
    struct peer *found = NULL;
    FOR_EACH_PEER(peer, replication)
    if (peer->is_dialed && endpoint_equal(&peer->address, address))
        found = peer;
    found = found ? found : add_peer(replication, *address);
    found->is_dialed = true;
    if (!found->dial && !wire_is_open(&found->wire) && server->now_ns >= found->retry_at_ns)
        found->dial = dial_start(replication, address, INTRODUCE_PEER,
                                 MIN(server->settings.replica_timeout_ms, LONGEST_DIAL_MS));
}

void peers_dial(struct replication *replication)
{
    const struct group *group = &replication->role.group;
    replication->peers.dial_until_ns = replication->server->now_ns + LINGER_NS;
    for (const struct member *member = group->members; member < group->members + group->count; member++)
        if (member->id != replication->role.member_id && member->address.host[0] && member->address.port)
            dial_member(replication, &member->address);
}

void peers_retry(struct replication *replication)
{
    for (struct peer *peer = peer_of(replication->peers.links.first), *next; peer; peer = next) {
        next = peer_of(peer->link.next);
        if (!wire_is_open(&peer->wire))
            remove_peer(replication, peer);
    }
}

bool peers_have_room(const struct replication *replication)
{
    return replication->peers.links.count < PEER_LIMIT;
}

void peers_accept(struct replication *replication, struct transport transport,
                  const struct introduction *introduction)
{
    struct peer *peer = add_peer(replication, introduction_address(introduction));
    peer->wire = wire_open(replication->server, transport);
    peer->owes_greeting = true;
    buffer_append(&peer->wire.out, SLICE("+OK\r\n"));
}

static enum status take_greetings(const struct replication *replication, struct peer *peer,
                                  struct error *error)
{
    int64_t now_ns = replication->server->now_ns;
    enum status status = wire_receive(&peer->wire, now_ns, error);
    for (struct stream_frame frame;
         status == STATUS_OK && (status = wire_take(&peer->wire, true, &frame, error)) == STATUS_OK;) {
        status = frame.kind == FRAME_GREETING
                     ? frame_read_greeting(&frame, &peer->greeting, error)
                     : error_set(error, STATUS_INVALID, "it sent a frame of kind %d", frame.kind);
        peer->has_greeted = true;
        peer->trouble.text[0] = '\0';
    }
    if (status == STATUS_BUSY && now_ns - peer->wire.heard_at_ns >= replication_timeout_ns(replication))
        return error_set(error, STATUS_IO, "it has been silent for replica-timeout");
    return status;
}

/* Returns whether its connection has failed just now. */
static bool tend(struct replication *replication, struct peer *peer, bool stirred)
{
    struct error error;
    enum status status = STATUS_BUSY;
    if (peer->dial) {
        status = dial_finish(replication, &peer->dial, &peer->wire, &error);
        peer->owes_greeting = true;
    }
    if (stirred)
        transport_assume_ready(&peer->wire.transport);
    if (wire_is_open(&peer->wire))
        status = take_greetings(replication, peer, &error);
    if (status == STATUS_BUSY)
        return false;
    wire_close(&peer->wire);
    peer->has_greeted = false;
    peer->trouble = error;
    peer->retry_at_ns = replication->server->now_ns + PULSE_NS;
    return true;
}

void peers_receive(struct replication *replication, bool stirred, bool pulse)
{
    /* A candidate needs its promises after a long load or sync too. */
    bool dials = replication->promotion.stage != PROMOTION_NONE ||
                 replication->server->now_ns < replication->peers.dial_until_ns;
    replication->peers.has_news |= pulse;
    for (struct peer *peer = peer_of(replication->peers.links.first), *next; peer; peer = next) {
        next = peer_of(peer->link.next);
        bool has_failed = tend(replication, peer, stirred);
        if (peer->is_dialed ? !dials : has_failed)
            remove_peer(replication, peer);
    }
}

/* While the store is loaded anew, the last one still holds. */
static void compose_greeting(struct replication *replication)
{
    if (!replication->server->engine)
        return;
    struct greeting greeting;
    own_log_greet(replication, &greeting);
    replication->peers.greeting.size = 0;
    frame_append(&replication->peers.greeting, &(struct stream_frame){FRAME_GREETING, .greeting = &greeting});
}

/* A lost connection is noticed by the next receive. */
void peers_send(struct replication *replication)
{
    bool is_composed = false;
    FOR_EACH_PEER(peer, replication)
    {
        peer->owes_greeting |= replication->peers.has_news;
        if (!wire_is_open(&peer->wire))
            continue;
        if (peer->owes_greeting && peer->wire.transport.writable) {
            if (!is_composed)
                compose_greeting(replication);
            is_composed = true;
            buffer_append(&peer->wire.out, buffer_slice(&replication->peers.greeting));
            peer->owes_greeting = false;
        }
        struct error ignored;
        if (wire_send(&peer->wire, &ignored) != STATUS_OK)
            peer->wire.transport.writable = false;
    }
    replication->peers.has_news = false;
}

bool peers_are_busy(const struct replication *replication)
{
    FOR_EACH_PEER(peer, replication)
    if (peer->wire.transport.readable)
        return true;
    return false;
}
