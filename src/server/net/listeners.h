/* The listening sockets, and who is let in. */
#pragma once

#include "server/session/client.h"

enum {
    LISTENER_LIMIT = 17, /* sixteen addresses and a Unix socket */
    /* Descriptors that clients never get, so that the store can always open its files. */
    RESERVED_DESCRIPTORS = 32,
};

struct listeners {
    int sockets[LISTENER_LIMIT];
    size_t count;
    bool last_is_unix;
    size_t descriptor_room; /* for clients */
    bool starved;           /* the system had no descriptor or memory for the last connection */
};

/* Also raises the process's limit on descriptors as far as it may. After a failure, close them. */
MUST_USE enum status listeners_open(struct listeners *listeners, const struct settings *settings,
                                    struct error *error);
void listeners_close(struct listeners *listeners, const struct settings *settings);

/* Accepts a bounded number of connections. Returns whether more may be waiting. */
bool listeners_accept(struct listeners *listeners, struct server *server);
