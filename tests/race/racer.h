/* One client of a race, on a thread of its own. It never fails the test itself, as only the main thread may.
 */
#pragma once

#include "tests/race/steps.h"
#include "tools/harness/remote.h"

#include <pthread.h>

enum {
    CLOCK_MARGIN_MS = 2 /* for the rounding of the server's clock, and of ours */
};

/* A heat is a short run of all the clients, which has one deadline and is checked on its own. */
struct heat {
    int primary_port, replica_port;
    int64_t deadline_ms; /* by the wall clock */
    int64_t
        length_ms; /* a guess at how long the heavy steps will take, over which the small ones are spread */
};

/* A kind of client. */
struct role {
    step_drawer *draw; /* NULL for one that fires the storm's volleys, which the model does not follow */
    unsigned steps;
    bool pauses;       /* between its steps */
    bool reads_slowly; /* some of its replies */
    bool hangs_up;     /* once, before a reply */
    bool is_on_replica;
};

struct racer {
    const struct role *role;
    const struct heat *heat;
    struct random random;
    /* The rest is for after racer_join, and for the caller to free. */
    struct history history;
    struct buffer refusal; /* a request that got an error, which ended its run */
    bool lost_its_server;
    int64_t ended_ns;
    pthread_t thread;
};

void racer_start(struct racer *racer);
void racer_join(struct racer *racer);

/* Runs one step on the caller's thread and connection. False if it was lost or refused. */
bool racer_run_step(struct racer *racer, struct step step, struct remote *client);
