/* A step as requests, and its replies as answers. Any thread may call these. */
#pragma once

#include "tests/race/history.h"
#include "tools/harness/remote.h"

enum {
    FIRST_DATABASE = 2 /* the server's number for the model's first. Those below are the storm's */
};

/* Queues the requests, with a SELECT before them. */
void step_queue(const struct step *step, int64_t deadline_ms, struct remote *client);

enum step_outcome {
    STEP_ANSWERED,
    STEP_ABORTED, /* by its WATCH */
    STEP_LOST,    /* with the connection */
    STEP_REFUSED, /* or answered in a wrong form */
};

/* Takes the replies and sets the answers. After STEP_REFUSED, the reply is described in `refusal`. */
enum step_outcome step_receive(struct step *step, struct remote *client, struct buffer *refusal);

/* Appends a line, in which times count from `origin_ns`. */
void step_describe(const struct step *step, int64_t origin_ns, struct buffer *out);
