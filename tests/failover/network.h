/* A network in memory between the machines of one process. A connection keeps the order of its bytes, as TCP
 * does. They take time, and wait for as long as their way is cut. There is one network at a time. */
#pragma once

#include "base/random.h"
#include "server/net/transport.h"

enum {
    MACHINE_LIMIT = 6
};

struct network {
    struct random random;
    int64_t now_ns;
    /* From the first machine to the second. */
    bool is_cut[MACHINE_LIMIT][MACHINE_LIMIT];
    int64_t delay_ns[MACHINE_LIMIT][MACHINE_LIMIT];
    /* Whether its power is gone, though its process still runs to the end of the turn. */
    bool (*is_mute)(size_t machine);
    bool has_news[MACHINE_LIMIT]; /* as an event of the poller would tell. The machine clears it */
    struct socket *sockets;
    size_t socket_count, socket_capacity;
};

void network_open(struct network *network, uint64_t seed, bool (*is_mute)(size_t machine));
void network_close(struct network *network);

/* Gives the first machine's end, and then the second's. The first `answer_size` bytes from the second are
 * dropped, as a handshake would have read them. */
void network_connect(struct network *network, size_t from, size_t to, size_t answer_size,
                     struct transport ends[2]);
/* Lets time pass, and delivers what is due. */
void network_advance(struct network *network, int64_t duration_ns);
/* Breaks one of the connections, if there is any, with its bytes on their way. */
void network_break_one(struct network *network);
void network_heal(struct network *network);
