/* Threads for what must wait for a disk or a network. A background thread takes steps for as long as it
 * lives, and sleeps between them. A background task runs one function, and tells a notifier when it is done.
 * Neither takes signals. */
#pragma once

#include "base/status.h"
#include "base/threads/notifier.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* pthread_create, for a thread that takes no signals. */
MUST_USE int thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* What a step returns: how many milliseconds may pass before the next, or one of these. */
enum {
    BACKGROUND_AGAIN = 0,
    BACKGROUND_IDLE = -1,
};

typedef int background_step(void *context);

/* All zeros is one that was not started: waking and stopping it do nothing. */
struct background_thread {
    bool started;
    atomic_bool stop;
    background_step *step;
    void *context;
    int niceness;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool woken;
};

MUST_USE enum status background_thread_start(struct background_thread *thread, const char *name, int niceness,
                                             background_step *step, void *context, struct error *error);
/* Makes sure that another step begins after this call. */
void background_thread_wake(struct background_thread *thread);
/* Waits for the step in progress. The thread may still be woken afterwards, to no effect. */
void background_thread_stop(struct background_thread *thread);

typedef enum status background_task_body(void *context, struct error *error);

/* A task is *out* from its start until it is collected, and meanwhile what its body uses is its own. All
 * zeros is one that is not out. */
struct background_task {
    bool out;
    bool has_thread;
    atomic_bool done;
    pthread_t thread;
    background_task_body *body;
    void *context;
    const struct notifier *notifier;
    enum status status;
    struct error error;
};

/* Posts to the notifier when it is done. If there is no thread to be had, the task fails. */
void background_task_start(struct background_task *task, const struct notifier *notifier,
                           background_task_body *body, void *context);
/* True once for each task, when it is done; `status` and `error` then tell how it went. */
bool background_task_collect(struct background_task *task);
/* Waits for the task if it is out, and collects it. */
void background_task_await(struct background_task *task);
