/* The sweep's load generator. Requests are built ahead, and replies are skipped without allocating. */
#pragma once

#include "tools/bench/run/trial.h"

/* The requests that are sent together, and answered before the next are sent. */
struct burst {
    size_t end, requests; /* bytes and requests from the start of the batch */
};

/* Encoded requests. All zeros is an empty batch. */
struct batch {
    struct phrase request; /* the one that is being built */
    struct buffer bytes;
    size_t requests, repetitions; /* all repetitions have as many requests */
    struct burst *bursts;
    size_t burst_count, burst_capacity;
};

void batch_end_request(struct batch *batch);
void batch_end_repetition(struct batch *batch);
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);

enum {
    TALLY_ERROR_SIZE = 200
};

/* What came back. All zeros before the first reply. */
struct tally {
    size_t repetitions;
    size_t hits; /* repetitions whose last reply held more than nil, "", 0 and negative integers */
    char error[TALLY_ERROR_SIZE]; /* the first error, even within an array, or that the server went silent */
};

/* Sends the batch in bursts, and adds to the tally. Whatever `listener` gets meanwhile is dropped; it may be
 * NULL. */
void pipeline_run(struct remote *client, struct remote *listener, const struct batch *batch,
                  struct tally *tally);

/* Sends it all at once, and notes only an error. */
void pipeline_pour(struct remote *client, const struct batch *batch, struct tally *tally);

/* The same, but far slower, as it adds the replies to the trial's answers: all of them, or the last of
 * each repetition. */
void pipeline_check(struct trial *trial, struct remote *client, const struct batch *batch, bool only_last,
                    struct tally *tally);
