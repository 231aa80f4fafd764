/* A piece of work that waits for the disk or the network, on a thread of its own. What it uses is its own
 * until it has been collected. All zeros is one that is not out. */
#pragma once

#include "base/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef enum status errand_body(void *context, struct error *error);

struct errand {
    bool out;
    bool has_thread;
    atomic_bool done;
    pthread_t thread;
    errand_body *body;
    void *context;
    int wakeup;
    enum status status;
    struct error error;
};

/* Signals the eventfd `wakeup` when it is done. If there is no thread to be had, the errand fails. */
void errand_start(struct errand *errand, int wakeup, errand_body *body, void *context);
/* True once for each errand, when it is done; `status` and `error` then tell how it went. */
bool errand_collect(struct errand *errand);
/* Waits for it, if it is out. */
void errand_await(struct errand *errand);
