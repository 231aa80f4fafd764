/* Connections between the members of a group, for the times when something is wrong or a promotion is under
 * way. Both ends only tell how they stand, whenever that changes and at each pulse. So a greeting that is
 * lost, late or repeated does no harm. */
#pragma once

#include "server/replication/state/dial.h"

struct peer {
    struct link link;
    struct endpoint address;
    bool is_dialed; /* by this server */
    struct dial *dial;
    struct wire wire;
    int64_t retry_at_ns;
    struct error trouble; /* of the last connection, or empty */
    bool has_greeted;     /* on this connection */
    struct greeting greeting;
    bool owes_greeting;
};

#define FOR_EACH_PEER(name, replication)                                                                     \
    for (struct peer * (name) = peer_of((replication)->peers.links.first); (name);                           \
         (name) = peer_of((name)->link.next))

static inline struct peer *peer_of(struct link *link)
{
    return link ? CONTAINER_OF(link, struct peer, link) : NULL;
}

/* Whether it has greeted as a server that knows this one's group. */
static inline bool peer_is_of_group(const struct peer *peer, const struct group *group)
{
    return peer->has_greeted && group->id && peer->greeting.group.id == group->id;
}

/* Call each turn for as long as every other member should be connected. They stay so a little longer, to hear
 * how it has ended, and in any case until a promotion of this server has. */
void peers_dial(struct replication *replication);
/* Forgets the failures so far, and tries again at once. */
void peers_retry(struct replication *replication);

bool peers_have_room(const struct replication *replication);
/* Takes over the connection of a server that has introduced itself, and answers it. */
void peers_accept(struct replication *replication, struct transport transport,
                  const struct introduction *introduction);

/* As replication_receive, replication_send and replication_is_busy. */
void peers_receive(struct replication *replication, bool stirred, bool pulse);
void peers_send(struct replication *replication);
bool peers_are_busy(const struct replication *replication);

void peers_destroy(struct replication *replication);
