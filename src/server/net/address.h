/* The addresses of connections. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

enum {
    ADDRESS_SIZE = 112 /* for the longest path of a Unix socket, and ":0" */
};

/* Whether a peer is on this machine's loopback or a Unix socket. */
bool address_is_local(const struct sockaddr_storage *address);
/* A Unix socket is described by `unix_path`, since its peers have no names. */
void address_describe(const struct sockaddr_storage *address, const char *unix_path, char text[ADDRESS_SIZE]);
