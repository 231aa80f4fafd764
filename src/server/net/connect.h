/* Connections that this server opens. */
#pragma once

#include "server/net/transport.h"

/* Tries each address of the name, for up to `timeout_ms` each. It waits, so it is not for the data thread. */
MUST_USE enum status connect_to_host(const char *host, uint16_t port, int64_t timeout_ms,
                                     struct transport *connected, struct error *error);
