/* Clients that each send one SADD, wait for its reply and send the next. The requests are built ahead and
 * the replies only counted, so that a request costs the clients little more than its two system calls. */
#pragma once

#include "tools/bench/run/trial.h"

enum {
    MOST_WRITERS = 50
};

struct writers {
    size_t clients;
    uint64_t count; /* of the writes of all of them */
    const char
        *ending; /* a request that is sent with each write, and is answered by two integers; may be NULL */
};

/* Adds `count` different members to the key `set`, in random order, and returns the writes a second. */
double writers_run(const struct trial *trial, struct writers writers);
