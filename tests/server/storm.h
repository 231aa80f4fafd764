/* Random requests of every kind, aimed at a few large keys that all clients share. */
#pragma once

#include "base/random.h"
#include "tests/support/servers.h"

/* What must hold of a volley's last reply, whatever the other clients do. */
enum promise {
    NOTHING,
    WHOLE, /* a count, or an array, of all the members of a `whole` key or of none */
    EQUAL, /* an array whose first and last items are the same */
};

/* Requests that one client sends together, with ';' between them. See storm.c for the placeholders. */
struct volley {
    const char *form;
    enum promise promise;
    unsigned weight; /* 0 is the usual */
};

enum {
    STORM_DATABASES = 2,
    STORM_LONGEST_LIFE_MS = 40, /* a deadline is either this near, or years away */
    STORM_WHOLE_SIZE = 2500,
};

/* Queues a random volley. Leaves its text in `text`, and the number of its requests in `*count`. */
const struct volley *storm_queue(struct random *random, struct remote *client, struct buffer *text,
                                 size_t *count);
