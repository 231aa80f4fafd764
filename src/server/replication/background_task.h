/* A piece of work that waits for the disk or the network, on a thread of its own. What it uses is its own
 * until it has been collected. All zeros is one that is not out. */
#pragma once

#include "base/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef enum status background_task_body(void *context, struct error *error);

struct background_task {
    bool out;
    bool has_thread;
    atomic_bool done;
    pthread_t thread;
    background_task_body *body;
    void *context;
    int wakeup;
    enum status status;
    struct error error;
};

/* Signals the eventfd `wakeup` when it is done. If there is no thread to be had, the background task fails.
 */
void background_task_start(struct background_task *background_task, int wakeup, background_task_body *body,
                           void *context);
/* True once for each background task, when it is done; `status` and `error` then tell how it went. */
bool background_task_collect(struct background_task *background_task);
/* Waits for it, if it is out. */
void background_task_await(struct background_task *background_task);
