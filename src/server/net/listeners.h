/* The listening sockets. */
#pragma once

#include "server/config/settings.h"
#include "server/net/transport.h"

#include <sys/socket.h>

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

/* Takes one connection from the socket at `index`. STATUS_NOT_FOUND if there is none to be had for now, and
 * STATUS_IO if that one was lost. A `keepalive_ms` of 0 is none. */
MUST_USE enum status listeners_accept(struct listeners *listeners, size_t index, int64_t keepalive_ms,
                                      struct transport *accepted, struct sockaddr_storage *peer);
