/* Groups of clients that use a server at the same time, while the waits of the first group are timed.
 *
 * A client sends the same requests again and again; one such sending is a *burst*. A client with a rate
 * keeps to its schedule whether or not it has been answered, and its wait counts from when the burst was
 * due. So a stall shows in every request that falls into it, and not only in the first. */
#pragma once

#include "tools/bench/run/trial.h"

/* In a request, this becomes a number that the server has not been sent before. */
#define SERIAL "############"

struct client_group {
    const char *requests;  /* lines with ';' between them; NULL ends the list */
    unsigned per_second;   /* bursts of each client; with 0, each follows the replies to the last */
    unsigned clients;      /* 0 is one */
    unsigned pipeline;     /* copies of the requests in a burst; 0 is one */
    const char *ending;    /* a request that ends each burst; may be NULL */
    const char *for_peers; /* in place of requests that only Venn knows; may be NULL */
    bool is_on_replica;
};

enum {
    SCENARIO_GROUPS = 4
};

struct scenario {
    struct client_group groups[SCENARIO_GROUPS + 1];
    unsigned duration_ms; /* at scale 1 and above; 0 is the usual */
};

/* Of the first group. A wait lasts until a burst's last reply. */
struct waits {
    double median_ms, p99_ms, worst_ms;
    size_t bursts;
    double bursts_per_second;
};

/* The first group starts bursts for the duration. The others go on until it has all its replies, but for
 * no more than twice the duration, so that even a server which starves it comes to an end. An error
 * reply is a failure. */
struct waits scenario_play(const struct scenario *scenario, struct trial *trial);

/* The `measure` of a step whose argument is a scenario, and whose row is the 99th percentile. */
void scenario_measure_p99(struct trial *trial);
