/* Where a server is reached. */
#pragma once

#include "base/bytes.h"

struct endpoint {
    char host[256];
    int64_t port;
};

static inline bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

/* Whether it could be a name or an address, and so is safe in a line of INFO. */
bool host_is_plain(struct slice host);

void endpoint_append(struct buffer *out, const struct endpoint *endpoint);

MUST_USE bool endpoint_read(struct reader *reader, struct endpoint *endpoint);
