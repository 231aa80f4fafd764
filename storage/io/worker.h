/* Storage's background threads, and their way of telling the data thread. */
#pragma once

#include "base/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* What a step returns: how many milliseconds may pass before the next, or one of these. */
enum {
    WORKER_AGAIN = 0,
    WORKER_IDLE = -1,
};

typedef int worker_step(void *context);

/* All zeros is one that was not started: waking and stopping it do nothing. */
struct worker {
    bool started;
    atomic_bool stop;
    worker_step *step;
    void *context;
    int niceness;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool woken;
};

MUST_USE enum status worker_start(struct worker *worker, const char *name, int niceness, worker_step *step,
                                  void *context, struct error *error);
/* Makes sure that another step begins after this call. */
void worker_wake(struct worker *worker);
/* Waits for the step in progress. The worker may still be woken afterwards, to no effect. */
void worker_stop(struct worker *worker);

/* pthread_create, for a thread that takes no signals. */
MUST_USE int thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* An eventfd, and the store's first failure. */
struct notifier {
    int fd;
    atomic_bool pending;
    atomic_flag claimed;
    _Atomic enum status failure;
    struct error error;
};

MUST_USE enum status notifier_open(struct notifier *notifier, struct error *error);
void notifier_close(struct notifier *notifier);
void notifier_post(struct notifier *notifier);
void notifier_fail(struct notifier *notifier, enum status status, const struct error *error);
void notifier_clear(struct notifier *notifier);
/* STATUS_OK, or the failure with its message. */
MUST_USE enum status notifier_failure(const struct notifier *notifier, struct error *error);
